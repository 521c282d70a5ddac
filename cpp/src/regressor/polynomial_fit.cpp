#include "regressor/polynomial_fit.hpp"

#include "base/simd.hpp"
#include "linalg/cholesky.hpp"

namespace condist {
namespace {

using namespace simd;

class PolynomialFit : public LocalFit {
 public:
  explicit PolynomialFit(const Basis& basis) : basis_(basis) {}

  const double* weights(Neighbourhood& window, const LocalRegression& fit) override {
    const Index terms = basis_.terms();
    window.weigh(fit.metric);
    design_.gram(basis_, terms, window.rows, window.weight(), gram_);
    // The floor keeps the factorisation sound when a spike makes one row dwarf the others.
    const double floor = 1e-11 * gram_[0];
    for (Index a = 1; a < terms; ++a) gram_[a * terms + a] += fit.ridge[a - 1] + floor;
    if (!factor_.compute(gram_.data(), terms, terms)) return nullptr;
    first_column_.assign(terms, 0.0);
    first_column_[0] = 1;
    factor_.solve(first_column_.data());
    work_.resize(kWork, window.size());
    design_.evaluate(basis_, first_column_, window.rows, nullptr, work_[kInfluence]);
    for (Index i = 0; i < window.size(); i += kWidth) {
      store(work_[kWeight] + i, load(work_[kInfluence] + i) * load(window.weight() + i));
    }
    return work_[kWeight];
  }

  void propagate(Neighbourhood& window, const LocalRegression& fit, const double* values,
                 Gradient& gradient) override {
    double* const scratch = work_[kScratch];
    for (Index i = 0; i < window.size(); i += kWidth) {
      store(scratch + i, load(values + i) * load(window.weight() + i));
    }
    design_.project(basis_, window.rows, scratch, coefficients_);
    factor_.solve(coefficients_.data());
    for (Index a = 1; a < basis_.terms(); ++a) {
      gradient.other[a - 1] -= first_column_[a] * coefficients_[a];
    }
    design_.evaluate(basis_, coefficients_, window.rows, nullptr, scratch);
    for (Index i = 0; i < window.size(); i += kWidth) {
      store(scratch + i, (load(values + i) - load(scratch + i)) * load(work_[kInfluence] + i));
    }
    window.propagate(scratch, fit.metric, gradient);
  }

 private:
  enum Work { kInfluence, kWeight, kScratch, kWork };
  const Basis& basis_;
  Design design_;
  Cholesky factor_;
  Columns work_;
  Vector gram_, first_column_, coefficients_;
};

}  // namespace

std::unique_ptr<LocalFit> polynomial_fit(const Basis& basis) {
  return std::make_unique<PolynomialFit>(basis);
}

}  // namespace condist
