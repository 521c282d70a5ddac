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
           const double* truth, const double* direction, double importance, Gradient& gradient) {
    moved_.find(donors, shape, queries, query);
    Neighbourhood& window = moved_.window;
    const Index size = window.size(), q = donors.responses();

    // Each row's projection less the truth's, and its slope in each coordinate.
    work_.resize(kSlopes + q, size);
    double* const miss = work_[kMiss];
    std::fill_n(miss, size, 0.0);
    for (Index j = 0; j < q; ++j) {
      const double* const z = moved_.column(j, MovedDonors::kMoved);
      double* const slope = work_[kSlopes + j];
      if (donors.transform(j).axis.period > 0) {
        const double length = std::hypot(direction[0], direction[1]);
        const double phase = std::atan2(direction[1], direction[0]);
        const double target = length * std::cos(truth[j] - phase);
        for (Index i = 0; i < size; ++i) {
          miss[i] += length * std::cos(z[i] - phase) - target;
          slope[i] = -length * std::sin(z[i] - phase);
        }
        direction += 2;
      } else {
        for (Index i = 0; i < size; ++i) miss[i] += (slope[i] = *direction) * (z[i] - truth[j]);
        ++direction;
      }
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

    for (Index j = 0; j < q; ++j) {
      double* const by_z = work_[kSlopes + j];
      for (Index i = 0; i < size; ++i) by_z[i] *= work_[kByValue][i];
      double* by_adjustment = &gradient.other[kAdjusted * j];
      for (const auto by :
           {MovedDonors::kByShift, MovedDonors::kByStretch, MovedDonors::kByScaling}) {
        *by_adjustment++ += dot(by_z, moved_.column(j, by), size);
      }
    }
    double* const by_weight = work_[kByWeight];
    for (Index i = 0; i < size; ++i) {
      by_weight[i] = (by_weight[i] - (to_truth - between)) * importance * inverse;
    }
    window.propagate(by_weight, shape.metric, gradient);
  }

 private:
  enum Work { kMiss, kByWeight, kByValue, kSlopes };
  MovedDonors moved_;
  Columns work_;
  Sorter sorter_;
};

}  // namespace

ShapeGradient shape_gradient(const Donors& donors, const Shape& shape, const Positions& queries,
                             Matrix truth, Matrix directions, Span<double> importance,
                             int threads) {
  donors.check(shape, queries);
  const Index q = donors.responses(), m = queries.points.rows;
  Index embedded = q;
  for (Index j = 0; j < q; ++j) embedded += donors.transform(j).axis.period > 0;
  require(truth.rows == m && truth.cols == q && directions.rows == m &&
              directions.cols == embedded && importance.size() == m,
          "each query needs its truth, direction and importance");
  PerWorker<Scorer> scorers(threads);
  const auto add = [&](Index i, int worker, Gradient& gradient) {
    scorers[worker].add(donors, shape, queries, i, truth[i], directions[i], importance[i],
                        gradient);
  };
  const Index d = donors.index().dimensions();
  ShapeGradient found{sum_gradients(m, shape.metric, d, kAdjusted * q, threads, add), {}};
  for (Index j = 0; j < q; ++j) {
    const double* const by = &found.other[kAdjusted * j];
    found.adjustments.push_back({by[0], by[1], by[2]});
  }
  return found;
}

}  // namespace condist
