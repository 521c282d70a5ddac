#include "regressor/smoother.hpp"

#include <algorithm>

#include "base/kernel_math.hpp"

namespace condist {
namespace {

using namespace simd;

// A kernel's width follows the distance within which this share of the window lies.
constexpr double kNearShare = 0.25;
// Kernels nearer than this share of their width become one.
constexpr double kMergeShare = 0.25;
// A window of nothing but atoms keeps this much of the usual tail.
constexpr double kTailAmongAtoms = 0.01;

}  // namespace

Mixture& Smoother::build(const Donors& donors, const Shape& shape, MovedDonors& moved,
                         const double* offset, const double* extra_spread) {
  Neighbourhood& window = moved.window;
  const Index size = window.size(), q = donors.responses();
  evidence_.twin_share = share_out(window, shape);
  const double* const weight = window.weight();
  const double* const leaving = window.value(donors.leaving_value());
  double noise = 0;
  for (Index i = 0; i < size; ++i) noise += weight[i] * weight[i] * leaving[i];
  // What errors shared within blocks add to the noise.
  double shared = 0;
  if (shape.block_correlation > 0) {
    const auto block = [&](Index i) { return donors.block(window.given(donors.index(), i)); };
    shared = shape.block_correlation * (block_shares_.squared(weight, size, block) - noise);
  }

  mixture_.spreads.resize(q);
  mixture_.weights.assign(weight, weight + size);
  mixture_.centres.resize(q * size);
  mixture_.widths.resize(q * size);
  const double narrowing = shape.smoothness * std::pow(noise, 1.0 / (4 + q));
  double smooth_share = 0;
  bool varies = false;
  for (Index j = 0; j < q; ++j) {
    smooth_share =
        std::max(smooth_share, smooth(donors, moved, j, narrowing, offset ? offset[j] : 0.0));
    if (extra_spread && extra_spread[j] > 0) {
      widen(donors.transform(j), moved.column(j, MovedDonors::kMoved), j, offset ? offset[j] : 0.0,
            extra_spread[j]);
    }
    varies = varies || donors.transform(j).spread > 0;
  }
  if (q == 1) condense(donors.transform(0).axis);

  // A heavy twin of the query says little about how far the other rows reach.
  const double rows = 1 / (std::min(noise, 5.0 / size) + shared);
  mixture_.tail =
      varies * std::max(smooth_share, kTailAmongAtoms) * shape.tail_rows / (rows + shape.tail_rows);
  mixture_.effective_size = 1 / (noise + shared);
  return mixture_;
}

const LocalEvidence& Smoother::evidence(const Pooled& pooled, MovedDonors& moved) {
  evidence_.mixture = &mixture_;
  evidence_.mass_shares.assign(pooled.masses.size(), 0.0);
  for (const Point& atom : atoms_) {
    const double number = moved.window.value(Donors::kMass)[atom.row];
    require(number >= 1 && number <= length(pooled.masses), "a donor's mass is out of range");
    evidence_.mass_shares[static_cast<Index>(number) - 1] += atom.weight;
  }
  return evidence_;
}

double Smoother::smooth(const Donors& donors, MovedDonors& moved, Index j, double narrowing,
                        double offset) {
  const Transform& transform = donors.transform(j);
  Neighbourhood& window = moved.window;
  const Index size = window.size();
  const double* const is_atom = window.value(Donors::kValues * j + Donors::kMass);
  const double* const z = moved.column(j, MovedDonors::kMoved);
  double* const centres = &mixture_.centres[j * size];
  double* const widths = &mixture_.widths[j * size];
  for (Index i = 0; i < size; ++i) {
    centres[i] = is_atom[i] ? donors.response(window.given(donors.index(), i), j)
                            : transform.axis.fold(transform.backward(z[i] + offset));
  }
  points_.clear();
  atoms_.clear();
  double share = 0;
  for (const auto& [value, i] : sorter_.sort(size, [&](Index i) { return centres[i]; })) {
    (is_atom[i] ? atoms_ : points_).push_back({value, mixture_.weights[i], 0.0, i});
    share += is_atom[i] ? 0.0 : mixture_.weights[i];
    widths[i] = 0;
  }
  Mixture::Spread& spread = mixture_.spreads[j];
  if (points_.size() < 4) {
    // Too few to show a spread, so the whole response's stands in.
    for (Point& point : points_)
      widths[point.row] = point.width = std::max(0.1 * transform.spread, transform.least_width);
    spread = {0, points_.empty() ? atoms_[atoms_.size() / 2].value : points_[0].value,
              transform.spread};
    return share;
  }

  // No row counts for much here, so that a twin of the query does not hide the others' spacing.
  const Index count = length(points_);
  sums_.resize(count + 1);
  double sum = sums_[0] = 0;
  for (Index i = 0; i < count; ++i) sums_[i + 1] = sum += std::min(points_[i].weight, 0.04 * share);
  const auto quantile = [&](double p) {
    return points_[std::lower_bound(&sums_[1], &sums_[count], p * sum) - &sums_[1]].value;
  };
  const double near = kNearShare * sum;
  double typical = 0;
  for (Index i = 0, left = 0, right = 1; i < count; ++i) {
    const double value = points_[i].value;
    while (right < count && (sums_[right] - sums_[left] < near || right <= i)) ++right;
    while (right < count && points_[right].value - value < value - points_[left].value) {
      ++right;
      while (left < i && sums_[right] - sums_[left + 1] >= near) ++left;
    }
    const double radius = std::max(value - points_[left].value, points_[right - 1].value - value);
    typical += (sums_[i + 1] - sums_[i]) * std::sqrt(points_[i].width = std::sqrt(radius));
  }
  typical = std::pow(typical / sum, 2);
  // The square-root law: a width is the geometric mean of its own radius and the typical one.
  const double widest = (transform.axis.ceiling() - transform.axis.floor()) / 2;
  for (Point& point : points_) {
    const double width = narrowing * point.width * typical * (1 - point.weight);
    widths[point.row] = point.width = std::min(std::max(width, transform.least_width), widest);
  }
  const double scale = (quantile(0.95) - quantile(0.05)) / 2;
  spread = {0, quantile(0.5),
            std::max(scale, std::max(transform.least_width, 0.5 * transform.axis.whole))};
  return share;
}

void Smoother::widen(const Transform& transform, const double* moved, Index j, double offset,
                     double deviation) {
  // The Epanechnikov kernel's half-width is this many of its deviations.
  const double reach = std::sqrt(5.0) * deviation;
  const double widest = (transform.axis.ceiling() - transform.axis.floor()) / 2;
  double typical = 0, share = 0;
  for (Point& point : points_) {
    const double z = moved[point.row] + offset;
    const double extra = (transform.backward(z + reach) - transform.backward(z - reach)) / 2;
    point.width = std::min(std::hypot(point.width, extra), widest);
    mixture_.widths[j * mixture_.size() + point.row] = point.width;
    typical += point.weight * extra;
    share += point.weight;
  }
  double& scale = mixture_.spreads[j].tail_scale;
  if (share > 0) scale = std::hypot(scale, typical / share);
}

void Smoother::condense(const Axis& axis) {
  merged_.resize(3, length(points_));
  double* const centre = merged_[0];
  double* const weight = merged_[1];
  double* const width = merged_[2];
  Index count = 0;
  for (Index first = 0, last; first < length(points_); first = last, ++count) {
    const Point& start = points_[first];
    double mass = 0, moment = 0, breadth = 0;
    for (last = first; last < length(points_); ++last) {
      const Point& point = points_[last];
      if (point.value - start.value > kMergeShare * std::min(start.width, point.width)) break;
      mass += point.weight;
      moment += point.weight * (point.value - start.value);
      breadth += point.weight * point.width;
    }
    centre[count] = start.value + moment / mass;
    weight[count] = mass;
    width[count] = breadth / mass;
  }
  std::fill_n(weight + count, kWidth, 0.0);
  std::fill_n(centre + count, kWidth, 0.0);

  evidence_.kernels = count;
  mixture_.weights.assign(weight, weight + count);
  mixture_.widths.assign(width, width + count);
  mixture_.centres.assign(centre, centre + count);
  for (Index k = 0; k < count; ++k) {
    // Near a limit the other side is missing, and the mean shift would only point inwards.
    if (centre[k] - width[k] < axis.floor() || centre[k] + width[k] > axis.ceiling()) continue;
    Pack mass{}, moment{};
    const double inverse = 1 / width[k];
    for (Index i = 0; i < count; i += kWidth) {
      const Pack gap = load(centre + i) - centre[k];
      const Pack pull = load(weight + i) * taper<1>(gap * inverse);
      mass += pull;
      moment += pull * gap;
    }
    mixture_.centres[k] += 0.5 * sum(moment) / sum(mass);
  }
  for (Index i = 0; i < length(atoms_); ++i) {
    if (i == 0 || atoms_[i].value != atoms_[i - 1].value) {
      mixture_.weights.push_back(0);
      mixture_.widths.push_back(0);
      mixture_.centres.push_back(atoms_[i].value);
    }
    mixture_.weights.back() += atoms_[i].weight;
  }
}

}  // namespace condist
