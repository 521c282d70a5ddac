// The passes over the partitions that each answer needs.
#include "condist/partitions.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "partitions/buckets.hpp"
#include "partitions/requests.hpp"
#include "windows/density_search.hpp"
#include "windows/windows.hpp"

namespace condist::partitions {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Queries beyond this many numbers of request or reply wait for another pass.
constexpr Index kMessage = Index{1} << 20;

// Sends item(query) for each query, and calls read(query, sums, minima) with its reply.
template <class MakeItem, class Read>
void exchange(const Ask& ask, Pass pass, const std::vector<Index>& queries, MakeItem item,
              Read read, Index numerators = 0) {
  for (Index first = 0, last = 0; first < length(queries); first = last) {
    Request request{static_cast<double>(pass)};
    std::vector<Index> starts{0};
    while (last < length(queries) && std::max(length(request), starts.back()) < kMessage) {
      const Item next = item(queries[last++]);
      next.write(request);
      starts.push_back(starts.back() + next.replies(pass, numerators));
    }
    const Reply reply = ask(request);
    const bool ranged = pass == Pass::buckets;
    require(length(reply.sums) == starts.back() && length(reply.minima) == ranged * starts.back(),
            "the reply does not match the request");
    for (Index k = 0; k < last - first; ++k) {
      read(queries[first + k], reply.sums.data() + starts[k],
           reply.minima.data() + ranged * starts[k]);
    }
  }
}

// Every query's final window and weight polynomial.
class Fits {
 public:
  Fits(const Rows& whole, Matrix queries, const LpOptions& options, const Ask& ask)
      : valid(queries.rows),
        sizes(queries.rows),
        search_(whole, queries, options, false),
        coefficients_(queries.rows) {
    search_.widening.run(all_of(queries.rows),
                         [&](std::vector<Index>& left) { try_windows(left, ask); });
  }

  Item item(Index query, Span<double> arguments = {}) const {
    return {query, search_.boxes.scale[query], coefficients_[query], arguments};
  }

  Flags valid;
  std::vector<Index> sizes, passed, failed;

 private:
  void try_windows(const std::vector<Index>& queries, const Ask& ask) {
    WindowFit fit;
    std::vector<Index> solved;
    const auto decide = [&](Index query, bool is_solved, double noise) {
      if (const auto verdict = search_.decide(query, is_solved, noise)) {
        valid[query] = verdict->valid;
        (verdict->passes ? passed : failed).push_back(query);
      }
    };
    const auto window = [&](Index query) { return item(query); };
    for (const Index query : queries) coefficients_[query].assign(search_.terms(query), 0.0);
    exchange(ask, Pass::gram, queries, window, [&](Index query, const double* sums, const double*) {
      Vector gram(sums, sums + search_.terms(query) * search_.terms(query));
      sizes[query] = static_cast<Index>(sums[gram.size()]);
      if (!search_.solve(query, gram, fit)) return decide(query, false, 0);
      coefficients_[query] = fit.coefficients;
      search_.widening.applies_threshold(query) ? decide(query, true, 0) : solved.push_back(query);
    });
    // A second Gram matrix would save this pass, but cancels badly just where the test is close.
    exchange(ask, Pass::noise, solved, window,
             [&](Index query, const double* noise, const double*) { decide(query, true, *noise); });
  }

  WindowSearch search_;
  std::vector<Vector> coefficients_;
};

// Starts from buckets that end at the `cuts`, and splits those that read(buckets, answers) returns.
template <class Read>
Flags read_steps(const Rows& whole, Matrix queries, const LpOptions& options, const Ask& ask,
                 Vector cuts, Index width, double* out, Read read) {
  const Fits fits(whole, queries, options, ask);
  for (const Index query : fits.failed) {
    Buckets origin(1);
    origin.add({0, 0, 1, 0});
    read(origin, out + query * width);
    if (options.fallback != Fallback::zero) std::fill_n(out + query * width, width, std::nan(""));
  }

  std::sort(cuts.begin(), cuts.end());
  Vector first_edges{-kInfinity}, edges;
  for (const double cut : cuts) first_edges.insert(first_edges.end(), 2, cut);
  first_edges.push_back(kInfinity);
  std::vector<Buckets> buckets(fits.sizes.begin(), fits.sizes.end());
  std::vector<std::vector<Bucket>> open(queries.rows);
  std::vector<Index> left = fits.passed, counts(queries.rows);
  for (Index round = 0, opened = 1; !left.empty(); ++round) {
    // Finer slices save passes while messages are small.
    const Index slices = std::clamp<Index>(kMessage / 8 / opened, 8, 64);
    const auto item = [&](Index query) {
      edges = round == 0 ? first_edges : Vector{};
      for (const Bucket& bucket : open[query]) add_slices(bucket, slices, round > 3, edges);
      counts[query] = length(edges);
      return fits.item(query, edges);
    };
    opened = 0;
    exchange(ask, Pass::buckets, left, item, [&](Index query, const double* mass, const double* y) {
      for (Index k = 0; k < counts[query]; k += 2) {
        if (y[k] < kInfinity) buckets[query].add({y[k], -y[k + 1], mass[k], mass[k + 1]});
      }
      open[query] = read(buckets[query], out + query * width);
      opened += length(open[query]);
      if (open[query].empty()) buckets[query] = Buckets(0);
    });
    const auto done = [&](Index query) { return open[query].empty(); };
    left.erase(std::remove_if(left.begin(), left.end(), done), left.end());
  }
  return fits.valid;
}

}  // namespace

Flags lp_mean(const Rows& whole, Matrix queries, double origin, const LpOptions& options,
              const Ask& ask, double* out) {
  const Fits fits(whole, queries, options, ask);
  std::fill_n(out, queries.rows, options.fallback == Fallback::zero ? 0.0 : std::nan(""));
  exchange(
      ask, Pass::mean, fits.passed, [&](Index query) { return fits.item(query, {&origin, 1}); },
      [&](Index query, const double* sum, const double*) { out[query] = origin + *sum; });
  return fits.valid;
}

Flags lp_cdf(const Rows& whole, Matrix queries, Span<double> points, bool monotone,
             const LpOptions& options, const Ask& ask, double* out) {
  for (const double point : points) require(!std::isnan(point), "a point must not be NaN");
  return read_steps(
      whole, queries, options, ask, {points.begin(), points.end()}, points.size(), out,
      [&](Buckets& buckets, double* values) { return buckets.cdf(points, monotone, values); });
}

Flags lp_quantile(const Rows& whole, Matrix queries, Span<double> levels, const LpOptions& options,
                  const Ask& ask, double* out) {
  for (const double level : levels) require(level >= 0 && level <= 1, "a level must lie in [0, 1]");
  return read_steps(
      whole, queries, options, ask, {}, levels.size(), out,
      [&](Buckets& buckets, double* found) { return buckets.quantiles(levels, found); });
}

Flags periodic_density(const Rows& whole, Matrix queries, Matrix points,
                       const DensityOptions& options, const Ask& ask, double* out) {
  DensitySearch search(whole, queries, points, options);
  const auto item = [&](Index query) { return Item{query, search.boxes.scale[query], {}, {}}; };
  const auto read = [&](Index query, const double* sums, const double*) {
    search.decide(query, *sums, sums + 1, out);
  };
  search.widening.run(all_of(queries.rows), [&](std::vector<Index>& left) {
    exchange(ask, Pass::kernels, left, item, read, search.width);
  });
  return std::move(search.valid);
}

}  // namespace condist::partitions
