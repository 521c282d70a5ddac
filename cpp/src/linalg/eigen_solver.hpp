// Symmetric solves. Matrices are row-major, with the lower triangle filled unless stated. Only
// this source includes Eigen, which keeps builds short.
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

/// Replaces the upper triangle of a positive definite matrix by that of its Cholesky factor.
void factorise(double* matrix, Index order);
/// Multiplies `count` vectors, which lie one after the other, by the factorised matrix's inverse.
void solve_factorised(const double* factor, Index order, double* vectors, Index count);
Vector inverse(const double* factor, Index order, int threads);
Vector inverse_diagonal(const double* factor, Index order, int threads);

}  // namespace condist
