#include "condist/mixture.hpp"

#include <algorithm>

#include "base/kernel_math.hpp"

namespace condist {

double Axis::fold(double value) const {
  if (period > 0) return wrap(value, period);
  const double from = floor(), to = ceiling();
  if (value >= from && value <= to) return value;
  const double excess = value < from ? from - value : value - to, span = to - from;
  const double lap = span > 0 && excess > span ? std::fmod(excess, 2 * span) : excess;
  const double inward = lap > span ? 2 * span - lap : lap;
  return std::clamp(value < from ? from + inward : to - inward, from, to);
}

}  // namespace condist
