// Piecewise-linear functions of single columns, and least squares on their values at the knots.
#pragma once

#include "condist/array.hpp"

namespace condist {

/// Where a column's function is pinned. It has one slot per knot and a last one for NaN. It is
/// flat beyond the knots; if `discrete`, whatever is not a knot counts as NaN.
struct Knots {
  Index column;
  Vector at;
  double period;  ///< 0 on the line.
  bool discrete;

  Index slots() const { return length(at) + 1; }
  /// The slot below `value`, and the share of the next one.
  std::pair<Index, double> locate(double value) const;
};

struct Curve {
  Knots knots;
  std::vector<Index> outputs;
  Vector values;  ///< For each slot, one per output.
};

/// Maps a row to `width` features, each a sum of curves.
class Curves {
 public:
  Curves(std::vector<Curve> curves, Index columns, Index width);
  Index width() const { return width_; }
  void apply(Matrix x, int threads, double* out) const;

 private:
  std::vector<Curve> curves_;
  Index columns_, width_;
};

/// The sparse matrix B that maps all slots' values to each row's sum of curves.
class HatDesign {
 public:
  HatDesign(const std::vector<Knots>& knots, Matrix x);
  Index rows() const { return rows_; }
  Index slots() const { return slots_; }

  /// B' diag(weight) B.
  void gram(Span<double> weight, double* out) const;
  /// B' values.
  void project(Matrix values, double* out) const;
  /// B coefficients.
  void apply(Matrix coefficients, double* out) const;
  /// The diagonal of B covariance B'.
  void leverage(Matrix covariance, int threads, double* out) const;

 private:
  struct Entry {
    Index slot;
    double value;
  };
  Span<Entry> row(Index i) const {
    return {entries_.data() + starts_[i], starts_[i + 1] - starts_[i]};
  }

  std::vector<Entry> entries_;
  std::vector<Index> starts_;
  Index rows_, slots_ = 0;
};

/// The inverse of a positive definite matrix, the same on any number of threads.
Vector inverse(Matrix matrix);
/// That inverse times `right`, which is cheaper.
Vector solve(Matrix matrix, Matrix right);

}  // namespace condist
