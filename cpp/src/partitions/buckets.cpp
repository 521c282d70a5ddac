#include "partitions/buckets.hpp"

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

namespace condist {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr std::uint64_t kSign = std::uint64_t{1} << 63;

// Numbers the doubles in ascending order.
std::uint64_t ordinal(double value) {
  std::uint64_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return bits & kSign ? kSign - (bits ^ kSign) : kSign + bits;
}

double from_ordinal(std::uint64_t number) {
  const std::uint64_t bits = number < kSign ? (kSign - number) | kSign : number - kSign;
  double value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

}  // namespace

Steps Buckets::steps(Columns& buffer, bool monotone) {
  require(!buckets_.empty(), "the rows changed between passes");
  std::sort(buckets_.begin(), buckets_.end(),
            [](const Bucket& a, const Bucket& b) { return a.highest < b.highest; });
  buffer.resize(2, length(buckets_));
  for (Index b = 0; b < buffer.size(); ++b) {
    buffer[0][b] = buckets_[b].highest;
    buffer[1][b] = buckets_[b].positive + buckets_[b].negative;
  }
  return {buffer[0], buffer[1], buffer.size(), monotone};
}

template <class Matters>
std::vector<Bucket> Buckets::take(Matters matters) {
  std::vector<Bucket> taken, kept;
  double before = 0;
  for (Index b = 0; b < length(buckets_); ++b) {
    const Bucket& bucket = buckets_[b];
    const bool open = bucket.lowest < bucket.highest && matters(b, before + bucket.positive);
    (open ? taken : kept).push_back(bucket);
    before += bucket.positive + bucket.negative;
  }
  buckets_ = std::move(kept);
  return taken;
}

std::vector<Bucket> Buckets::cdf(Span<double> points, bool monotone, double* out) {
  Columns buffer;
  const Steps known = steps(buffer, monotone);
  for (Index k = 0; k < points.size(); ++k) {
    const double value = known.at(points[k]);
    out[k] = monotone ? Steps::capped(value, rows_) : value;
  }
  if (!monotone) return {};
  Vector sorted(points.begin(), points.end());
  std::sort(sorted.begin(), sorted.end());
  return take([&](Index b, double most) {
    // With weights of one sign, the peak is at an end of the bucket.
    if (buckets_[b].positive == 0 || buckets_[b].negative == 0) return false;
    const auto next = std::lower_bound(sorted.begin(), sorted.end(), buckets_[b].highest);
    return next != sorted.end() && std::min(most, 1.0) > known.at(*next);
  });
}

std::vector<Bucket> Buckets::quantiles(Span<double> levels, double* out) {
  Columns buffer;
  const Steps known = steps(buffer, true);
  Vector targets(levels.size());
  for (Index k = 0; k < levels.size(); ++k) {
    // Steps allows for the rounding of its few buckets, and the answer for that of all the rows.
    targets[k] = Steps::target(levels[k], rows_);
    out[k] = known.quantile(targets[k] + Steps::tolerance(buffer.size()));
  }
  std::sort(targets.begin(), targets.end());
  return take([&](Index b, double most) {
    const auto unmet = std::upper_bound(targets.begin(), targets.end(), known.through(b - 1));
    return unmet != targets.end() && *unmet <= std::max(most, known.through(b));
  });
}

void add_slices(const Bucket& bucket, Index slices, bool by_bits, Vector& edges) {
  const double low = bucket.lowest, high = bucket.highest;
  const std::uint64_t step = (ordinal(high) - ordinal(low)) / slices;
  double from = std::nextafter(low, -kInfinity);
  for (Index k = 1; k <= slices; ++k) {
    const double cut =
        by_bits ? from_ordinal(ordinal(low) + k * step) : low + (high / slices - low / slices) * k;
    const double to = k == slices ? high : std::min(cut, std::nextafter(high, -kInfinity));
    if (to <= from) continue;
    edges.insert(edges.end(), {from, to});
    from = to;
  }
}

}  // namespace condist
