#include "condist/mixture.hpp"

#include <algorithm>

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

}  // namespace condist
