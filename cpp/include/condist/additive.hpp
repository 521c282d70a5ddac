// Penalised least squares on functions of single columns. No result depends on the threads.
#pragma once

#include <cstdint>

#include "condist/curves.hpp"

namespace condist {

/// A column's functions. `values` has one per term for each of the knots' slots.
struct ColumnTerms {
  Knots knots;
  Vector values;
};

/// The matrix Z of all columns' terms at some rows.
class AdditiveDesign {
 public:
  AdditiveDesign(const std::vector<ColumnTerms>& columns, Matrix x);
  Index rows() const { return rows_; }
  Index terms() const { return terms_; }

  /// Z' diag(weight) Z.
  void gram(Span<double> weight, int threads, double* out) const;
  /// Z' values.
  void project(Matrix values, double* out) const;
  /// Z coefficients.
  void apply(Matrix coefficients, double* out) const;
  /// The diagonal of Z covariance Z'.
  void leverage(Matrix covariance, int threads, double* out) const;

 private:
  // Z is kept as a product B M. B's first `plain_` slots are the terms of columns that have few.
  // Its others are knots, of which a row touches two per column. M's entries are the links.
  struct Entry {
    std::int32_t slot;
    double value;
  };
  struct Link {
    Index slot, term;
    double value;
  };
  const double* plain(Index row) const { return plain_values_.data() + row * plain_; }
  Span<Entry> sparse(Index row) const {
    return {entries_.data() + starts_[row], starts_[row + 1] - starts_[row]};
  }
  Vector to_terms(const double* by_slot, Index width) const;
  Vector to_slots(const double* by_term, Index width) const;

  Vector plain_values_;
  std::vector<Entry> entries_;
  std::vector<Index> starts_;
  std::vector<Link> links_;
  Index rows_, terms_ = 0, plain_ = 0, slots_ = 0;
};

/// The normal equations of terms with independent priors, and of an intercept without one.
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
