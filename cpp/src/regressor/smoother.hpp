#pragma once

#include "base/sort.hpp"
#include "laws/block_shares.hpp"
#include "regressor/moved_donors.hpp"
#include "regressor/pooler.hpp"

namespace condist {

/// Turns moved donors into a mixture, with a kernel for each that is wider where they are sparse.
class Smoother {
 public:
  /// The effective size counts the donors alone. `offset` and `extra_spread` are as in
  /// `Circumstances`, or null.
  Mixture& build(const Donors& donors, const Shape& shape, MovedDonors& moved, const double* offset,
                 const double* extra_spread);
  /// What the last scalar law says, for mixing with a pooled one.
  const LocalEvidence& evidence(const Pooled& pooled, MovedDonors& moved);

 private:
  struct Point {
    double value, weight, width;
    Index row;
  };

  /// Sets coordinate j of every component and of the tail. Returns the weight that is not atoms.
  double smooth(const Donors& donors, MovedDonors& moved, Index j, double narrowing, double offset);
  /// Adds independent noise of this deviation, on the transformed scale, to coordinate j.
  void widen(const Transform& transform, const double* moved, Index j, double offset,
             double deviation);
  /// For a scalar response: merges close kernels, and draws them together to undo most of the
  /// spread that smoothing adds.
  void condense(const Axis& axis);

  Columns merged_;
  Sorter sorter_;
  std::vector<Point> points_, atoms_;
  Vector sums_;
  BlockShares block_shares_;
  Mixture mixture_;
  LocalEvidence evidence_;
};

}  // namespace condist
