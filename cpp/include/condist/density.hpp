// The clipped product-kernel estimator of a conditional density.
#pragma once

#include <limits>

#include "condist/local_polynomial.hpp"

namespace condist {

/// The widest bandwidth of a periodic column, in periods: each adds two images to the sums.
constexpr double kMaxPeriodsPerBandwidth = 1000;

struct DensityOptions {
  Vector bandwidth_x, bandwidth_y;
  Kernel kernel = Kernel::epanechnikov;
  double min_density = 0;  ///< A window passes if the density of x is positive and half of this.
  double max_density = std::numeric_limits<double>::infinity();
  /// False pairs each query with its row of `points`. True takes every pair, and is fastest on
  /// sorted rows.
  bool grid = false;
  Fallback fallback = Fallback::widen;
  int threads = 1;
};

/// Writes one density per query, or points.rows of them for a grid.
Flags periodic_density(const Rows& rows, Matrix queries, Matrix points,
                       const DensityOptions& options, double* out);

}  // namespace condist
