// Small symmetric solves. Matrices are row-major with the lower triangle filled. Only linalg.cpp
// includes Eigen, which keeps builds short.
#pragma once

#include "condist/array.hpp"

namespace condist {

class EigenSolver {
 public:
  EigenSolver();
  ~EigenSolver();

  /// Sets `out` to the first column of the pseudo-inverse, and says whether the first unit vector
  /// lies in the matrix's range. The diagonal is scaled to 1 first, so units cost no precision.
  bool first_inverse_column(const double* matrix, Index order, double* out);
  /// The least eigenvalue of the matrix with row and column a multiplied by scale[a].
  double least_eigenvalue(const double* matrix, const Vector& scale);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Replaces a positive definite matrix by its whole inverse.
void invert(double* matrix, Index order);
/// Multiplies `right`, which has `columns` columns, by that inverse.
void solve_in_place(const double* matrix, Index order, double* right, Index columns);

}  // namespace condist
