// The local polynomial estimator of a conditional distribution function.
#pragma once

#include <cstdint>
#include <optional>

#include "condist/fallback.hpp"
#include "condist/kernel.hpp"
#include "condist/limits.hpp"
#include "condist/rows.hpp"

namespace condist {

struct LpOptions {
  Vector bandwidth;  ///< A half-width per numeric column.
  int degree = 1;
  Kernel kernel = Kernel::box;
  /// The least eigenvalue that passes. Without it, a window passes when its constant term is
  /// estimable and the fit is no noisier than one row.
  std::optional<double> threshold;
  Fallback fallback = Fallback::widen;
  /// Per categorical column, the weight of a row of another category.
  Vector mismatch;
  /// A window grows until its kernel weights add up to this many rows.
  double min_rows = 0;
  int threads = 1;
};

/// One flag per query: whether its window passed as given.
using Flags = std::vector<std::uint8_t>;

/// Compressed sparse rows of weights, one row per query.
struct SparseWeights {
  std::vector<Index> starts, positions;
  Vector weights, min_eigenvalue;
  Flags valid;
};

/// Needs numbered rows. Refuses to return more than `max_entries` weights.
SparseWeights lp_weights(const Rows& rows, Matrix queries, const LpOptions& options,
                         Index max_entries = Index{1} << 30);

/// Writes one mean per query.
Flags lp_mean(const Rows& rows, Matrix queries, const LpOptions& options, double* out);

/// Writes points.size() values per query: the running maximum of the sums within [0, 1] if
/// `monotone`, else the sums themselves.
Flags lp_cdf(const Rows& rows, Matrix queries, Span<double> points, bool monotone,
             const LpOptions& options, double* out);

/// Writes levels.cols quantiles per query. `levels` has one row for all queries or one for each,
/// and in the second case may be `out` itself.
Flags lp_quantile(const Rows& rows, Matrix queries, Matrix levels, const LpOptions& options,
                  double* out);

}  // namespace condist
