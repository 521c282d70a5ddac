#pragma once

#include "base/sort.hpp"
#include "regressor/moved_donors.hpp"

namespace condist {

/// Turns moved donors into a mixture, with a kernel for each that is wider where they are sparse.
class Smoother {
 public:
  /// Scales the donors' weights to sum to 1. The effective size counts the donors alone.
  Mixture& build(const Donors& donors, const Shape& shape, MovedDonors& moved);

 private:
  struct Point {
    double value, weight, width;
    Index row;
  };

  /// Sets coordinate j of every component and of the tail. Returns the weight that is not atoms.
  double smooth(const Donors& donors, MovedDonors& moved, Index j, double narrowing);
  /// For a scalar response: merges close kernels, and draws them together to undo most of the
  /// spread that smoothing adds.
  void condense(const Axis& axis);

  Columns merged_;
  Sorter sorter_;
  std::vector<Point> points_, atoms_;
  Vector sums_;
  Mixture mixture_;
};

}  // namespace condist
