// Piecewise-linear functions of single columns.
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
  /// Throws unless they suit a table of this many columns.
  void check(Index columns) const;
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

}  // namespace condist
