// The sums for least squares on functions of single columns. No result depends on the threads.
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
  void project(Matrix values, int threads, double* out) const;
  /// Z coefficients.
  void apply(Matrix coefficients, int threads, double* out) const;
  /// The diagonal of Z covariance Z'.
  void leverage(Matrix covariance, int threads, double* out) const;

 private:
  // Z is kept as a product B M. B's first slots are the `plain_` terms, of columns that have few.
  // Its others are the knots of the `curved_` columns, of which a row touches two per column.
  struct Curved {
    Index first_slot, slots, first_term, terms;
    Columns by_slot, by_term;  // Its block of M, and the transpose.
  };
  // A row's first slot in each curved column, and the next one's share.
  struct Row {
    const double* plain;
    const std::int32_t* slot;
    const double* share;
  };
  Row row(Index i) const {
    const Index at = i * length(curved_);
    return {plain_values_.data() + i * length(plain_), slots_at_.data() + at, shares_.data() + at};
  }
  /// Multiplies each line by the part of M for the plain terms and the first `curved` columns.
  void to_terms(const Columns& by_slot, Index curved, Columns& out) const;
  /// Multiplies each line by that part's transpose.
  void to_slots(Matrix by_term, Index curved, Columns& out) const;
  void plain_gram(Span<double> weight, Index first, Index last, double* out) const;
  void curved_gram(Span<double> weight, Index column, double* out) const;
  int threads_for(Index rows, Index passes, int threads) const;

  std::vector<Index> plain_;
  std::vector<Curved> curved_;
  Vector plain_values_, shares_;
  std::vector<std::int32_t> slots_at_;
  Index rows_, terms_ = 0, slots_ = 0;
};

}  // namespace condist
