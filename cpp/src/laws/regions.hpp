// The mode and the highest-density regions of a law.
#pragma once

#include "laws/scalar_law.hpp"

namespace condist {

class Regions {
 public:
  void prepare(const ScalarLaw& law);

  double mode() const;
  /// The ends of the intervals, in pairs. One that crosses a circle's seam starts above its end.
  Vector region(double level);
  /// The mass of the smallest region that holds y.
  double level_of(double y);

 private:
  /// Finds where the tabulated density is at least `height`, and returns the smooth mass there.
  double cut(double height);
  void tabulate_density();
  /// Flags the heaviest of `by_mass_` until they reach `level`.
  std::vector<bool> heaviest(double level) const;
  Vector heaviest_points(double level) const;
  Vector with_atoms(const Vector& intervals, double level) const;

  const ScalarLaw* law_ = nullptr;
  bool counted_ = false;  // Whether `points_` are all of the support, with their masses as heights.
  Vector knots_, points_, heights_, ends_;
  Buffer<Keyed> by_mass_;  // The counted points, or else the atoms, keyed by minus their mass.
  Sorter sorter_;
};

}  // namespace condist
