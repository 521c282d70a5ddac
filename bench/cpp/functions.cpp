// Each case is uniform data, with windows that hold about 2% of the rows.
#include <benchmark/benchmark.h>

#include <cmath>

#include "condist/density.hpp"
#include "condist/local_polynomial.hpp"
#include "samples.hpp"

namespace condist {
namespace {

using testing::Table;

constexpr Index kQueries = 1000;

struct Case {
  explicit Case(const benchmark::State& state)
      : x(state.range(0), state.range(1), rng),
        y(state.range(0), 1, rng),
        queries(kQueries, state.range(1), rng),
        bandwidth(x.cols, std::pow(0.02, 1.0 / x.cols) / 2),
        threads(static_cast<int>(state.range(2))) {}

  std::mt19937_64 rng{0};
  Table x, y, queries;
  Vector bandwidth;
  int threads;
};

template <class Job>
void measure(benchmark::State& state, Index items, Job job) {
  for (auto _ : state) benchmark::DoNotOptimize(job());
  state.SetItemsProcessed(state.iterations() * items);
}

void prepare_rows(benchmark::State& state) {
  const Case c(state);
  measure(state, c.x.rows(), [&] { return Rows(c.x, c.y, {}, c.threads); });
}

void lp(benchmark::State& state, int degree, Index level_count) {
  Case c(state);
  const Rows rows(c.x, c.y, {});
  const Table levels(1, level_count, c.rng);
  LpOptions options;
  options.bandwidth = c.bandwidth;
  options.degree = degree;
  options.threads = c.threads;
  Vector out(kQueries * (level_count + 1));
  measure(state, kQueries, [&] {
    return level_count ? lp_quantile(rows, c.queries, levels, options, out.data())
                       : lp_mean(rows, c.queries, options, out.data());
  });
}

void density(benchmark::State& state, bool grid) {
  Case c(state);
  Rows::Options torus;
  torus.period.assign(c.x.cols, 1.0);
  torus.period_y = {1.0};
  const Rows rows(c.x, c.y, torus);
  const Table points(grid ? 100 : kQueries, 1, c.rng);
  DensityOptions options;
  options.bandwidth_x = c.bandwidth;
  options.bandwidth_y = {0.1};
  options.grid = grid;
  options.threads = c.threads;
  Vector out(kQueries * (grid ? points.rows() : 1));
  measure(state, kQueries,
          [&] { return periodic_density(rows, c.queries, points, options, out.data()); });
}

const auto sizes = [](auto* benchmark) {
  benchmark->ArgNames({"n", "d", "threads"})->ArgsProduct({{10000, 300000}, {1, 3}, {1, 2}});
  benchmark->UseRealTime()->Unit(benchmark::kMillisecond);
};

BENCHMARK(prepare_rows)->Apply(sizes);
BENCHMARK_CAPTURE(lp, mean_degree_1, 1, 0)->Apply(sizes);
BENCHMARK_CAPTURE(lp, quantiles_degree_0, 0, 9)->Apply(sizes);
BENCHMARK_CAPTURE(lp, quantiles_degree_1, 1, 9)->Apply(sizes);
BENCHMARK_CAPTURE(lp, quantiles_degree_2, 2, 9)->Apply(sizes);
BENCHMARK_CAPTURE(density, paired, false)->Apply(sizes);
BENCHMARK_CAPTURE(density, grid, true)->Apply(sizes);

}  // namespace
}  // namespace condist
