#include "condist/mixture.hpp"

#include <algorithm>
#include <numeric>

#include "base/kernel_math.hpp"

namespace condist {

double Axis::fold(double value) const {
  if (period > 0) return wrap(value, period);
  const double from = floor(), to = ceiling();
  if (value >= from && value <= to) return value;
  const double limit = value < from ? from : to, span = to - from;
  // Images repeat every two spans.
  if (span > 0 && std::abs(value - limit) > span)
    value = limit + std::fmod(value - limit, 2 * span);
  value = image(value, limit);
  if (value < from || value > to) value = image(value, limit == from ? to : from);
  return std::clamp(value, from, to);
}

void Axis::check() const {
  require(period >= 0 && period < kInfinity && low <= inner_low && inner_low <= inner_high &&
              inner_high <= high && inner_low < kInfinity && inner_high > -kInfinity,
          "an axis' limits are out of order");
}

void Mixture::check() const {
  constexpr double most = std::numeric_limits<double>::max();
  const auto is_sound = [](const Spread& spread) {
    return spread.width >= 0 && spread.tail_scale >= 0 && std::isfinite(spread.width) &&
           std::isfinite(spread.tail_scale) && std::isfinite(spread.tail_centre);
  };
  require(all_within(weights, 0, 2) &&
              std::abs(std::reduce(weights.begin(), weights.end()) - 1) < 0.5 && tail >= 0 &&
              tail <= 1,
          "a law's weights are not probabilities");
  require(all_within(centres, -most, most) && all_within(widths, 0, most) &&
              std::all_of(spreads.begin(), spreads.end(), is_sound),
          "a law's kernels must be finite, and their widths not negative");
}

}  // namespace condist
