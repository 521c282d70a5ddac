#pragma once

#include "condist/donors.hpp"

namespace condist {

struct ShapeGradient : Gradient {
  Adjustment adjustment;
};

/// For one response: the sum over queries of importance * CRPS on the transformed scale, with its
/// derivatives. An angle's cosine and sine are projected on the query's row of `directions`, which
/// on average gives the energy score.
ShapeGradient shape_gradient(const Donors& donors, const Shape& shape, const Positions& queries,
                             Span<double> truth, Matrix directions, Span<double> importance,
                             int threads);

}  // namespace condist
