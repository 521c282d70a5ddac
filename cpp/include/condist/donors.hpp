// The rows that lend their responses to a law, and how a response is moved to the query.
#pragma once

#include "condist/mixture.hpp"
#include "condist/neighbours.hpp"
#include "condist/pooled.hpp"

namespace condist {

/// The monotone map of one response to the scale on which it is modelled.
struct Transform {
  double first = 0, step = 1;  ///< The transformed values of `table` are first, first + step, ...
  Vector table;
  Axis axis;
  double least_width = 0;  ///< Of a kernel.
  double spread = 0;       ///< Of the response over all rows.

  /// Continues as a line beyond the table.
  double backward(double transformed) const;
  /// Where the transformed values live.
  Axis range() const;
};

/// How a donor's transformed response t is moved to the query:
///   z = t + shift * (centre - its centre) + (ratio - 1) * (t - its centre),
///   log ratio = stretch + scaling * (log scale - its log scale).
/// Atoms stay where they are, and so do twins of the query, which already have its law.
struct Adjustment {
  double shift = 0, stretch = 0, scaling = 0;
};

/// How a law is made from donors.
struct Shape {
  Metric metric;
  Index neighbours = 0;
  std::vector<Adjustment> adjustments;  ///< One per response.
  double smoothness = 1;                ///< Scales the kernels' widths.
  double tail_rows = 1;                 ///< The weight of the broad component, in rows.
  /// Twins of the query with total weight m take a share m / (m + twin_rows) of the law, besides
  /// their share as neighbours.
  double twin_rows = kInfinity;
  double block_correlation = 0;  ///< Between the errors of two donors from one block.
  std::shared_ptr<const Pooled> pooled = nullptr;  ///< For one response on the line.
};

/// Rows or queries: their points in the shape's coordinates, and a centre and log scale for each
/// transformed response.
struct Positions {
  Matrix points, centre, log_scale;
  /// Each one's block, or empty. A query does not see the donors of its block.
  Span<Index> block = {};
  /// Each query's `Traits`, for a shape with a pooled law.
  Span<double> skew = {};
  Matrix logits = {};
};

/// Each has a column per response. `mass` is 0, or for a response that never moves, the number of
/// its atom or pooled mass from 1.
struct Responses {
  Matrix given, transformed, mass;
};

struct DonorWeights {
  Span<double> weight;
  /// The share of each weight that is one independent observation, and leaves with its block.
  Span<double> leaving;
  Index buffer = 0;  ///< See `Exclusions`.
};

class Donors {
 public:
  /// The values that the index carries, per response. The share that leaves follows them.
  enum Value { kTransformed, kCentre, kLogScale, kMass, kValues };

  Donors(const Positions& positions, const DonorWeights& weights, const Responses& responses,
         std::vector<Transform> transforms, const Vector& metric, int threads);

  const NeighbourIndex& index() const { return index_; }
  Index responses() const { return length(transforms_); }
  const Transform& transform(Index j) const { return transforms_[j]; }
  /// In double precision, so that atoms are exact.
  double response(Index row, Index j) const { return responses_[row * responses() + j]; }
  Index leaving_value() const { return kValues * responses(); }
  Index block(Index row) const { return index_.exclusions()->span(row).first; }
  /// Throws unless the shape and the queries match these donors.
  void check(const Shape& shape, const Positions& queries) const;

 private:
  std::vector<Transform> transforms_;
  Vector responses_;
  NeighbourIndex index_;
};

}  // namespace condist
