// The joint law of a vector response, one coordinate after another: seeing a coordinate
// reweights the mixture's components by their likelihoods.
#pragma once

#include "condist/laws.hpp"
#include "laws/scalar_law.hpp"

namespace condist {

class JointLaw {
 public:
  void assign(const Mixture& mixture, const Laws& laws);

  /// `quantity` is one of those that give one number per point.
  double log_joint(const double* y, JointQuantity quantity);
  /// The Knothe-Rosenblatt map of one point, or its inverse.
  void map(const double* from, bool from_uniform, double* to);
  /// Conditions on the first `count` coordinates. Returns whether their values are possible.
  bool see(const double* y, Index count);
  /// After `see`, each component's weight, then the tail's.
  const Vector& weights() const { return weights_; }

 private:
  bool has_mass(Index j, double y);
  /// Returns the log-likelihood of y. An impossible y leaves the weights as they are.
  double condition(Index j, double y, bool mass);

  std::vector<ScalarLaw> marginals_;
  ScalarLaw conditional_;
  Vector prior_, weights_, likelihoods_;
};

}  // namespace condist
