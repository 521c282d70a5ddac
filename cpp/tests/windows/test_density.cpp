#include <gtest/gtest.h>

#include <cmath>
#include <tuple>

#include "condist/density.hpp"
#include "samples.hpp"

namespace condist::testing {
namespace {

double product_kernel(const double* a, const double* b, const Vector& h, const Vector& period,
                      int power) {
  const double height = std::tgamma(power + 1.5) / (std::tgamma(0.5) * std::tgamma(power + 1));
  double product = 1;
  for (Index j = 0; j < length(h); ++j) {
    double sum = 0;
    const int images = period[j] > 0 ? 3 : 0;
    for (int image = -images; image <= images; ++image) {
      const double u = (a[j] - b[j] + image * period[j]) / h[j];
      if (std::abs(u) <= 1) sum += std::pow(1 - u * u, power);
    }
    product *= height * sum / h[j];
  }
  return product;
}

class DensitySweep : public ::testing::TestWithParam<std::tuple<int, int, int, bool>> {};

TEST_P(DensitySweep, MatchesDirectSums) {
  const auto [d, q, power, grid] = GetParam();
  std::mt19937_64 rng(100 * d + 10 * q + power);
  const Index n = 300 + rng() % 64, m = 30, width = grid ? 1 + rng() % 70 : 1;
  const Table x(n, d, rng), y(n, q, rng), weight(n, 1, rng);
  const Table queries(m, d, rng), points(grid ? width : m, q, rng);

  Rows::Options data;
  DensityOptions options;
  const double widths[] = {0.15, 0.3, 0.7, 1.6};
  for (int j = 0; j < d + q; ++j) {
    (j < d ? data.period : data.period_y).push_back(rng() % 3 > 0);
    (j < d ? options.bandwidth_x : options.bandwidth_y).push_back(widths[rng() % 4]);
  }
  if (rng() % 2) data.weight = weight.values;
  options.kernel = static_cast<Kernel>(power);
  options.min_density = rng() % 2 * 0.7;
  options.max_density = 1.3;
  options.fallback = Fallback::zero;
  options.grid = grid;
  options.threads = 3;

  Vector found(m * width);
  const Flags valid = periodic_density(Rows(x, y, data), queries, points, options, found.data());
  for (Index query = 0; query < m; ++query) {
    double total = 0, below = 0;
    Vector above(width);
    for (Index i = 0; i < n; ++i) {
      const double w = data.weight.empty() ? 1 : data.weight[i];
      const double k =
          w * product_kernel(queries[query], x[i], options.bandwidth_x, data.period, power);
      total += w;
      below += k;
      for (Index p = 0; k > 0 && p < width; ++p) {
        above[p] += k * product_kernel(points[grid ? p : query], y[i], options.bandwidth_y,
                                       data.period_y, power);
      }
    }
    const bool passes = below > 0 && below / total >= options.min_density / 2;
    ASSERT_EQ(valid[query], passes);
    for (Index p = 0; p < width; ++p) {
      ASSERT_NEAR(found[query * width + p], passes ? std::fmin(above[p] / below, 1.3) : 0, 1e-9);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, DensitySweep,
                         ::testing::Combine(::testing::Range(1, 4), ::testing::Range(1, 3),
                                            ::testing::Range(0, 4), ::testing::Bool()));

TEST(Density, WidensToTheNearestRows) {
  const double x[] = {0, 100}, y[] = {5, 9}, query = -3;
  DensityOptions options;
  options.bandwidth_x = options.bandwidth_y = {0.5};
  options.grid = true;
  double out[2];
  const Rows rows({x, 2, 1}, {y, 2, 1}, {});
  EXPECT_EQ(periodic_density(rows, {&query, 1, 1}, {y, 2, 1}, options, out), Flags{0});
  EXPECT_NEAR(out[0], 0.75 / 0.5, 1e-12);
  EXPECT_EQ(out[1], 0);
}

}  // namespace
}  // namespace condist::testing
