// What leaves the points of an index when a query's block of rows is held out.
#pragma once

#include "condist/array.hpp"

namespace condist {

/// Blocks first to last. The default holds none.
struct BlockRange {
  Index first = 0, last = -1;

  bool empty() const { return last < first; }
};

class Exclusions {
 public:
  /// The rows behind the points. Holding out a row's block takes `leaving` of weight, with the
  /// row's `values`, from its point. Rows whose point is -1 are skipped.
  struct Rows {
    Span<Index> point, block;
    Span<double> leaving;
    Matrix values;
  };
  static constexpr Index kMaxBlock = 2'000'000'000;

  /// A block is held out along with `buffer` blocks on each side.
  Exclusions(const Rows& rows, Span<double> point_weight, Index buffer);

  Index points() const { return length(spans_); }
  Index values() const { return width_ - 1; }
  /// What a query from this block must not see. A block of -1 sees everything.
  BlockRange around(Index block) const;
  /// The blocks of a point's rows. They end at kMaxBlock if some of its weight never leaves.
  BlockRange span(Index point) const { return spans_[point]; }
  /// Writes the weight that leaves a point, then the weighted sum of each of its values.
  void leaving(Index point, BlockRange out, double* sums) const;

 private:
  Index buffer_, width_;
  std::vector<BlockRange> spans_;
  // Each point's rows in order of block, with running sums.
  std::vector<Index> starts_, blocks_;
  Vector sums_;
};

/// A point keeps no weight if less than this share is left, which single precision cannot resolve.
constexpr double kLeastRemainingShare = 1e-5;

}  // namespace condist
