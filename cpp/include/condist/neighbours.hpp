// Nearest-neighbour windows under a learned metric.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>

#include "condist/exclusions.hpp"

namespace condist {

/// How a window weights its rows: by e^(-decay t) (1 - t) (1 + spike / (t + 1e-4)), where t is the
/// squared distance over that of the farthest row.
struct Metric {
  /// Distance is the length of this square matrix times the gap; or just the matrix's diagonal.
  Vector matrix;
  double decay = 0, spike = 0;
  /// With a diagonal matrix, how many of the last coordinates are estimates made from the others.
  /// Their noise must not hide a twin of the query, so the spike's distance leaves them out.
  Index derived = 0;
};

/// A loss summed over queries, with its derivatives.
struct Gradient {
  double loss = 0, decay = 0, spike = 0;
  Vector form;   ///< By the quadratic form A'A of the metric's matrix A, in the same layout.
  Vector other;  ///< By the estimator's own parameters.
};

/// Rows in single precision, each its coordinates, its weight and then values, in a k-d tree.
class NeighbourIndex {
 public:
  /// `exclusions` lets queries hold blocks of rows out, and may be null.
  NeighbourIndex(Matrix coordinates, Span<double> weight, Matrix values, const Vector& metric,
                 int threads, std::shared_ptr<const Exclusions> exclusions = nullptr);

  Index size() const { return size_; }
  Index dimensions() const { return dimensions_; }
  Index values() const { return width_ - dimensions_ - 1; }
  /// The stored row at a position of the tree's order, and its place among the given rows.
  const float* row(Index position) const { return rows_.data() + position * width_; }
  Index given(Index position) const { return given_[position]; }

  const Exclusions* exclusions() const { return exclusions_.get(); }
  /// Whether holding out these blocks may take weight from the row at a position.
  bool touched(Index position, BlockRange out) const {
    return first_blocks_[position] <= as_float(out.last) &&
           last_blocks_[position] >= as_float(out.first);
  }

  /// Throws unless these can be used with this index.
  void check(const Metric& metric, Matrix queries, Index neighbours) const;

  struct Search {
    Buffer<float> point, distances, positions;
    Index count = 0, wanted = 0;
    /// A search that has read `most_leaves` of the tree's leaves settles for the best so far.
    Index leaves = 0, most_leaves = std::numeric_limits<Index>::max();
    float bound = 0;
    BlockRange out;
    /// Positions travel as the bits of ordinary floats, from those of the least normal one.
    static constexpr std::int32_t kLeastNormal = 0x00800000;
    Index position(Index i) const {
      std::int32_t bits;
      std::memcpy(&bits, &positions[i], sizeof bits);
      return bits - kLeastNormal;
    }
  };
  /// Finds the `wanted` nearest rows, or all if there are fewer, of those that keep some weight
  /// when the query's `block` is held out. A block of -1 holds nothing out.
  void find(const double* query, Index wanted, Search& search, Index block = -1) const;
  /// An order of the queries in which consecutive ones need the same rows.
  std::vector<Index> local_order(Matrix queries, int threads) const;

 private:
  /// A whole number as the bits of a float, which keeps its order.
  static float as_float(Index number) {
    const auto bits = static_cast<std::int32_t>(number + Search::kLeastNormal);
    float value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
  }
  void transform(const double* point, float* out) const;
  Index first_pack(Index node, int level) const;
  float box_distance(Index node, const float* point) const;
  void descend(Index node, int level, Search& search) const;
  void scan(Index first, Index last, Search& search) const;

  Index size_, dimensions_, width_, padded_, packs_;
  int depth_ = 0;
  Vector metric_;
  std::shared_ptr<const Exclusions> exclusions_;
  std::vector<float> first_blocks_, last_blocks_;  // Per position.
  std::vector<Index> given_;
  Buffer<float> rows_;
  Buffer<float> leaves_;      // Per pack of rows: each transformed coordinate, then the positions.
  std::vector<float> boxes_;  // Per node, numbered as in a heap: the lows, then the highs.
};

/// For each of at least two points, the nearest other one. Among many thousands in many
/// dimensions, where that would take quadratic time, it is the nearest of those in nearby leaves.
std::vector<Index> nearest_others(Matrix points, int threads);

}  // namespace condist
