// Picks the rows inside a box, keeping their order.
#pragma once

#include <cstdint>

#include "condist/rows.hpp"

namespace condist {

/// The values of one column within `reach` of `centre`.
struct Slab {
  double centre;
  double reach;
  double period;  ///< 0 unless the slab crosses the seam of a periodic column.
  bool cuts;      ///< False if every row is inside.

  static Slab around(const Rows& rows, Index column, double centre, double reach);
};

class Selection {
 public:
  /// Marks the rows inside every slab, the j-th of which is for column j, and counts them.
  Index mark(const Columns& from, const std::vector<Slab>& slabs);

  /// Copies the marked rows.
  void copy(const Columns& from, Columns& to) const;
  /// The same, with the slabs' columns as gaps from their centres over their reaches.
  void copy_scaled(const Columns& from, const std::vector<Slab>& slabs, Columns& to) const;

 private:
  template <class Transform>
  void copy_column(const double* from, double* to, Transform transform) const;

  std::vector<std::uint8_t> masks_;
  Index count_ = 0;
};

}  // namespace condist
