// The estimators on rows that lie in separate partitions. A driver, which holds no rows, sends
// requests; every partition replies; and the caller carries and combines the messages.
#pragma once

#include <functional>

#include "condist/partition_replies.hpp"

namespace condist::partitions {

/// Returns the combined reply of all partitions.
using Ask = std::function<Reply(const Request&)>;

// The drivers answer as their namesakes do. `whole` is an empty partition with the table's totals.

/// Sums about `origin`, which keeps a large common offset out of the rounding.
Flags lp_mean(const Rows& whole, Matrix queries, double origin, const LpOptions& options,
              const Ask& ask, double* out);
Flags lp_cdf(const Rows& whole, Matrix queries, Span<double> points, bool monotone,
             const LpOptions& options, const Ask& ask, double* out);
Flags lp_quantile(const Rows& whole, Matrix queries, Span<double> levels, const LpOptions& options,
                  const Ask& ask, double* out);
Flags periodic_density(const Rows& whole, Matrix queries, Matrix points,
                       const DensityOptions& options, const Ask& ask, double* out);

}  // namespace condist::partitions
