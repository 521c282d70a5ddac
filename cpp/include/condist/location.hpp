// Ridge local polynomials on nearest neighbours: where the response is centred.
#pragma once

#include "condist/neighbours.hpp"

namespace condist {

/// A fit of an index's values. The first `linear` coordinates have slopes, and the first `curved`
/// of them squares and products too.
struct LocalRegression {
  Metric metric;
  Index neighbours = 0, linear = 0, curved = 0;
  Vector ridge;  ///< Per term after the constant: slopes, then pairs (0,0), (0,1), ..., (1,1), ...
  /// Whether the polynomial's residuals are correlated, by (1 + r / (1 + decay)) e^-r at distance r
  /// with a nugget of `spike`, instead of independent and weighted by distance. Needs curved = 0.
  bool kriging = false;
};

/// Queries that are among an index's rows, each to be fitted without its `block`. The index holds
/// its values in `versions` side by side, and each query uses one.
struct HeldOutQueries {
  Span<Index> block, version;
  Index versions = 1;
};

/// Where a fit writes its answers.
struct LocalEstimates {
  double* values;    ///< A row per query.
  double* variance;  ///< Of the fit, over one row's.
  double* nearest;   ///< The squared distance to the nearest row.
};

/// `held_out` may be empty.
void predict_location(const NeighbourIndex& index, const LocalRegression& fit, Matrix queries,
                      const HeldOutQueries& held_out, int threads, const LocalEstimates& out);

/// The sum over queries of importance * sqrt(|held-out error|^2 + softness^2), with its
/// derivatives. `other` is by the ridge.
Gradient location_gradient(const NeighbourIndex& index, const LocalRegression& fit, Matrix queries,
                           const HeldOutQueries& held_out, Matrix truth, Span<double> importance,
                           double softness, int threads);

}  // namespace condist
