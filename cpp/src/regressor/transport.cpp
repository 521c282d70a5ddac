#include "regressor/transport.hpp"

#include "base/kernel_math.hpp"
#include "base/sort.hpp"
#include "condist/parallel.hpp"

namespace condist {

using namespace simd;

void check_shape(const NeighbourIndex& index, const LocalShape& shape, Matrix queries,
                 Matrix places) {
  check_metric(index, shape.metric, queries, shape.neighbours);
  const Index q = length(shape.transports);
  require(q > 0 && index.values() == kShapeValues * q, "the index does not match the responses");
  require(places.rows == queries.rows && places.cols == 2 * q, "each query needs its place");
}

void move_responses(Neighbourhood& window, const LocalShape& shape, const double* place,
                    Columns& out) {
  // A ratio of scales beyond e^3 says more about the scale model's noise than about the law.
  const Pack most = splat(3.0);
  out.resize(kMovedColumns * length(shape.transports), window.size());
  for (Index j = 0; j < length(shape.transports); ++j) {
    const Transport& transport = shape.transports[j];
    const double period = transport.axis.period;
    const double from = transport.axis.floor(), to = transport.axis.ceiling();
    const auto value = [&](ShapeValue column, Index i) {
      return load(window.value(kShapeValues * j + column) + i);
    };
    for (Index i = 0; i < window.size(); i += kWidth) {
      const Pack t = value(kResponse, i);
      const Pack moves =
          load(window.squared_distance() + i) > 0.0 ? 1.0 - value(kIsAtom, i) : Pack{};
      Pack gap = place[2 * j] - value(kCentre, i), residual = t - value(kCentre, i);
      if (period > 0) gap = nearest_image(gap, period), residual = nearest_image(residual, period);
      const Pack log_gap = min(max(place[2 * j + 1] - value(kLogScale, i), -most), most);
      const Pack ratio = exp(transport.stretch + transport.scaling * log_gap);
      Pack z = t + moves * (transport.shift * gap + (ratio - 1.0) * residual), sign = moves;
      if (period == 0) {
        const Pack inside = min(z - from, to - z);
        sign = inside < from - to ? Pack{} : inside < 0.0 ? -sign : sign;
        z = z < from ? min(2 * from - z, splat(to)) : z > to ? max(2 * to - z, splat(from)) : z;
      }
      store(out[kMovedColumns * j + kMoved] + i, z);
      store(out[kMovedColumns * j + kByShift] + i, sign * gap);
      store(out[kMovedColumns * j + kByStretch] + i, sign * ratio * residual);
      store(out[kMovedColumns * j + kByScaling] + i, sign * ratio * residual * log_gap);
    }
  }
}

namespace {

class Scorer {
 public:
  void add(const NeighbourIndex& index, const LocalShape& shape, const double* query,
           const double* place, const double* truth, const double* direction, double importance,
           Gradient& gradient) {
    window_.find(index, query, shape.neighbours, shape.metric);
    window_.weigh(shape.metric);
    move_responses(window_, shape, place, moved_);
    const Index size = window_.size(), q = length(shape.transports);

    // Each row's projection less the truth's, and its slope in each coordinate.
    work_.resize(kSlopes + q, size);
    double* const miss = work_[kMiss];
    std::fill_n(miss, size, 0.0);
    for (Index j = 0; j < q; ++j) {
      const double* const z = moved_[kMovedColumns * j + kMoved];
      double* const slope = work_[kSlopes + j];
      if (shape.transports[j].axis.period > 0) {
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

    const double* const weight = window_.weight();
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
      for (const Moved by : {kByShift, kByStretch, kByScaling}) {
        gradient.other[3 * j + by - kByShift] += dot(by_z, moved_[kMovedColumns * j + by], size);
      }
    }
    double* const by_weight = work_[kByWeight];
    for (Index i = 0; i < size; ++i) {
      by_weight[i] = (by_weight[i] - (to_truth - between)) * importance * inverse;
    }
    window_.propagate(by_weight, shape.metric, gradient);
  }

 private:
  enum Work { kMiss, kByWeight, kByValue, kSlopes };
  Neighbourhood window_;
  Columns moved_, work_;
  Sorter sorter_;
};

}  // namespace

Gradient shape_gradient(const NeighbourIndex& index, const LocalShape& shape, Matrix queries,
                        Matrix places, Matrix truth, Matrix directions, Span<double> importance,
                        int threads) {
  check_shape(index, shape, queries, places);
  const Index q = length(shape.transports), m = queries.rows;
  Index embedded = q;
  for (const Transport& transport : shape.transports) embedded += transport.axis.period > 0;
  require(truth.rows == m && truth.cols == q && directions.rows == m &&
              directions.cols == embedded && importance.size() == m,
          "each query needs its truth, direction and importance");
  PerWorker<Scorer> scorers(threads);
  return sum_gradients(m, shape.metric, index.dimensions(), 3 * q, threads,
                       [&](Index i, int worker, Gradient& gradient) {
                         scorers[worker].add(index, shape, queries[i], places[i], truth[i],
                                             directions[i], importance[i], gradient);
                       });
}

}  // namespace condist
