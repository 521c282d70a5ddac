#include "condist/location.hpp"

#include <algorithm>
#include <numeric>

#include "base/simd.hpp"
#include "condist/parallel.hpp"
#include "regressor/kriging_fit.hpp"
#include "regressor/polynomial_fit.hpp"

namespace condist {
namespace {

using namespace simd;

Basis checked_basis(const NeighbourIndex& index, const LocalRegression& fit, Matrix queries,
                    const HeldOutQueries& held_out) {
  index.check(fit.metric, queries, fit.neighbours);
  require(fit.curved >= 0 && fit.curved <= fit.linear && fit.linear <= index.dimensions(),
          "the polynomial does not match the index");
  require(held_out.versions > 0 && index.values() % held_out.versions == 0 &&
              held_out.version.size() == held_out.block.size() &&
              (held_out.block.empty() || held_out.block.size() == queries.rows),
          "there must be one block and version per query");
  for (const Index version : held_out.version) {
    require(version >= 0 && version < held_out.versions, "a version is out of range");
  }
  require(!fit.kriging || (fit.curved == 0 && fit.neighbours < 1000), "kriging is out of range");
  Basis basis(fit.linear, 2, fit.curved);
  require(length(fit.ridge) == basis.terms() - 1, "there must be one ridge per term");
  return basis;
}

class Fitter {
 public:
  void solve(const NeighbourIndex& index, const LocalRegression& fit, const Basis& basis,
             Matrix queries, const HeldOutQueries& held_out, Index query) {
    const Index outputs = index.values() / held_out.versions;
    const bool holds_out = !held_out.block.empty();
    window_.find(index, queries[query], fit.neighbours, fit.metric,
                 holds_out ? held_out.block[query] : -1);
    first_value_ = holds_out ? held_out.version[query] * outputs : 0;
    if (!method_) method_ = fit.kriging ? kriging_fit() : polynomial_fit(basis);
    weights_ = method_->weights(window_, fit);
    solved_ = weights_ != nullptr;
    if (!solved_) weights_ = mean_weights();
    fitted.resize(outputs);
    for (Index k = 0; k < outputs; ++k) {
      fitted[k] = dot(weights_, window_.value(first_value_ + k), window_.size());
    }
  }

  double noise() {
    Pack total{};
    for (Index i = 0; i < window_.size(); i += kWidth) {
      const Pack weight = load(weights_ + i);
      total += weight * weight / max(load(window_.own_weight() + i), splat(1.0));
    }
    return sum(total);
  }

  double nearest() const {
    return *std::min_element(window_.squared_distance(),
                             window_.squared_distance() + window_.size());
  }

  // `pull` is the loss' derivative by each fitted value.
  void propagate(const LocalRegression& fit, const Vector& pull, Gradient& gradient) {
    if (!solved_) return;
    pulled_.resize(1, window_.size());
    for (Index i = 0; i < window_.size(); i += kWidth) {
      Pack total{};
      for (Index k = 0; k < length(pull); ++k)
        total += pull[k] * load(window_.value(first_value_ + k) + i);
      store(pulled_[0] + i, total);
    }
    method_->propagate(window_, fit, pulled_[0], gradient);
  }

  Vector fitted;

 private:
  // A singular fit answers with the window's mean.
  const double* mean_weights() {
    const double* const own = window_.own_weight();
    const double total = std::accumulate(own, own + window_.size(), 0.0);
    mean_weights_.resize(1, window_.size());
    for (Index i = 0; i < window_.size(); ++i) mean_weights_[0][i] = own[i] / total;
    return mean_weights_[0];
  }

  Neighbourhood window_;
  std::unique_ptr<LocalFit> method_;
  const double* weights_ = nullptr;
  Columns pulled_, mean_weights_;
  Index first_value_ = 0;
  bool solved_ = false;
};

}  // namespace

void predict_location(const NeighbourIndex& index, const LocalRegression& fit, Matrix queries,
                      const HeldOutQueries& held_out, int threads, const LocalEstimates& out) {
  const Basis basis = checked_basis(index, fit, queries, held_out);
  const Index outputs = index.values() / held_out.versions;
  threads = threads_worth(1e4 * queries.rows, threads);
  const auto order = index.local_order(queries, threads);
  PerWorker<Fitter> fitters(threads);
  const Index block = std::clamp<Index>(queries.rows / 64, 4, 64);
  parallel_blocks(queries.rows, block, threads, [&](Index first, Index last, int worker) {
    Fitter& fitter = fitters[worker];
    for (Index i = first; i < last; ++i) {
      fitter.solve(index, fit, basis, queries, held_out, order[i]);
      std::copy_n(fitter.fitted.data(), outputs, out.values + order[i] * outputs);
      out.variance[order[i]] = fitter.noise();
      out.nearest[order[i]] = fitter.nearest();
    }
  });
}

Gradient location_gradient(const NeighbourIndex& index, const LocalRegression& fit, Matrix queries,
                           const HeldOutQueries& held_out, Matrix truth, Span<double> importance,
                           double softness, int threads) {
  const Basis basis = checked_basis(index, fit, queries, held_out);
  require(truth.rows == queries.rows && truth.cols * held_out.versions == index.values() &&
              importance.size() == queries.rows,
          "each query needs its truth and an importance");
  PerWorker<Fitter> fitters(threads);
  const auto add = [&](Index query, int worker, Gradient& gradient) {
    Fitter& fitter = fitters[worker];
    fitter.solve(index, fit, basis, queries, held_out, query);
    Vector& pull = fitter.fitted;
    double square = softness * softness;
    for (Index k = 0; k < length(pull); ++k) {
      pull[k] -= truth[query][k];
      square += pull[k] * pull[k];
    }
    gradient.loss += importance[query] * std::sqrt(square);
    for (double& part : pull) part *= importance[query] / std::sqrt(square);
    fitter.propagate(fit, pull, gradient);
  };
  return sum_gradients(queries.rows, fit.metric, index.dimensions(), basis.terms() - 1, threads,
                       add);
}

}  // namespace condist
