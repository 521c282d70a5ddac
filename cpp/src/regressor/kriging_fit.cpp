// Generalised least squares on a few neighbours: the weights solve C w = c + m, where C and c hold
// the covariances among the rows and with the query, and the constant m makes them sum to 1.
#include "regressor/kriging_fit.hpp"

#include <algorithm>

#include "base/simd.hpp"
#include "linalg/cholesky.hpp"

namespace condist {
namespace {

using namespace simd;

class KrigingFit : public LocalFit {
 public:
  const double* weights(Neighbourhood& window, const LocalRegression& fit) override {
    const Index size = window.size(), d = window.scaled.width();
    smoothness_ = 1 / (1 + fit.metric.decay);
    for (Columns* square : {&covariance_, &distance_, &fading_}) {
      if (square->size() != size) square->resize(size + 1, size);
    }
    slopes_.resize(fit.linear);
    // Only the lower triangle is filled; the last row is the query's.
    for (Index i = 0; i <= size; ++i) {
      const bool query = i == size;
      for (Index a = 0; a < fit.linear; ++a) slopes_[a] = window.rows[a][i] / fit.ridge[a];
      for (Index j = 0; j < std::min(i + 1, size); j += 2 * kWidth) {
        Pack square[2] = {}, linear[2] = {};
        for (Index a = 0; a < d; ++a) {
          unroll<2>([&](auto k) {
            const Pack gap = load(window.scaled[a] + j + k * kWidth) - window.scaled[a][i];
            square[k] += gap * gap;
          });
        }
        for (Index a = 0; a < fit.linear && !query; ++a) {
          unroll<2>(
              [&](auto k) { linear[k] += slopes_[a] * load(window.rows[a] + j + k * kWidth); });
        }
        unroll<2>([&](auto k) {
          const Pack r = sqrt(square[k]), fading = exp(-r);
          store(covariance_[i] + j + k * kWidth, (1.0 + smoothness_ * r) * fading + linear[k]);
          store(distance_[i] + j + k * kWidth, r);
          store(fading_[i] + j + k * kWidth, fading);
        });
      }
      if (!query) covariance_[i][i] += 1e-10 + fit.metric.spike * noise(window, i);
    }
    if (!factor_.compute(covariance_[0], size, covariance_.stride())) return nullptr;

    work_.resize(kWork, size);
    std::fill_n(work_[kOfOnes], size, 1.0);
    factor_.solve(work_[kOfOnes]);
    std::copy_n(covariance_[size], size, work_[kWeight]);
    solve_with_sum(work_[kWeight], 1.0);
    return work_[kWeight];
  }

  void propagate(Neighbourhood& window, const LocalRegression& fit, const double* values,
                 Gradient& gradient) override {
    const Index size = window.size(), d = window.scaled.width();
    const double* const weight = work_[kWeight];
    double* const dual = work_[kDual];
    std::copy_n(values, size, dual);
    solve_with_sum(dual, 0.0);
    for (Index i = 0; i < size; ++i) gradient.spike -= weight[i] * dual[i] * noise(window, i);
    for (Index a = 0; a < fit.linear; ++a) {
      gradient.other[a] += dot(weight, window.rows[a], size) * dot(dual, window.rows[a], size) /
                           (fit.ridge[a] * fit.ridge[a]);
    }

    // With p the derivative by each pair's squared distance, the form's is the sum over pairs of
    // p (x_i - x_j)(x_i - x_j)', which is X'(diag(p 1) - p - p')X for a triangular p.
    double* const totals = work_[kTotals];
    std::fill_n(totals, size, 0.0);
    pulls_.resize(d, size);
    Pack by_smoothness{};
    for (Index i = 0; i <= size; ++i) {
      const double own_weight = i < size ? weight[i] : -1.0, own_dual = i < size ? dual[i] : 0.0;
      double* const pair = distance_[i];
      Pack total{};
      for (Index j = 0; j < i; j += kWidth) {
        const Pack r = load(pair + j);
        Pack pull = -(own_weight * load(dual + j) + own_dual * load(weight + j));
        pull = lanes_from(j) < static_cast<double>(i) ? pull * load(fading_[i] + j) : Pack{};
        by_smoothness += pull * r;
        pull = r > 1e-9 ? pull * (smoothness_ - 1 - smoothness_ * r) / (2.0 * r) : Pack{};
        store(pair + j, pull);
        store(totals + j, load(totals + j) + pull);
        total += pull;
      }
      if (i == size) break;
      totals[i] += sum(total);
      for (Index a = 0; a < d; ++a) {
        Pack along{};
        for (Index j = 0; j < i; j += kWidth) along += load(pair + j) * load(window.rows[a] + j);
        pulls_[a][i] = sum(along);
      }
    }
    gradient.decay -= sum(by_smoothness) * smoothness_ * smoothness_;
    for (Index a = 0; a < d; ++a) {
      for (Index i = 0; i < size; ++i)
        pulls_[a][i] = 0.5 * totals[i] * window.rows[a][i] - pulls_[a][i];
    }
    const bool diagonal = length(fit.metric.matrix) == d;
    for (Index a = 0; a < d; ++a) {
      for (Index b = diagonal ? a : 0; b <= a; ++b) {
        gradient.form[diagonal ? a : a * d + b] +=
            dot(pulls_[a], window.rows[b], size) + dot(pulls_[b], window.rows[a], size);
      }
    }
  }

 private:
  // A row with no weight left gets so much noise that it drops out.
  static double noise(Neighbourhood& window, Index i) {
    return 1 / (window.own_weight()[i] + 1e-30);
  }

  // Replaces v by C^-1 (v + m), for the m that gives the result this sum.
  void solve_with_sum(double* v, double wanted) {
    factor_.solve(v);
    const double* const of_ones = work_[kOfOnes];
    double total = 0, unit = 0;
    for (Index i = 0; i < work_.size(); ++i) total += v[i], unit += of_ones[i];
    for (Index i = 0; i < work_.size(); ++i) v[i] += (wanted - total) / unit * of_ones[i];
  }

  enum Work { kOfOnes, kWeight, kDual, kTotals, kWork };
  Columns covariance_, distance_, fading_, work_, pulls_;
  Cholesky factor_;
  Vector slopes_;
  double smoothness_ = 0;
};

}  // namespace

std::unique_ptr<LocalFit> kriging_fit() { return std::make_unique<KrigingFit>(); }

}  // namespace condist
