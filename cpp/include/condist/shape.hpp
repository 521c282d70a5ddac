// The law around a fitted centre: the nearest rows' responses, moved to the query and smoothed.
#pragma once

#include "condist/laws.hpp"
#include "condist/neighbours.hpp"

namespace condist {

/// How one coordinate of a neighbour's response is moved to the query, on the warped scale:
///   z = t + shift * (centre - its centre) + (ratio - 1) * (t - its centre),
///   log ratio = stretch + scaling * (log scale - its log scale).
/// Atoms stay where they are, and so do twins of the query, which already have its law.
struct Transport {
  double shift = 0, stretch = 0, scaling = 0;
  Axis axis;  ///< On the warped scale: moved values are folded into it.
};

/// An index's values are, per coordinate: the warped response, its centre, its log scale, and 1 for
/// an atom. A query's `places` are, per coordinate: its centre and its log scale.
struct LocalShape {
  Metric metric;
  Index neighbours = 0;
  std::vector<Transport> transports;
};

/// The sum over queries of importance * CRPS, with its derivatives; `other` is by each
/// coordinate's shift, stretch and scaling. The score is of the projection on the query's
/// direction, in which an angle counts as its cosine and sine: on average, the energy score.
Gradient shape_gradient(const NeighbourIndex& index, const LocalShape& shape, Matrix queries,
                        Matrix places, Matrix truth, Matrix directions, Span<double> importance,
                        int threads);

/// How one coordinate returns to the response's own scale.
struct Unwarp {
  double first = 0, step = 1;  ///< The warped values of `table` are first, first + step, ...
  Vector table;
  Axis axis;
  double least_width = 0;  ///< Of a kernel.
  double spread = 0;       ///< Of the response over all rows.
};

struct ShapeModel {
  std::shared_ptr<const NeighbourIndex> index;
  LocalShape shape;
  std::vector<Unwarp> unwarps;
  Vector responses;  ///< Per given row, on their own scale, so that atoms are exact.
};

class ShapeLaws : public LawSource {
 public:
  /// `smoothness` scales the kernels' widths, and `tail_rows` is the tail's weight in rows.
  /// `doubts` holds, per query, the variance of its centre over one row's, and its distance
  /// from the rows, which is above 1 if it is far.
  /// If `starts` is given, law i is the even mixture of queries starts[i] to starts[i + 1].
  ShapeLaws(std::shared_ptr<const ShapeModel> model, Matrix queries, Matrix places, Matrix doubts,
            std::vector<Index> starts, double smoothness, double tail_rows);

  Index size() const override { return length(starts_) - 1; }
  Index responses() const override { return length(model_->unwarps); }
  void build(Span<Index> queries, int threads, const MixtureVisitor& visit) const override;

 private:
  std::shared_ptr<const ShapeModel> model_;
  Vector queries_, places_, doubts_;
  std::vector<Index> starts_;
  double smoothness_, tail_rows_;
};

/// Writes min(neighbours, index.size()) given rows per query, and their weights.
void shape_weights(const ShapeModel& model, Matrix queries, int threads, Index* rows,
                   double* weights);

}  // namespace condist
