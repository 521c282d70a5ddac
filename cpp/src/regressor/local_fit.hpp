// A way to turn a neighbourhood into weights that estimate its values at the query.
#pragma once

#include "condist/location.hpp"
#include "linalg/gram.hpp"
#include "neighbours/neighbourhood.hpp"

namespace condist {

class LocalFit {
 public:
  virtual ~LocalFit() = default;
  /// One weight per row, with zero padding; or null if the system is singular.
  virtual const double* weights(Neighbourhood& window, const LocalRegression& fit) = 0;
  /// Adds the derivatives of the weights' inner product with `values`.
  virtual void propagate(Neighbourhood& window, const LocalRegression& fit, const double* values,
                         Gradient& gradient) = 0;
};

}  // namespace condist
