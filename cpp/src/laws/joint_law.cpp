#include "laws/joint_law.hpp"

#include <algorithm>
#include <numeric>

namespace condist {

void JointLaw::assign(const Mixture& mixture, const Laws& laws) {
  marginals_.resize(laws.axes().size());
  for (Index j = 0; j < length(marginals_); ++j) {
    marginals_[j].assign(mixture, j, laws.axes()[j], laws.kernel());
  }
  prior_.clear();
  for (const double weight : mixture.weights) prior_.push_back(weight * (1 - mixture.tail));
  prior_.push_back(mixture.tail);
}

double JointLaw::log_joint(const double* y, JointQuantity quantity) {
  weights_ = prior_;
  double total = 0;
  for (Index j = 0; j < length(marginals_); ++j) {
    const bool mass = quantity == JointQuantity::log_likelihood
                          ? has_mass(j, y[j])
                          : quantity == JointQuantity::log_pmf;
    total += condition(j, y[j], mass);
  }
  return total;
}

void JointLaw::map(const double* from, bool from_uniform, double* to) {
  weights_ = prior_;
  for (Index j = 0; j < length(marginals_); ++j) {
    if (j > 0) conditional_.assign_reweighted(marginals_[j], weights_);
    const ScalarLaw& law = j > 0 ? conditional_ : marginals_[0];
    const double given = from[j];
    to[j] = from_uniform ? law.icdf(given) : law.cdf(given);
    const double y = from_uniform ? to[j] : given;
    if (j + 1 < length(marginals_)) condition(j, y, law.pmf(y) > 0);
  }
}

bool JointLaw::see(const double* y, Index count) {
  weights_ = prior_;
  double total = 0;
  for (Index j = 0; j < count; ++j) total += condition(j, y[j], has_mass(j, y[j]));
  return total > -kInfinity;
}

bool JointLaw::has_mass(Index j, double y) {
  if (marginals_[j].axis().whole || marginals_[j].pmf(y) == 0) return false;
  marginals_[j].likelihoods(y, true, likelihoods_);
  return std::inner_product(weights_.begin(), weights_.end(), likelihoods_.begin(), 0.0) > 0;
}

double JointLaw::condition(Index j, double y, bool mass) {
  marginals_[j].likelihoods(y, mass, likelihoods_);
  const Index count = length(weights_);
  for (Index k = 0; k < count; ++k) likelihoods_[k] *= weights_[k];
  const double total = std::reduce(likelihoods_.begin(), likelihoods_.end());
  if (total > kLeastDensity) {
    const double inverse = 1 / total;
    for (Index k = 0; k < count; ++k) weights_[k] = likelihoods_[k] * inverse;
    return std::log(total);
  }
  // So far out, only the tail reaches, and its density needs logarithms.
  if (mass) return -kInfinity;
  const double found = std::log(weights_.back()) + marginals_[j].tail_log_likelihood(y);
  if (found > -kInfinity) {
    std::fill(weights_.begin(), weights_.end(), 0.0);
    weights_.back() = 1;
  }
  return found;
}

}  // namespace condist
