// The joint law of a vector response, one coordinate after another: seeing a coordinate
// reweights the mixture's components by their likelihoods.
#include <algorithm>
#include <numeric>

#include "condist/laws.hpp"
#include "condist/parallel.hpp"
#include "laws/scalar_law.hpp"

namespace condist {
namespace {

class JointLaw {
 public:
  void assign(const Mixture& mixture, const Laws& laws) {
    marginals_.resize(laws.axes().size());
    for (Index j = 0; j < length(marginals_); ++j) {
      marginals_[j].assign(mixture, j, laws.axes()[j], laws.kernel());
    }
    prior_.clear();
    for (const double weight : mixture.weights) prior_.push_back(weight * (1 - mixture.tail));
    prior_.push_back(mixture.tail);
  }

  double log_joint(const double* y, JointQuantity quantity) {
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

  void map(const double* from, bool from_uniform, double* to) {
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

 private:
  bool has_mass(Index j, double y) {
    if (marginals_[j].axis().whole || marginals_[j].pmf(y) == 0) return false;
    marginals_[j].likelihoods(y, true, likelihoods_);
    return std::inner_product(weights_.begin(), weights_.end(), likelihoods_.begin(), 0.0) > 0;
  }

  // Returns the log-likelihood of y. An impossible y leaves the weights as they are.
  double condition(Index j, double y, bool mass) {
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

  std::vector<ScalarLaw> marginals_;
  ScalarLaw conditional_;
  Vector prior_, weights_, likelihoods_;
};

}  // namespace

void read_joint(const Laws& laws, Span<Index> chosen, JointQuantity quantity, Matrix points,
                int threads, double* out) {
  const Index q = length(laws.axes()), count = points.cols / q;
  require(points.cols % q == 0 && (points.rows == 1 || points.rows == chosen.size()),
          "the points must be whole, in one row or in one per law");
  for (Index i = 0; i < points.size(); ++i) require(!std::isnan(points.data[i]), "a point is NaN");
  const bool maps = quantity >= JointQuantity::from_uniform;
  PerWorker<JointLaw> joints(threads);
  laws.visit(chosen, 1e4 + 1e3 * count, threads,
             [&](Index position, const Mixture& mixture, int w) {
               JointLaw& joint = joints[w];
               joint.assign(mixture, laws);
               for (Index k = 0; k < count; ++k) {
                 if (k % 256 == 255 || mixture.size() > 4096) checkpoint();
                 const double* const point = points[points.rows == 1 ? 0 : position] + k * q;
                 if (maps) {
                   joint.map(point, quantity == JointQuantity::from_uniform,
                             out + (position * count + k) * q);
                 } else {
                   out[position * count + k] = joint.log_joint(point, quantity);
                 }
               }
             });
}

}  // namespace condist
