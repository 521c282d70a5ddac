// The broad component of a law: Student's t with four degrees of freedom, the heaviest with a
// simple CDF and a finite variance, cut to the axis. On a circle it is uniform.
#pragma once

#include "condist/mixture.hpp"

namespace condist {

class Tail {
 public:
  Tail() = default;
  Tail(const Axis& axis, double centre, double scale);

  /// The law of the negated variable, whose lower tail is this one's upper tail in full precision.
  Tail mirrored() const;
  double cdf(double y) const;
  double quantile(double p) const;
  double pdf(double y) const;
  double logpdf(double y) const;
  /// The logarithm of the mass beyond a y so far out that the mass itself underflows.
  double log_far_mass(double y) const;
  double mean() const;
  double centre() const { return centre_; }
  double scale() const { return scale_; }

 private:
  void normalise();
  double height(double y) const;

  double centre_ = 0, scale_ = 1;
  bool uniform_ = false;
  double cuts_[4] = {};     // The axis' outer and inner limits.
  double below_[4] = {};    // The uncut CDF at each.
  double heights_[3] = {};  // The factor on the uncut density between them.
};

}  // namespace condist
