// The estimators on rows that lie in separate partitions. A driver, which holds no rows, sends
// requests; every partition replies; and the caller carries and combines the messages.
#pragma once

#include <functional>

#include "condist/density.hpp"

namespace condist::partitions {

/// Opaque to the caller. Means the same to any build of one version of the library.
using Request = Vector;

/// Replies to one request combine element by element: `sums` add, and `minima` take the least.
struct Reply {
  Vector sums, minima;
};

/// Returns the combined reply of all partitions.
using Ask = std::function<Reply(const Request&)>;

/// A partition's reply to an lp_ driver. `part` is made with the table's totals, and must be sorted
/// if needs_ranks(request). The other arguments are those of the driver.
Reply lp_reply(const Rows& part, Matrix queries, const LpOptions& options, Span<double> request);
bool needs_ranks(Span<double> request);
Reply density_reply(const Rows& part, Matrix queries, Matrix points, const DensityOptions& options,
                    Span<double> request);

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
