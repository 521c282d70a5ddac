#include "condist/local_polynomial.hpp"

#include <limits>
#include <string>

#include "base/simd.hpp"
#include "base/steps.hpp"
#include "condist/parallel.hpp"
#include "windows/tile_sums.hpp"
#include "windows/windows.hpp"

namespace condist {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Writes `width` answers per query, by read(query, responses, weights, size, answers) or, where a
// tile's windows can share their sums, by read_shared(query, sums, answers).
template <class Read, class ReadShared>
Flags read_windows(const Rows& rows, Matrix queries, const LpOptions& options, Index width,
                   double* out, bool means, Read read, ReadShared read_shared) {
  require(rows.responses() == 1, "y must have one column");
  Flags valid(queries.rows);
  const auto visit = [&](Index query, const Window& window, int) {
    valid[query] = window.valid;
    double* const answers = out + query * width;
    if (window.rows) {
      const Columns& found = *window.rows;
      read(query, found[rows.response_column()], window.weight, found.size(), answers);
    } else if (options.fallback == Fallback::zero) {
      double origin[Columns::kPadding] = {}, whole[Columns::kPadding] = {1.0};
      read(query, origin, whole, 1, answers);
    } else {
      std::fill_n(answers, width, kNan);
    }
  };
  WindowExtras extras;
  std::optional<MomentTable> table;
  PerWorker<TileSums> workers(std::max(options.threads, 1));
  if (queries.rows >= 64 && MomentTable::applies(rows, options)) {
    table.emplace(rows.numeric(), options.degree, means);
    extras.shortcut = [&](const Boxes& boxes, Span<Index> tile, const Columns& candidates,
                          int worker, Flags& done) {
      TileSums& sums = workers[worker];
      if (!sums.sum(*table, boxes, tile, candidates, means ? 0 : width)) return;
      for (Index t = 0; t < tile.size(); ++t) {
        if (!sums.solve(t)) continue;
        read_shared(tile[t], sums, out + tile[t] * width);
        done[t] = valid[tile[t]] = true;
      }
    };
  }
  for_each_window(rows, queries, all_of(queries.rows), options, extras, visit);
  return valid;
}

}  // namespace

SparseWeights lp_weights(const Rows& rows, Matrix queries, const LpOptions& options,
                         Index max_entries) {
  require(rows.numbered(), "weights need numbered rows");
  const Index m = queries.rows;
  SparseWeights result{std::vector<Index>(m + 1), {}, {}, Vector(m), Flags(m)};
  WindowExtras extras;
  // Counting first costs a second search, but lets an oversized request be refused unallocated.
  for_each_window(rows, queries, all_of(m), options, extras,
                  [&](Index query, const Window& w, int) {
                    Index count = !w.rows && options.fallback != Fallback::zero;
                    for (Index i = 0; w.rows && i < w.rows->size(); ++i) count += w.weight[i] != 0;
                    result.starts[query + 1] = count;
                  });
  for (Index query = 0; query < m; ++query) result.starts[query + 1] += result.starts[query];
  if (result.starts[m] > max_entries) {
    throw std::length_error("the queries have " + std::to_string(result.starts[m]) +
                            " weights, more than the limit of " + std::to_string(max_entries) +
                            "; pass fewer queries at a time");
  }
  result.positions.resize(result.starts[m]);
  result.weights.resize(result.starts[m]);

  extras.min_eigenvalue = true;
  for_each_window(rows, queries, all_of(m), options, extras,
                  [&](Index query, const Window& w, int) {
                    result.valid[query] = w.valid;
                    result.min_eigenvalue[query] = w.min_eigenvalue;
                    Index at = result.starts[query];
                    const Index end = result.starts[query + 1];
                    if (!w.rows)
                      return void(std::fill_n(result.weights.begin() + at, end - at, kNan));
                    const double* const numbers = (*w.rows)[rows.number_column()];
                    for (Index i = 0; i < w.rows->size() && at < end; ++i) {
                      result.positions[at] = static_cast<Index>(numbers[i]);
                      result.weights[at] = w.weight[i];
                      at += w.weight[i] != 0;
                    }
                  });
  return result;
}

Flags lp_mean(const Rows& rows, Matrix queries, const LpOptions& options, double* out) {
  return read_windows(
      rows, queries, options, 1, out, true,
      [](Index, const double* y, double* weight, Index size, double* mean) {
        // Summing about a row keeps a large common offset out of the rounding.
        const double origin =
            std::clamp(0.0, std::min(y[0], y[size - 1]), std::max(y[0], y[size - 1]));
        simd::Pack total{};
        for (Index i = 0; i < size; i += simd::kWidth) {
          total += simd::load(weight + i) * (simd::load(y + i) - origin);
        }
        *mean = origin + simd::sum(total);
      },
      [](Index, TileSums& sums, double* mean) { *mean = sums.mean(); });
}

Flags lp_cdf(const Rows& rows, Matrix queries, Span<double> points, bool monotone,
             const LpOptions& options, double* out) {
  require(rows.sorted(), "the CDF needs sorted rows");
  return read_windows(
      rows, queries, options, points.size(), out, false,
      [&](Index, const double* y, double* weight, Index size, double* values) {
        const Steps steps(y, weight, size, monotone);
        for (Index k = 0; k < points.size(); ++k) values[k] = steps.at(points[k]);
      },
      [&](Index, TileSums& sums, double* values) {
        for (Index k = 0; k < points.size(); ++k) values[k] = sums.cdf(points[k], monotone);
      });
}

Flags lp_quantile(const Rows& rows, Matrix queries, Matrix levels, const LpOptions& options,
                  double* out) {
  require(rows.sorted(), "quantiles need sorted rows");
  require(levels.rows == 1 || levels.rows == queries.rows, "levels must have 1 row or one a query");
  return read_windows(
      rows, queries, options, levels.cols, out, false,
      [&](Index query, const double* y, double* weight, Index size, double* found) {
        const Steps steps(y, weight, size, true);
        const double* const asked = levels[levels.rows == 1 ? 0 : query];
        for (Index k = 0; k < levels.cols; ++k) {
          if (k % 65536 == 65535) checkpoint();
          found[k] = steps.quantile(asked[k]);
        }
      },
      [&](Index query, TileSums& sums, double* found) {
        const double* const asked = levels[levels.rows == 1 ? 0 : query];
        for (Index k = 0; k < levels.cols; ++k) found[k] = sums.quantile(asked[k]);
      });
}

}  // namespace condist
