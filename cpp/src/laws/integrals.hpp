// Moments and the CRPS, as integrals of a law's CDF.
#pragma once

#include "laws/scalar_law.hpp"

namespace condist {

/// The direction of the mean of a periodic coordinate's unit vector, in [0, period).
double circular_mean(const Mixture& mixture, Index coordinate, double period, Kernel kernel);

class Integrals {
 public:
  /// The mean on the line.
  double mean(const ScalarLaw& law);
  /// The mean squared distance from `centre`; on a circle, along the shorter arc.
  double squared_distance(const ScalarLaw& law, double centre);

  /// Tabulates what `crps` needs. On a circle the score measures distance along the shorter arc.
  void prepare_crps(const ScalarLaw& law);
  double crps(const ScalarLaw& law, double y) const;

 private:
  template <class Weight>
  double beyond(const ScalarLaw& law, double centre, Weight weight);

  Vector knots_, values_;
  // The integral of p^2 up to each knot, and of (1 - p)^2 from it on; see `held` in the source.
  Vector squares_, complements_;
};

}  // namespace condist
