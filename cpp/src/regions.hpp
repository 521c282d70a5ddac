// The mode and the highest-density regions of a law.
#pragma once

#include "scalar_law.hpp"

namespace condist {

class Regions {
 public:
  void prepare(const ScalarLaw& law);

  double mode() const;
  /// The ends of the intervals, in pairs. One that crosses a circle's seam starts above its end.
  Vector region(double level);
  /// The least level whose region holds y.
  double level_of(double y);

 private:
  /// Finds where the tabulated density is at least `height`, and returns the smooth mass there.
  double cut(double height);
  Vector heaviest_points(double level) const;
  Vector with_atoms(const Vector& intervals) const;

  const ScalarLaw* law_ = nullptr;
  bool counted_ = false;  // Whether `points_` are all of the support, with their masses as heights.
  Vector knots_, points_, heights_, ends_;
  std::vector<Keyed> by_mass_;
  Sorter sorter_;
};

}  // namespace condist
