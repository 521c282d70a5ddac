// The form in which every estimator hands over a local law.
#pragma once

#include <cmath>
#include <limits>

#include "condist/array.hpp"
#include "condist/kernel.hpp"

namespace condist {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Where one coordinate of the response lives.
struct Axis {
  double period = 0;  ///< 0 on the line. A periodic coordinate lives on [0, period).
  double low = -kInfinity, high = kInfinity;
  /// Kernels reflect here. Only a trace of the tail goes on to `low` and `high`.
  double inner_low = -kInfinity, inner_high = kInfinity;
  bool whole = false;  ///< Whether values are rounded to whole numbers.

  /// Where kernels reflect or wrap, before any rounding.
  double floor() const { return period > 0 ? 0.0 : inner_low - 0.5 * whole; }
  double ceiling() const { return period > 0 ? period : inner_high + 0.5 * whole; }
  /// Whether doubles can trace a kernel this narrow and its images. If not, it is an atom.
  bool resolves(double centre, double width) const {
    return width > 1e-14 * std::abs(centre) + 1e-10 * period;
  }
  /// A value's image past `limit`: its reflection there, or on a circle the same point a lap away.
  /// `limit` is floor() or ceiling(), or one of their own images.
  template <class T>
  T image(T value, double limit) const {
    return period > 0 ? value + (limit > 0 ? period : -period) : limit + (limit - value);
  }
  /// Brings a value between floor() and ceiling() by reflecting or wrapping it.
  double fold(double value) const;
  void check() const;
};

/// Weighted product kernels, and one broad component that gives the law its tails.
struct Mixture {
  struct Spread {
    double width = 0;  ///< The half-width of every kernel, if `widths` is empty. 0 makes atoms.
    double tail_centre = 0, tail_scale = 0;
  };

  Vector weights;               ///< Positive, with sum 1.
  Vector centres;               ///< Coordinate j of component k is at j * size() + k.
  Vector widths;                ///< Laid out like the centres, or empty.
  std::vector<Spread> spreads;  ///< One per coordinate.
  double tail = 0;              ///< The broad component's share; the others split the rest.
  double effective_size = 0;
  bool supported = true;

  Index size() const { return length(weights); }
  /// Readers index and loop by these numbers, and a source's may come from a damaged file.
  void check() const;
  /// In a vector, the broad component gives each atom of coordinate j this share of the atom's own
  /// weight. Otherwise seeing an atom would rule it out, and leave the other coordinates no tails.
  double tail_at_atoms(Index j, const Axis& axis) const {
    return spreads.size() > 1 && spreads[j].tail_scale > 0 && !axis.whole ? 0.5 : 0.0;
  }
  const double* centre(Index j) const { return centres.data() + j * size(); }
  double width(Index j, Index k) const {
    return widths.empty() ? spreads[j].width : widths[j * size() + k];
  }
};

}  // namespace condist
