#include "linalg/cholesky.hpp"

#include <algorithm>

#include "base/simd.hpp"

namespace condist {

using namespace simd;

bool Cholesky::compute(const double* matrix, Index order, Index stride) {
  constexpr int panel = 4;
  if (factor_.size() != order) factor_.resize(order + panel, order);
  inverse_diagonal_.resize(order);
  double* const base = factor_[0];
  const Index step = factor_.stride();
  for (Index first = 0; first < order; first += panel) {
    const Index top = first / kWidth * kWidth, last = std::min(first + panel, order);
    for (Index j = first; j < first + panel; ++j) {
      double* const column = base + j * step;
      for (Index i = top; i < order; ++i)
        column[i] = j < order && i >= j ? matrix[i * stride + j] : 0.0;
    }
    for (Index i = top; i < order; i += 2 * kWidth) {
      Pack sums[panel][2] = {};
      for (Index k = 0; k < first; ++k) {
        const double* const done = base + k * step;
        unroll<panel>([&](auto j) {
          unroll<2>([&](auto h) { sums[j][h] += done[first + j] * load(done + i + h * kWidth); });
        });
      }
      unroll<panel>([&](auto j) {
        unroll<2>([&](auto h) {
          double* const at = base + (first + j) * step + i + h * kWidth;
          store(at, load(at) - sums[j][h]);
        });
      });
    }
    for (Index j = first; j < last; ++j) {
      double* const column = base + j * step;
      if (!(column[j] > 0)) return false;
      const double inverse = inverse_diagonal_[j] = 1 / std::sqrt(column[j]);
      double below[panel] = {};
      for (Index k = j + 1; k < last; ++k) below[k - first] = column[k] * inverse;
      for (Index i = top; i < order; i += kWidth) {
        const Pack value =
            lanes_from(i) > static_cast<double>(j) ? load(column + i) * inverse : Pack{};
        store(column + i, value);
        for (Index k = j + 1; k < last; ++k) {
          store(base + k * step + i, load(base + k * step + i) - below[k - first] * value);
        }
      }
    }
  }
  return true;
}

void Cholesky::solve(double* vector) {
  const Index order = factor_.size();
  work_.resize(1, order);
  double* const v = work_[0];
  std::copy_n(vector, order, v);
  for (Index j = 0; j < order; ++j) {
    const double value = vector[j] = v[j] * inverse_diagonal_[j];
    for (Index i = j / kWidth * kWidth; i < order; i += kWidth) {
      store(v + i, load(v + i) - value * load(factor_[j] + i));
    }
  }
  // Whole packs of finished unknowns are summed as vectors, and the unfinished pack one by one.
  for (Index j = order - 1; j >= 0; --j) {
    const double* const column = factor_[j];
    const Index whole = (j / kWidth + 1) * kWidth;
    Pack total{};
    for (Index i = whole; i < order; i += kWidth) total += load(column + i) * load(v + i);
    double value = vector[j] - sum(total);
    for (Index i = std::min(whole, order) - 1; i > j; --i) value -= column[i] * v[i];
    vector[j] = v[j] = value * inverse_diagonal_[j];
  }
}

}  // namespace condist
