#include "condist/shape_gradient.hpp"

#include "base/simd.hpp"
#include "base/sort.hpp"
#include "condist/parallel.hpp"
#include "regressor/moved_donors.hpp"

namespace condist {
namespace {

using namespace simd;

// Shift, stretch and scaling, in the order of their derivatives' columns.
constexpr Index kAdjusted = 3;

class Scorer {
 public:
  void add(const Donors& donors, const Shape& shape, const Positions& queries, Index query,
           double truth, const double* direction, double importance, Gradient& gradient) {
    moved_.find(donors, shape, queries, query);
    Neighbourhood& window = moved_.window;
    const Index size = window.size();

    // Each row's projection less the truth's, and its slope.
    work_.resize(kWork, size);
    double *const miss = work_[kMiss], *const slope = work_[kSlope];
    const double* const z = moved_.column(0, MovedDonors::kMoved);
    if (direction) {
      const double length = std::hypot(direction[0], direction[1]);
      const double phase = std::atan2(direction[1], direction[0]);
      const double target = length * std::cos(truth - phase);
      for (Index i = 0; i < size; ++i) {
        miss[i] = length * std::cos(z[i] - phase) - target;
        slope[i] = -length * std::sin(z[i] - phase);
      }
    } else {
      for (Index i = 0; i < size; ++i) miss[i] = z[i] - truth, slope[i] = 1;
    }

    const double* const weight = window.weight();
    double total = 0, first_moment = 0;
    for (Index i = 0; i < size; ++i) total += weight[i], first_moment += weight[i] * miss[i];
    const double inverse = 1 / total;
    double below = 0, moment_below = 0, to_truth = 0, between = 0;
    for (const auto& [value, i] : sorter_.sort(size, [&](Index i) { return miss[i]; })) {
      const double p = weight[i] * inverse;
      const double to_others = value * (2 * below - 1) + first_moment * inverse - 2 * moment_below;
      to_truth += p * std::abs(value);
      between += p * to_others;
      work_[kByWeight][i] = std::abs(value) - to_others;
      work_[kByValue][i] = importance * p * ((value > 0 ? 2.0 : 0.0) - 2 * below - p);
      below += p;
      moment_below += p * value;
    }
    gradient.loss += importance * (to_truth - between / 2);

    for (Index i = 0; i < size; ++i) slope[i] *= work_[kByValue][i];
    double* by_adjustment = gradient.other.data();
    for (const auto by :
         {MovedDonors::kByShift, MovedDonors::kByStretch, MovedDonors::kByScaling}) {
      *by_adjustment++ += dot(slope, moved_.column(0, by), size);
    }
    double* const by_weight = work_[kByWeight];
    for (Index i = 0; i < size; ++i) {
      by_weight[i] = (by_weight[i] - (to_truth - between)) * importance * inverse;
    }
    window.propagate(by_weight, shape.metric, gradient);
  }

 private:
  enum Work { kMiss, kByWeight, kByValue, kSlope, kWork };
  MovedDonors moved_;
  Columns work_;
  Sorter sorter_;
};

}  // namespace

ShapeGradient shape_gradient(const Donors& donors, const Shape& shape, const Positions& queries,
                             Span<double> truth, Matrix directions, Span<double> importance,
                             int threads) {
  donors.check(shape, queries);
  const Index m = queries.points.rows;
  const bool is_angle = donors.transform(0).axis.period > 0;
  require(donors.responses() == 1 && truth.size() == m && importance.size() == m &&
              (!is_angle || (directions.rows == m && directions.cols == 2)),
          "each query needs one truth, an importance and, for an angle, a direction");
  PerWorker<Scorer> scorers(threads);
  const auto add = [&](Index i, int worker, Gradient& gradient) {
    scorers[worker].add(donors, shape, queries, i, truth[i], is_angle ? directions[i] : nullptr,
                        importance[i], gradient);
  };
  const Gradient total =
      sum_gradients(m, shape.metric, donors.index().dimensions(), kAdjusted, threads, add);
  return {total, {total.other[0], total.other[1], total.other[2]}};
}

}  // namespace condist
