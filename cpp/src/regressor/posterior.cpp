#include "condist/posterior.hpp"

#include <algorithm>

#include "linalg/eigen_solver.hpp"

namespace condist {

Posterior::Posterior(Matrix products, Span<double> means, double total, Span<double> variances)
    : terms_(products.rows) {
  require(products.cols == terms_ && means.size() == terms_ && variances.size() == terms_,
          "each term needs its products, a mean and a variance");
  for (Index term = 0; term < terms_; ++term) {
    if (variances[term] > 0) live_.push_back(term), variances_.push_back(variances[term]);
  }
  const Index order = length(live_);
  factor_.resize(order * order);
  std::fill(factor_.begin(), factor_.end(), 0.0);
  for (Index a = 0; a < order; ++a) {
    const double* const line = products[live_[a]];
    const double scaled_mean = total * means[live_[a]];
    for (Index b = a; b < order; ++b) {
      factor_[a * order + b] = line[live_[b]] - scaled_mean * means[live_[b]];
    }
    factor_[a * order + a] += 1 / variances_[a];
  }
  factorise(factor_.data(), order);
}

void Posterior::solve(Matrix moments, double* out) const {
  require(moments.rows == terms_, "there must be one row of moments per term");
  const Index order = length(live_), width = moments.cols;
  Vector columns(order * width);
  for (Index a = 0; a < order; ++a) {
    for (Index k = 0; k < width; ++k) columns[k * order + a] = moments[live_[a]][k];
  }
  solve_factorised(factor_.data(), order, columns.data(), width);
  std::fill_n(out, terms_ * width, 0.0);
  for (Index a = 0; a < order; ++a) {
    for (Index k = 0; k < width; ++k) out[live_[a] * width + k] = columns[k * order + a];
  }
}

Vector Posterior::freedom(int threads) const {
  const Vector diagonal = inverse_diagonal(factor_.data(), length(live_), threads);
  Vector found(terms_);
  for (Index a = 0; a < length(live_); ++a) found[live_[a]] = 1 - diagonal[a] / variances_[a];
  return found;
}

void Posterior::covariance(int threads, double* out) const {
  const Index order = length(live_);
  const Vector found = inverse(factor_.data(), order, threads);
  std::fill_n(out, terms_ * terms_, 0.0);
  for (Index a = 0; a < order; ++a) {
    for (Index b = 0; b < order; ++b) out[live_[a] * terms_ + live_[b]] = found[a * order + b];
  }
}

}  // namespace condist
