// From a query's kernel sums to its densities, or to another try.
#pragma once

#include "windows/kernel_sums.hpp"
#include "windows/widening.hpp"

namespace condist {

class DensitySearch {
 public:
  DensitySearch(const Rows& rows, Matrix queries, Matrix points, const DensityOptions& options);

  /// Writes the query's row of `out`, unless its window fails and is to be tried again.
  void decide(Index query, double denominator, const double* numerators, double* out);
  /// A row costs a query so little here that tiles pay to be larger.
  static int sharing() { return 3; }

  const DensityPoints sorted;
  const Index width;  ///< Densities per query.
  Boxes boxes;
  Widening widening;
  Flags valid;

 private:
  const DensityOptions& options_;
  double scale_y_, log_scale_x_;
};

}  // namespace condist
