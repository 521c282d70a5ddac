#pragma once

#include "condist/array.hpp"

namespace condist {

/// Factors small positive definite matrices. At the orders of a local fit, 10 to 70, padded
/// columns make it several times as fast as a general routine.
class Cholesky {
 public:
  /// Reads the lower triangle of a row-major matrix. Returns false if it is not positive definite.
  bool compute(const double* matrix, Index order, Index stride);
  void solve(double* vector);
  /// What is left of a diagonal entry once the earlier columns are projected out.
  double pivot(Index j) const { return 1 / (inverse_diagonal_[j] * inverse_diagonal_[j]); }

 private:
  Columns factor_;  // Column j is zero down to and including its diagonal.
  Columns work_;
  Vector inverse_diagonal_;
};

}  // namespace condist
