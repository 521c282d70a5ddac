// The law around a fitted centre: the nearest rows' responses, moved to the query and smoothed.
#pragma once

#include "condist/donors.hpp"
#include "condist/laws.hpp"

namespace condist {

/// The queries of a batch of laws, and how well each one's centre is known.
struct ShapeQueries {
  Positions positions;
  Span<double> centre_variance;  ///< Over one row's.
  Span<double> remoteness;       ///< The distance from the rows, which is above 1 if it is far.
  /// If given, law i is the even mixture of queries starts[i] to starts[i + 1].
  Span<Index> starts;
};

class ShapeLaws : public LawSource {
 public:
  ShapeLaws(std::shared_ptr<const Donors> donors, Shape shape, const ShapeQueries& queries);

  Index size() const override { return length(starts_) - 1; }
  Index responses() const override { return donors_->responses(); }
  void build(Span<Index> queries, int threads, const MixtureVisitor& visit) const override;

 private:
  std::shared_ptr<const Donors> donors_;
  Shape shape_;
  Vector points_, centre_, log_scale_, centre_variance_, remoteness_;
  std::vector<Index> starts_;
};

/// Writes min(neighbours, donors) donors per point, and their weights.
void shape_weights(const Donors& donors, const Shape& shape, Matrix points, int threads,
                   Index* rows, double* weights);

}  // namespace condist
