// The law around a fitted centre: the nearest rows' responses, moved to the query and smoothed.
#pragma once

#include "condist/donors.hpp"
#include "condist/laws.hpp"

namespace condist {

/// What is known of each query besides its position. Any of these may be empty.
struct Circumstances {
  Vector centre_variance;  ///< Over one row's.
  Vector remoteness;       ///< The distance from the rows, which is above 1 if it is far.
  /// Per response, on its transformed scale: how far the law is carried beyond the data, and the
  /// standard deviation that this adds.
  Vector offset, extra_spread;
};

class ShapeLaws : public LawSource {
 public:
  ShapeLaws(std::shared_ptr<const Donors> donors, Shape shape, const Positions& queries,
            Circumstances circumstances);

  Index size() const override { return size_; }
  Index responses() const override { return donors_->responses(); }
  void build(Span<Index> queries, int threads, const MixtureVisitor& visit) const override;

 private:
  std::shared_ptr<const Donors> donors_;
  Shape shape_;
  Index size_;
  Vector points_, centre_, log_scale_, skew_, logits_;
  std::vector<Index> block_;
  Circumstances circumstances_;
};

/// Writes min(neighbours, donors) donors per point, and their weights.
void shape_weights(const Donors& donors, const Shape& shape, Matrix points, int threads,
                   Index* rows, double* weights);

}  // namespace condist
