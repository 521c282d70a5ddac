#pragma once

#include "condist/array.hpp"

namespace condist {

/// The distinct rows of a matrix, numbered in lexicographic order. NaN equals NaN and comes first.
struct Groups {
  std::vector<Index> of_row;     ///< Each row's group.
  std::vector<Index> first_row;  ///< Each group's first row.
};

Groups group_rows(Matrix rows);

}  // namespace condist
