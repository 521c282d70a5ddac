// The part of a scalar law that rests on all the rows: their standardised errors, and the values
// that keep a share of their own.
#pragma once

#include "condist/mixture.hpp"

namespace condist {

/// Values that no centre moves: an atom, or wild values.
struct Mass {
  Vector values, widths, weights;
  double local_share = 0;  ///< Of the donors in its probability. The rest is from its logit.
};

/// The law of the responses that are in no mass, as quantiles at normal scores kStep apart.
struct Pooled {
  static constexpr double kStep = 0.125;
  /// Beyond this score the tails are fitted, and beyond kFar they replace the donors too.
  static constexpr double kEdge = 1.5, kFar = 2.625;

  /// From -kEdge to kEdge: the transformed response less its centre, over its scale.
  Vector errors;
  /// From kEdge outwards: the response's distance past its quantile at kEdge, over the distance
  /// between that and its quantile one score further in.
  Vector lower_tail, upper_tail;
  bool follows_centre = true;  ///< If not, the centre is 0 and the scale 1.
  double stretch = 0;          ///< Added to the log scale.
  double shift = 0;            ///< In scales. It moves the donors too.
  double local_share = 0;      ///< Of the donors, within kFar.
  double broad_share = 0;      ///< See `Mixture::tail`.
  Axis axis;                   ///< Where these responses lie.
  std::vector<Mass> masses;
  Vector support;  ///< If given, the whole law is rounded to these ascending values.

  void check() const;
  /// Whether anything is taken from the donors.
  bool is_local() const;
};

/// What else is known of a query, where there is a pooled law.
struct Traits {
  double skew = 0;  ///< Normal scores z become about z + skew * (z^2 - 1).
  /// Per mass: the log odds that the response is in it, given that it is in no earlier one.
  const double* logits = nullptr;
};

}  // namespace condist
