#pragma once

#include "condist/donors.hpp"

namespace condist {

struct ShapeGradient : Gradient {
  std::vector<Adjustment> adjustments;
};

/// The sum over queries of importance * CRPS on the transformed scale, with its derivatives. The
/// score is of the projection on the query's direction, in which an angle counts as its cosine and
/// sine: on average, the energy score.
ShapeGradient shape_gradient(const Donors& donors, const Shape& shape, const Positions& queries,
                             Matrix truth, Matrix directions, Span<double> importance, int threads);

}  // namespace condist
