// The law of one coordinate of a mixture, arranged for evaluation.
#pragma once

#include <cmath>

#include "base/sort.hpp"
#include "condist/mixture.hpp"
#include "laws/tail.hpp"

namespace condist {

/// Below this a density nears underflow, and the tail's is taken in logarithms.
constexpr double kLeastDensity = 1e-305;

class ScalarLaw {
 public:
  struct Sums {
    double mass, density;
  };

  void assign(const Mixture& mixture, Index coordinate, const Axis& axis, Kernel kernel);
  /// Becomes `marginal` with other weights: one per component, then the tail's, with sum 1.
  void assign_reweighted(const ScalarLaw& marginal, const Vector& weights);
  /// Becomes the law of the negated value. A circle is first cut at 0, and laid on the line.
  void negate();

  double cdf(double y) const;
  double ccdf(double y) const;
  double logcdf(double y) const;
  double logccdf(double y) const;
  double pdf(double y) const;
  double logpdf(double y) const;
  double pmf(double y) const;
  double icdf(double p) const { return quantile(p, 1 - p, 1); }
  /// The least value at which `ccdf` is at most q.
  double iccdf(double q) const { return quantile(1 - q, q, -1); }
  /// The greatest atom or possible whole number that is at most y, or minus infinity.
  double last_atom(double y) const;
  /// The mean on the line, before any rounding.
  double unrounded_mean() const;
  /// Each component's own mass or density at y, then the tail's.
  void likelihoods(double y, bool mass, Vector& out) const;

  /// The logarithm of the last of those densities.
  double tail_log_likelihood(double y) const;

  // These four take y as it is: not wrapped, and as a value before rounding.
  double below(double y) const;
  double above(double y) const;
  double density(double y) const;
  /// Without the atoms, the density at y and the mass below it, or above it if `side` is -1.
  Sums smooth_beyond(double y, double side) const;

  /// Ascending points that cover the support, between which the law is smooth.
  void knots(Vector& out) const;

  const Axis& axis() const { return axis_; }
  bool discrete() const { return pieces_.empty() && tail_share_ == 0; }
  /// Whether the density may jump at this knot.
  bool jumps_at(double knot) const {
    return kernel_ == Kernel::box || knot == axis_.floor() || knot == axis_.ceiling();
  }
  /// Distinct and ascending.
  const Vector& atoms() const { return atom_values_; }
  /// The mass of the first `count` atoms.
  double atom_mass(Index count) const { return atom_sums_[count]; }
  double least_width() const;
  double mean_width() const;

 private:
  struct Part {
    double centre, width, weight;
    Index component;
  };

  void add_images(Part part);
  void sort(std::vector<Part>& parts);
  void index();
  std::pair<Index, Index> active(double y) const;
  /// The pieces' density at y and their mass below it, or above it if `side` is -1.
  Sums pieces_at(double y, double side) const;
  double log_beyond(double y, double side) const;
  /// p + q is 1. If `side` is 1 then p is the exact one, and if it is -1 then q is.
  double quantile(double p, double q, double side) const;
  /// Where `smooth_beyond` has this mass.
  double solve(double mass, double side, double low, double high) const;
  double wrapped_for_cdf(double y) const;

  Axis axis_;
  Kernel kernel_ = Kernel::box;
  Index components_ = 0;
  // Pieces are the kernels and their mirror or periodic images, each cut to the axis.
  std::vector<Part> pieces_, points_, spare_;
  enum Column { kCentre, kInverseWidth, kWeight, kBefore, kFrom, kRightmost, kLeftmost, kColumns };
  Columns table_;
  double cut_below_ = 0, cut_above_ = 0;
  Vector atom_values_, atom_sums_;
  Tail tail_, upper_tail_;
  double tail_share_ = 0;
  // The broad component's own mass: at an atom, per unit of the atom's weight; and in `tail_`.
  double lent_per_weight_ = 0, unlent_ = 1;
  mutable Sorter sorter_;
};

/// The nearest whole number, with halves going down as the CDF's steps require.
inline double round_whole(double y) { return std::ceil(y - 0.5) + 0.0; }

}  // namespace condist
