#include "neighbours/neighbourhood.hpp"

#include <algorithm>

#include "base/simd.hpp"
#include "condist/parallel.hpp"
#include "linalg/gram.hpp"

namespace condist {
namespace {

using namespace simd;

// The window ends just past its farthest row, so rows that are all equally far keep some weight.
constexpr double kOvershoot = 1.002;
constexpr double kSpikeWidth = 1e-4;

}  // namespace

void Neighbourhood::find(const NeighbourIndex& index, const double* query, Index wanted,
                         const Metric& metric, Index block) {
  index.find(query, wanted, search_, block);
  const Index d = dimensions_ = index.dimensions(), size = search_.count;
  const Index width = d + 1 + index.values();
  rows.resize(width, size);
  double* const first = rows[0];
  const Index stride = rows.stride();
  origin_.assign(width + kWidth, 0.0);
  for (Index j = 0; j < d; ++j) origin_[j] = static_cast<float>(query[j]);
  for (Index i = 0; i < size; ++i) prefetch(index.row(search_.position(i)) + width / 2);
  for (Index i = 0; i < size; i += kWidth) {
    const float* from[kWidth];
    unroll<kWidth>(
        [&](auto k) { from[k] = index.row(search_.position(std::min(i + k, size - 1))); });
    for (Index j = 0; j < width; j += kWidth) {
      Pack square[kWidth];
      const Pack origin = load(&origin_[j]);
      unroll<kWidth>([&](auto k) { square[k] = widen(from[k] + j) - origin; });
      transpose(square);
      unroll<kWidth>([&](auto k) {
        if (j + k < width) store(first + (j + k) * stride + i, square[k]);
      });
    }
  }
  rows.clear_padding();
  if (block >= 0) take_out(index);

  work_.resize(kWork, size);
  scaled.resize(d, size);
  const bool diagonal = length(metric.matrix) == d;
  const double* const matrix = metric.matrix.data();
  for (Index i = 0; i < size; i += 4 * kWidth) {
    Pack total[4] = {};
    for (Index a = 0; a < d; ++a) {
      Pack part[4] = {};
      for (Index b = diagonal ? a : 0; b < (diagonal ? a + 1 : d); ++b) {
        const double factor = matrix[diagonal ? a : a * d + b];
        unroll<4>([&](auto k) { part[k] += factor * load(first + b * stride + i + k * kWidth); });
      }
      unroll<4>([&](auto k) {
        total[k] += part[k] * part[k];
        store(scaled[a] + i + k * kWidth, part[k]);
      });
      if (a + 1 != d - metric.derived) continue;
      unroll<4>([&](auto k) {
        const Index at = i + k * kWidth;
        store(work_[kSpikeDistance] + at, total[k]);
        for (Index b = a + 1; b < d; ++b)
          store(rows[b] + at, total[k] > 0.0 ? load(rows[b] + at) : Pack{});
      });
    }
    unroll<4>([&](auto k) { store(work_[kDistance] + i + k * kWidth, total[k]); });
  }
  const double* const distance = work_[kDistance];
  Pack most{};
  for (Index i = 0; i < size; i += kWidth) most = max(most, load(distance + i));
  const double reach = greatest(most);
  farthest_ = 0;
  for (unsigned found = 0; !found && farthest_ < size;) {
    found = at_most(splat(reach), load(distance + farthest_));
    farthest_ += found ? lowest_bit(found) : kWidth;
  }
  inverse_reach_ = 1 / (kOvershoot * reach + 1e-30);
}

void Neighbourhood::take_out(const NeighbourIndex& index) {
  const Exclusions& exclusions = *index.exclusions();
  leaving_.resize(1 + exclusions.values());
  for (Index i = 0; i < size(); ++i) {
    if (!index.touched(search_.position(i), search_.out)) continue;
    exclusions.leaving(given(index, i), search_.out, leaving_.data());
    double& weight = own_weight()[i];
    const double gone = leaving_[0], rest = weight - gone;
    const bool stays = rest > kLeastRemainingShare * weight;
    for (Index k = 0; k < exclusions.values(); ++k) {
      double& mean = value(k)[i];
      mean = stays ? mean + (mean * gone - leaving_[1 + k]) / rest : 0.0;
    }
    // A trace of weight keeps a window of such rows from having none.
    weight = stays ? rest : 1e-20 * weight;
  }
}

void Neighbourhood::weigh(const Metric& metric) {
  for (Index i = 0; i < size(); i += kWidth) {
    const Pack t = load(work_[kDistance] + i) * inverse_reach_;
    const Pack fading = load(own_weight() + i) * exp(-metric.decay * t);
    store(work_[kFading] + i, fading);
    const Pack near = load(work_[kSpikeDistance] + i) * inverse_reach_;
    store(work_[kWeight] + i, fading * (1.0 - t) * (1.0 + metric.spike / (near + kSpikeWidth)));
  }
}

void Neighbourhood::propagate(double* by_weight, const Metric& metric, Gradient& gradient) {
  // `by_weight` becomes the derivative by each squared distance, and `by_own` that by its part
  // from the coordinates that are not derived.
  double* const by_own = work_[kBySpikeDistance];
  Pack by_decay{}, by_spike{}, by_reach{};
  for (Index i = 0; i < size(); i += kWidth) {
    const Pack t = load(work_[kDistance] + i) * inverse_reach_;
    const Pack near = load(work_[kSpikeDistance] + i) * inverse_reach_;
    const Pack pull = load(by_weight + i) * load(work_[kFading] + i);
    const Pack peak = 1.0 / (near + kSpikeWidth), lift = 1.0 + metric.spike * peak, taper = 1.0 - t;
    by_decay -= pull * taper * lift * t;
    by_spike += pull * taper * peak;
    const Pack by_t = -pull * lift * (metric.decay * taper + 1.0);
    const Pack by_near = -pull * taper * metric.spike * peak * peak;
    by_reach -= by_t * t + by_near * near;
    store(by_weight + i, by_t * inverse_reach_);
    store(by_own + i, (by_t + by_near) * inverse_reach_);
  }
  gradient.decay += sum(by_decay);
  gradient.spike += sum(by_spike);
  for (double* const by : {by_weight, by_own}) {
    by[farthest_] += sum(by_reach) * inverse_reach_ * kOvershoot;
  }

  const Index d = dimensions_;
  if (length(metric.matrix) > d) {
    columns_.resize(d);
    for (Index a = 0; a < d; ++a) columns_[a] = rows[a];
    return add_gram(columns_, by_own, size(), gradient.form.data(), d);
  }
  for (Index a = 0; a < d; ++a) {
    const double* const by = a < d - metric.derived ? by_own : by_weight;
    Pack total{};
    for (Index i = 0; i < size(); i += kWidth) {
      total += load(by + i) * load(rows[a] + i) * load(rows[a] + i);
    }
    gradient.form[a] += sum(total);
  }
}

Gradient sum_gradients(Index queries, const Metric& metric, Index dimensions, Index others,
                       int threads, const std::function<void(Index, int, Gradient&)>& add) {
  constexpr Index block = 4;
  Gradient total{0, 0, 0, Vector(metric.matrix.size()), Vector(others)};
  std::vector<Gradient> parts((queries + block - 1) / block);
  parallel_blocks(queries, block, threads_worth(5e3 * queries, threads),
                  [&](Index first, Index last, int worker) {
                    Gradient part = total;
                    for (Index query = first; query < last; ++query) add(query, worker, part);
                    parts[first / block] = std::move(part);
                  });
  for (const Gradient& part : parts) {
    total.loss += part.loss;
    total.decay += part.decay;
    total.spike += part.spike;
    for (Index k = 0; k < length(part.form); ++k) total.form[k] += part.form[k];
    for (Index k = 0; k < others; ++k) total.other[k] += part.other[k];
  }
  for (Index a = 0; length(total.form) > dimensions && a < dimensions; ++a) {
    for (Index b = 0; b < a; ++b) total.form[b * dimensions + a] = total.form[a * dimensions + b];
  }
  return total;
}

}  // namespace condist
