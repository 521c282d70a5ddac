#include "condist/location.hpp"

#include <algorithm>

#include "base/simd.hpp"
#include "condist/parallel.hpp"
#include "regressor/kriging_fit.hpp"
#include "regressor/polynomial_fit.hpp"

namespace condist {
namespace {

using namespace simd;

Basis checked_basis(const NeighbourIndex& index, const LocalRegression& fit, Matrix queries,
                    const OwnRows& own) {
  index.check(fit.metric, queries, fit.neighbours);
  require(fit.curved >= 0 && fit.curved <= fit.linear && fit.linear <= index.dimensions(),
          "the polynomial does not match the index");
  require(own.row.empty() || (own.row.size() == queries.rows && own.weight.size() == queries.rows &&
                              own.values.rows == queries.rows && own.values.cols == index.values()),
          "there must be one own row per query");
  require(!fit.kriging || (fit.curved == 0 && fit.neighbours < 1000), "kriging is out of range");
  Basis basis(fit.linear, 2, fit.curved);
  require(length(fit.ridge) == basis.terms() - 1, "there must be one ridge per term");
  return basis;
}

class Fitter {
 public:
  void solve(const NeighbourIndex& index, const LocalRegression& fit, const Basis& basis,
             Matrix queries, const OwnRows& own, Index query) {
    const Index outputs = index.values();
    window_.find(index, queries[query], fit.neighbours + !own.row.empty(), fit.metric);
    own_ = -1;
    for (Index i = 0; !own.row.empty() && i < window_.size(); ++i) {
      if (window_.squared_distance()[i] == 0 && window_.given(index, i) == own.row[query]) own_ = i;
    }
    if (own_ >= 0) {
      double& weight = window_.own_weight()[own_];
      const double gone = own.weight[query],
                   rest = weight - gone > 1e-5 * weight ? weight - gone : 0;
      for (Index k = 0; k < outputs; ++k) {
        double& mean = window_.value(k)[own_];
        mean = rest > 0 ? mean + (mean - own.values[query][k]) * gone / rest : 0.0;
      }
      weight = rest;
    }
    if (!method_) method_ = fit.kriging ? kriging_fit() : polynomial_fit(basis);
    weights_ = method_->weights(window_, fit);
    fitted.resize(outputs);
    for (Index k = 0; k < outputs; ++k) {
      fitted[k] = weights_ ? dot(weights_, window_.value(k), window_.size()) : 0.0;
    }
  }

  double noise() {
    Pack total{};
    for (Index i = 0; weights_ && i < window_.size(); i += kWidth) {
      const Pack weight = load(weights_ + i);
      total += weight * weight / max(load(window_.own_weight() + i), splat(1.0));
    }
    return sum(total);
  }

  double nearest() const {
    double least = 1e30;
    for (Index i = 0; i < window_.size(); ++i) {
      if (i != own_) least = std::min(least, window_.squared_distance()[i]);
    }
    return least;
  }

  // `pull` is the loss' derivative by each fitted value.
  void propagate(const LocalRegression& fit, const Vector& pull, Gradient& gradient) {
    if (!weights_) return;
    pulled_.resize(1, window_.size());
    for (Index i = 0; i < window_.size(); i += kWidth) {
      Pack total{};
      for (Index k = 0; k < length(pull); ++k) total += pull[k] * load(window_.value(k) + i);
      store(pulled_[0] + i, total);
    }
    method_->propagate(window_, fit, pulled_[0], gradient);
  }

  Vector fitted;

 private:
  Neighbourhood window_;
  std::unique_ptr<LocalFit> method_;
  const double* weights_ = nullptr;
  Columns pulled_;
  Index own_ = -1;
};

}  // namespace

void predict_location(const NeighbourIndex& index, const LocalRegression& fit, Matrix queries,
                      const OwnRows& own, int threads, const LocalEstimates& out) {
  const Basis basis = checked_basis(index, fit, queries, own);
  const Index outputs = index.values();
  threads = threads_worth(1e4 * queries.rows, threads);
  const auto order = index.local_order(queries, threads);
  PerWorker<Fitter> fitters(threads);
  const Index block = std::clamp<Index>(queries.rows / 64, 4, 64);
  parallel_blocks(queries.rows, block, threads, [&](Index first, Index last, int worker) {
    Fitter& fitter = fitters[worker];
    for (Index i = first; i < last; ++i) {
      fitter.solve(index, fit, basis, queries, own, order[i]);
      std::copy_n(fitter.fitted.data(), outputs, out.values + order[i] * outputs);
      out.variance[order[i]] = fitter.noise();
      out.nearest[order[i]] = fitter.nearest();
    }
  });
}

Gradient location_gradient(const NeighbourIndex& index, const LocalRegression& fit, Matrix queries,
                           const OwnRows& own, Span<double> importance, double softness,
                           int threads) {
  const Basis basis = checked_basis(index, fit, queries, own);
  require(own.row.size() == queries.rows && importance.size() == queries.rows,
          "each query needs its own row and an importance");
  PerWorker<Fitter> fitters(threads);
  const auto add = [&](Index query, int worker, Gradient& gradient) {
    Fitter& fitter = fitters[worker];
    fitter.solve(index, fit, basis, queries, own, query);
    Vector& pull = fitter.fitted;
    double square = softness * softness;
    for (Index k = 0; k < length(pull); ++k) {
      pull[k] -= own.values[query][k];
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
