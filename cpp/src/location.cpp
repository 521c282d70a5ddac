#include "condist/location.hpp"

#include <algorithm>

#include "condist/parallel.hpp"
#include "gram.hpp"
#include "linalg.hpp"
#include "neighbourhood.hpp"
#include "simd.hpp"

namespace condist {
namespace {

using namespace simd;

Basis checked_basis(const Cloud& cloud, const LocalRegression& fit, Matrix queries,
                    const OwnRows& own) {
  check_metric(cloud, fit.metric, queries, fit.neighbours);
  require(fit.curved >= 0 && fit.curved <= fit.linear && fit.linear <= cloud.dimensions(),
          "the polynomial does not match the cloud");
  require(own.row.empty() || (own.row.size() == queries.rows && own.weight.size() == queries.rows &&
                              own.values.rows == queries.rows && own.values.cols == cloud.values()),
          "there must be one own row per query");
  Basis basis(fit.linear, 2, fit.curved);
  require(length(fit.ridge) == basis.terms() - 1, "there must be one ridge per term");
  return basis;
}

class Fitter {
 public:
  // Fits one query. The answer is the constant term, as the polynomial is centred on the query.
  void solve(const Cloud& cloud, const LocalRegression& fit, const Basis& basis, Matrix queries,
             const OwnRows& own, Index query) {
    const Index terms = basis.terms(), outputs = cloud.values();
    order_ = terms + outputs;
    window.find(cloud, queries[query], fit.neighbours + !own.row.empty(), fit.metric);
    own_ = -1;
    for (Index i = 0; !own.row.empty() && i < window.size(); ++i) {
      if (window.squared_distance()[i] == 0 && window.given(cloud, i) == own.row[query]) own_ = i;
    }
    if (own_ >= 0) {
      double& weight = window.own_weight()[own_];
      const double gone = own.weight[query], rest = weight - gone > 1e-5 * weight ? weight - gone : 0;
      for (Index k = 0; rest > 0 && k < outputs; ++k) {
        window.value(k)[own_] += (window.value(k)[own_] - own.values[query][k]) * gone / rest;
      }
      weight = rest;
    }
    window.weigh(fit.metric);

    values_.resize(outputs);
    for (Index k = 0; k < outputs; ++k) values_[k] = window.value(k);
    design_.gram(basis, terms, window.rows, window.weight(), gram_, values_);
    // The floor keeps the factorisation sound when a spike makes one row dwarf the others.
    const double floor = 1e-11 * gram_[0] + 1e-30;
    gram_[0] += 1e-30;
    for (Index a = 1; a < terms; ++a) gram_[a * order_ + a] += fit.ridge[a - 1] + floor;
    first_column_.assign(terms, 0.0);
    if (cholesky(gram_.data(), terms, order_)) {
      first_column_[0] = 1;
      cholesky_solve(gram_.data(), terms, order_, first_column_.data());
    }
    fitted.assign(outputs, 0.0);
    for (Index k = 0; k < outputs; ++k) {
      for (Index a = 0; a < terms; ++a) fitted[k] += first_column_[a] * moment(k, a);
    }
    work_.resize(2, window.size());
    design_.evaluate(basis, first_column_, window.rows, nullptr, work_[0]);
  }

  double noise() {
    Pack total{};
    for (Index i = 0; i < window.size(); i += kWidth) {
      const Pack weight = load(work_[0] + i) * load(window.weight() + i);
      total += weight * weight / max(load(window.own_weight() + i), splat(1.0));
    }
    return sum(total);
  }

  double nearest() const {
    double least = 1e30;
    for (Index i = 0; i < window.size(); ++i) {
      if (i != own_) least = std::min(least, window.squared_distance()[i]);
    }
    return least;
  }

  // `pull` is the loss' derivative by each fitted value.
  void propagate(const LocalRegression& fit, const Basis& basis, const Vector& pull,
                 Gradient& gradient) {
    const Index terms = basis.terms();
    if (first_column_[0] == 0) return;
    coefficients_.assign(terms, 0.0);
    for (Index k = 0; k < length(pull); ++k) {
      for (Index a = 0; a < terms; ++a) coefficients_[a] += pull[k] * moment(k, a);
    }
    cholesky_solve(gram_.data(), terms, order_, coefficients_.data());
    for (Index a = 1; a < terms; ++a) gradient.other[a - 1] -= first_column_[a] * coefficients_[a];
    double* const by_weight = work_[1];
    design_.evaluate(basis, coefficients_, window.rows, nullptr, by_weight);
    for (Index i = 0; i < window.size(); i += kWidth) {
      Pack residual = -load(by_weight + i);
      for (Index k = 0; k < length(pull); ++k) residual += pull[k] * load(values_[k] + i);
      store(by_weight + i, residual * load(work_[0] + i));
    }
    window.propagate(by_weight, fit.metric, gradient);
  }

  Neighbourhood window;
  Vector fitted, pull;

 private:
  double moment(Index output, Index term) const {
    return gram_[(length(first_column_) + output) * order_ + term];
  }

  Design design_;
  Columns work_;
  Vector gram_, first_column_, coefficients_;
  std::vector<const double*> values_;
  Index order_ = 0, own_ = -1;
};

}  // namespace

void predict_location(const Cloud& cloud, const LocalRegression& fit, Matrix queries,
                      const OwnRows& own, int threads, double* out) {
  const Basis basis = checked_basis(cloud, fit, queries, own);
  const Index outputs = cloud.values();
  threads = threads_worth(1e4 * queries.rows, threads);
  const auto order = cloud.local_order(queries, threads);
  PerWorker<Fitter> fitters(threads);
  const Index block = std::clamp<Index>(queries.rows / 64, 4, 64);
  parallel_blocks(queries.rows, block, threads, [&](Index first, Index last, int worker) {
    Fitter& fitter = fitters[worker];
    for (Index i = first; i < last; ++i) {
      fitter.solve(cloud, fit, basis, queries, own, order[i]);
      double* const answers = out + order[i] * (outputs + 2);
      std::copy_n(fitter.fitted.data(), outputs, answers);
      answers[outputs] = fitter.noise();
      answers[outputs + 1] = fitter.nearest();
    }
  });
}

Gradient location_gradient(const Cloud& cloud, const LocalRegression& fit, Matrix queries,
                           const OwnRows& own, Span<double> importance, double softness,
                           int threads) {
  const Basis basis = checked_basis(cloud, fit, queries, own);
  require(own.row.size() == queries.rows && importance.size() == queries.rows,
          "each query needs its own row and an importance");
  PerWorker<Fitter> fitters(threads);
  const auto add = [&](Index query, int worker, Gradient& gradient) {
    Fitter& fitter = fitters[worker];
    fitter.solve(cloud, fit, basis, queries, own, query);
    Vector& pull = fitter.pull = fitter.fitted;
    double square = softness * softness;
    for (Index k = 0; k < length(pull); ++k) {
      pull[k] -= own.values[query][k];
      square += pull[k] * pull[k];
    }
    gradient.loss += importance[query] * std::sqrt(square);
    for (double& part : pull) part *= importance[query] / std::sqrt(square);
    fitter.propagate(fit, basis, pull, gradient);
  };
  return sum_gradients(queries.rows, fit.metric, cloud.dimensions(), basis.terms() - 1, threads, add);
}

}  // namespace condist
