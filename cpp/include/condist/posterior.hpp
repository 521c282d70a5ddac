// The normal equations of penalised least squares. No result depends on the threads.
#pragma once

#include "condist/array.hpp"

namespace condist {

/// Of terms with independent priors, and of an intercept without one.
class Posterior {
 public:
  /// `products` and `means` are the terms' over rows of weight `total`. A term whose prior
  /// variance is 0 is left out.
  Posterior(Matrix products, Span<double> means, double total, Span<double> variances);
  Index terms() const { return terms_; }

  /// The coefficients, from the terms' products with centred targets.
  void solve(Matrix moments, double* out) const;
  /// How far the rows, and not the prior, decide each term.
  Vector freedom(int threads) const;
  void covariance(int threads, double* out) const;

 private:
  Index terms_;
  std::vector<Index> live_;
  Vector variances_;
  Buffer<double> factor_;  // Aligned, since the rounding of its solves depends on that.
};

}  // namespace condist
