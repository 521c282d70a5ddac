#pragma once

#include "condist/shape.hpp"
#include "neighbours/neighbourhood.hpp"

namespace condist {

/// The columns of a shape's index, per coordinate.
enum ShapeValue { kResponse, kCentre, kLogScale, kIsAtom, kShapeValues };

/// The columns that `move_responses` writes, per coordinate: z, and its derivatives.
enum Moved { kMoved, kByShift, kByStretch, kByScaling, kMovedColumns };

void check_shape(const NeighbourIndex& index, const LocalShape& shape, Matrix queries,
                 Matrix places);

void move_responses(Neighbourhood& window, const LocalShape& shape, const double* place,
                    Columns& out);

}  // namespace condist
