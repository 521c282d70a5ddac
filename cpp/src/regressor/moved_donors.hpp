#pragma once

#include "condist/donors.hpp"
#include "neighbours/neighbourhood.hpp"

namespace condist {

/// Turns a window's kernel weights into each donor's positive share of the law. Returns the share
/// that twins got for being twins.
double share_out(Neighbourhood& window, const Shape& shape);

/// One query's weighted donors, with their transformed responses moved to it.
class MovedDonors {
 public:
  /// The moved response, and its derivatives by the adjustment.
  enum Column { kMoved, kByShift, kByStretch, kByScaling, kColumns };

  void find(const Donors& donors, const Shape& shape, const Positions& queries, Index query);
  double* column(Index response, Column which) { return moved_[kColumns * response + which]; }

  Neighbourhood window;

 private:
  Columns moved_;
};

}  // namespace condist
