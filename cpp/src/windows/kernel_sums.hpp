// Sums of periodised product kernels, of height 1, over candidate rows.
#pragma once

#include "condist/density.hpp"
#include "windows/tiles.hpp"

namespace condist {

/// The points at which the response's kernel is summed, wrapped, and for a grid also sorted.
struct DensityPoints {
  DensityPoints(const Rows& rows, Matrix points, const DensityOptions& options);

  Columns values;
  std::vector<Index> order;  ///< For a grid, the given position of each sorted point.
};

/// One column's factor in a product kernel.
struct Factor {
  const double* column;
  double centre, h, inverse_h;
  double period;  ///< 0 if only the plain gap can be in reach.
  int images;     ///< How many to add on each side of the nearest.
};

class KernelSums {
 public:
  /// Sets the denominator of each query of the tile, and its numerators, which lie in consecutive
  /// rows of `width` in the order of the sorted points.
  void compute(const Boxes& boxes, Span<Index> tile, const Columns& candidates,
               const DensityPoints& points, const DensityOptions& options);

  Vector denominators, numerators;
  Index width = 0;

 private:
  bool frame(const Boxes& boxes, Span<Index> tile, const Columns& candidates, double inverse_h);
  template <int Power, bool Framed>
  void paired(const Boxes&, Span<Index>, const Columns&, const DensityPoints&, const Vector& h);
  template <int Power>
  void grid(const Boxes&, Span<Index>, const Columns&, const DensityPoints&, const Vector& h);

  std::vector<Factor> factors_, point_factors_;
  std::vector<Slab> slabs_;
  Columns framed_, row_kernels_, point_kernels_;
};

}  // namespace condist
