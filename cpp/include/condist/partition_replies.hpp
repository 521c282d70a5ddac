// What one partition of the rows adds to each request of a driver in partitions.hpp.
#pragma once

#include "condist/density.hpp"

namespace condist::partitions {

/// Opaque to the caller. Means the same to any build of one version of the library.
using Request = Vector;

/// Replies to one request combine element by element: `sums` add, and `minima` take the least.
struct Reply {
  Vector sums, minima;
};

/// A partition's reply to an lp_ driver. `part` is made with the table's totals, and must be sorted
/// if needs_ranks(request). The other arguments are those of the driver.
Reply lp_reply(const Rows& part, Matrix queries, const LpOptions& options, Span<double> request);
bool needs_ranks(Span<double> request);
Reply density_reply(const Rows& part, Matrix queries, Matrix points, const DensityOptions& options,
                    Span<double> request);

}  // namespace condist::partitions
