// The step function of weights, which may be negative, on sorted values.
#pragma once

#include <algorithm>

#include "condist/array.hpp"

namespace condist {

/// The first position in an ascending run at which `before` is false, without branches.
template <class Before>
Index first_not(const double* values, Index size, Before before) {
  if (size == 0) return 0;
  const double* base = values;
  for (Index half; (half = size / 2) > 0; size -= half) base += before(base[half - 1]) ? half : 0;
  return base - values + before(*base);
}

class Steps {
 public:
  /// Replaces the padded `weight` by its running sums. If `monotone`, by their running maximum,
  /// taken after each run of tied values is summed.
  Steps(const double* values, double* weight, Index size, bool monotone);

  /// The step function up to and including position i; for a monotone one, within [0, 1].
  double through(Index i) const {
    if (i < 0) return 0;
    return !monotone_ ? sums_[i] : sums_[i] >= 1 - tolerance_ ? 1.0 : sums_[i];
  }
  double at(double point) const {
    return through(first_not(values_, size_, [=](double v) { return v <= point; }) - 1);
  }
  /// The first value at which a monotone function reaches `level` and is positive.
  double quantile(double level) const {
    const double target = std::max(level - tolerance_, tolerance_);
    return values_[first_not(sums_, size_ - 1, [=](double sum) { return sum < target; })];
  }

  /// How far a sum of `size` weights may fall short of a level that it should reach.
  static double tolerance(Index size) { return 1e-12 + 5e-17 * static_cast<double>(size); }

 private:
  const double* values_;
  const double* sums_;
  Index size_;
  double tolerance_;
  bool monotone_;
};

}  // namespace condist
