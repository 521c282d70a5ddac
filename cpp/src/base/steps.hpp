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

/// Replaces the padded `weight` by its running sums from `start`. If `monotone`, by their running
/// maximum and 0, taken after each run of tied values is summed.
void running_sums(const double* values, double* weight, Index size, bool monotone, double start);

/// Among at most 32 rows, the first position at which those sums are complete and reach `target`,
/// or at least `size`.
Index first_crossing(const double* values, const double* weight, Index size, double start,
                     double target);

class Steps {
 public:
  /// Overwrites the weights with their `running_sums`.
  Steps(const double* values, double* weight, Index size, bool monotone);

  /// The step function up to and including position i; for a monotone one, within [0, 1].
  double through(Index i) const {
    if (i < 0) return 0;
    return monotone_ ? capped(sums_[i], size_) : sums_[i];
  }
  double at(double point) const {
    return through(first_not(values_, size_, [=](double v) { return v <= point; }) - 1);
  }
  /// The first value at which a monotone function reaches `level` and is positive.
  double quantile(double level) const {
    const double target = Steps::target(level, size_);
    return values_[first_not(sums_, size_ - 1, [=](double sum) { return sum < target; })];
  }

  /// How far a sum of `size` weights may fall short of a level that it should reach.
  static double tolerance(Index size) { return 1e-12 + 5e-17 * static_cast<double>(size); }
  static double target(double level, Index size) {
    return std::max(level - tolerance(size), tolerance(size));
  }
  static double capped(double sum, Index size) { return sum >= 1 - tolerance(size) ? 1.0 : sum; }

 private:
  const double* values_;
  const double* sums_;
  Index size_;
  bool monotone_;
};

}  // namespace condist
