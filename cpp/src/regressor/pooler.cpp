#include "regressor/pooler.hpp"

#include <algorithm>
#include <numeric>

namespace condist {
namespace {

constexpr double kStep = Pooled::kStep, kEdge = Pooled::kEdge;
// Evenly spaced kernels of this many spacings add up to a level density, as their spectrum is 0 at
// the spacing's frequency.
constexpr double kSpacings = 3.242;
// In units of the last score before a tail. A normal tail's kernels are twice as wide.
constexpr double kLeastTailWidth = 0.2;
// Responses in no mass keep this share, so that none of them is impossible.
constexpr double kLeastRest = 1e-9;

double interpolated(const Vector& table, double position) {
  const double last = static_cast<double>(length(table) - 2);
  const auto cell = static_cast<Index>(position > 0 ? std::min(position, last) : 0.0);
  return table[cell] + (position - cell) * (table[cell + 1] - table[cell]);
}

// z^2 - 1 near the centre, and a line far from it, so that a skew never turns the scores back.
double bend(double z) { return (z * z - 1) / std::sqrt(1 + z * z / 16); }

}  // namespace

void Pooler::place(const Pooled& pooled, const Transform& transform, const Query& query) {
  const double scale = query.scale * std::exp(pooled.stretch);
  const double spread = scale * (pooled.errors.back() - pooled.errors.front()) / (2 * kEdge);
  const double widening = std::hypot(spread, query.extra_spread) - spread;
  const double middle = pooled.errors[pooled.errors.size() / 2];
  const double centre = query.centre + query.offset + query.scale * middle;
  const auto body = [&](double z) {
    const double error = interpolated(pooled.errors, (z + kEdge) / kStep) - middle;
    return transform.backward(centre + scale * error + widening * z);
  };
  const double low = body(-kEdge), low_unit = body(1 - kEdge) - low;
  const double high = body(kEdge), high_unit = high - body(kEdge - 1);
  const double skew = std::clamp(query.traits.skew, -0.15, 0.15);
  const Index half = length(values_) / 2;
  for (Index k = -half; k <= half; ++k) {
    const double z = k * kStep + skew * bend(k * kStep), past = (std::abs(z) - kEdge) / kStep;
    const double value = past <= 0 ? body(z)
                         : z < 0   ? low - low_unit * interpolated(pooled.lower_tail, past)
                                   : high + high_unit * interpolated(pooled.upper_tail, past);
    values_[k + half] = std::clamp(value, -1e300, 1e300);
  }
}

void Pooler::add(double centre, double width, double weight) {
  if (!(weight > 0)) return;
  mixture_.centres.push_back(centre);
  mixture_.widths.push_back(width);
  mixture_.weights.push_back(weight);
}

void Pooler::add_within(const Axis& axis, double centre, double width, double weight) {
  const double from = axis.floor(), to = axis.ceiling();
  if (centre < from || centre > to) centre = axis.fold(centre);
  // A whole number's kernel must not reach into a mass beside it.
  if (axis.whole && centre - from < 1) width = std::min(width, std::max(centre - from, 1e-3));
  add(centre, std::min(width, (to - from) / 2), weight);
}

double Pooler::add_masses(const Pooled& pooled, const Traits& traits, const LocalEvidence& local) {
  shares_.resize(pooled.masses.size());
  // Each mass takes its part of what the earlier ones leave. Their trusts differ, so a blend of
  // whole shares would leak the difference into the responses in no mass.
  double own_left = 1, local_left = 1, total = 0;
  for (Index k = 0; k < length(shares_); ++k) {
    const double chance = 1 / (1 + std::exp(-std::clamp(traits.logits[k], -30.0, 30.0)));
    const double trust = local.twin_share + (1 - local.twin_share) * pooled.masses[k].local_share;
    const double lent = local.mixture ? std::min(local.mass_shares[k], local_left) : 0.0;
    const double evidence = local.mixture ? trust : 0.0;
    const double prior = std::max((1 - evidence) * own_left, 1e-12);
    const double blend = (prior * chance + evidence * lent) / (prior + evidence * local_left);
    total += shares_[k] = (1 - total) * blend;
    own_left *= 1 - chance;
    local_left -= lent;
  }
  const double factor = total > 1 - kLeastRest ? (1 - kLeastRest) / total : 1.0;
  for (Index k = 0; k < length(shares_); ++k) {
    const Mass& mass = pooled.masses[k];
    for (Index i = 0; i < length(mass.values); ++i) {
      add(mass.values[i], mass.widths[i], factor * shares_[k] * mass.weights[i]);
    }
  }
  return 1 - factor * total;
}

void Pooler::round_to(const Vector& support) {
  mixture_.check();
  unrounded_.assign(mixture_, 0, Axis{}, Kernel::epanechnikov);
  mixture_.centres.clear();
  mixture_.widths.clear();
  mixture_.weights.clear();
  double before = 0;
  for (Index k = 0; k < length(support); ++k) {
    const double through =
        k + 1 < length(support) ? unrounded_.below(support[k] / 2 + support[k + 1] / 2) : 1.0;
    add(support[k], 0, std::max(through - before, 1e-12));
    before = through;
  }
  mixture_.tail = 0;
  mixture_.spreads[0] = {};
}

Mixture& Pooler::build(const Pooled& pooled, const Transform& transform, const Query& query,
                       const LocalEvidence& local) {
  constexpr auto edge = static_cast<Index>(kEdge / kStep), score = static_cast<Index>(1 / kStep);
  const Index half = edge + length(pooled.upper_tail) - 1;
  const auto is_far = [&](Index k) { return std::abs(k - half) * kStep > Pooled::kFar; };
  if (length(normal_) != 2 * half + 1) {
    // The weights are those of a narrower normal law, which the kernels' variance makes up.
    constexpr double variance = 1 - kSpacings * kSpacings * kStep * kStep / 5;
    values_.resize(2 * half + 1);
    normal_.resize(2 * half + 1);
    for (Index k = 0; k <= 2 * half; ++k) {
      normal_[k] = std::exp(-(k - half) * (k - half) * kStep * kStep / (2 * variance));
    }
    const double total = std::accumulate(normal_.begin(), normal_.end(), 0.0);
    far_share_ = 0;
    for (Index k = 0; k <= 2 * half; ++k) far_share_ += is_far(k) * (normal_[k] /= total);
  }
  place(pooled, transform, query);

  mixture_.centres.clear();
  mixture_.widths.clear();
  mixture_.weights.clear();
  const double rest = add_masses(pooled, query.traits, local);
  const double* const weights = local.mixture ? local.mixture->weights.data() : nullptr;
  const double lent = std::accumulate(weights, weights + local.kernels, 0.0);
  // A donor or two among the atoms cannot show a shape.
  const double lenders = local.mixture ? lent * local.mixture->effective_size : 0.0;
  const double trusted = pooled.local_share * std::min(lenders / 4, 1.0);
  local_share_ = lent > 0 ? local.twin_share + (1 - local.twin_share) * trusted : 0.0;
  for (Index k = 0; k <= 2 * half; ++k) {
    const Index before = std::max<Index>(k, 1), after = std::min(k + 1, 2 * half);
    const double left = values_[before] - values_[before - 1];
    const double right = values_[after] - values_[after - 1];
    // Beside a gap between modes, a kernel keeps to the width of its own side.
    const double spacing = std::min(left / 2 + right / 2, 1.25 * std::min(left, right));
    // Where a tail ends sharply its quantiles pile up, though the end is not known that well.
    const double inner = k < half - edge   ? values_[half - edge + score] - values_[half - edge]
                         : k > half + edge ? values_[half + edge] - values_[half + edge - score]
                                           : 0.0;
    add_within(pooled.axis, values_[k],
               std::max({kSpacings * spacing, kLeastTailWidth * inner, transform.least_width}),
               rest * normal_[k] * (is_far(k) ? 1.0 : 1 - local_share_));
  }
  for (Index k = 0; k < local.kernels; ++k) {
    add_within(pooled.axis, local.mixture->centres[k], local.mixture->widths[k],
               rest * local_share_ * (1 - far_share_) * weights[k] / lent);
  }

  const double scale = std::max({values_[half + edge] / 2 - values_[half - edge] / 2,
                                 transform.least_width, 0.5 * pooled.axis.whole});
  mixture_.spreads.assign(1, {0, pooled.axis.fold(values_[half]), scale});
  mixture_.tail = rest * pooled.broad_share;
  if (!pooled.support.empty()) round_to(pooled.support);
  return mixture_;
}

}  // namespace condist
