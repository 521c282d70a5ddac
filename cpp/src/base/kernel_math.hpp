// The kernels' formulas, for packs and for plain numbers.
#pragma once

#include <type_traits>

#include "base/simd.hpp"
#include "condist/kernel.hpp"

namespace condist {

/// Calls body with the kernel's power as a compile-time constant.
template <class Body>
decltype(auto) with_power(Kernel kernel, Body body) {
  switch (kernel) {
    case Kernel::box:
      return body(std::integral_constant<int, 0>{});
    case Kernel::epanechnikov:
      return body(std::integral_constant<int, 1>{});
    case Kernel::biweight:
      return body(std::integral_constant<int, 2>{});
    default:
      return body(std::integral_constant<int, 3>{});
  }
}

/// The factor that makes the kernel integrate to 1.
constexpr double kernel_height(Kernel kernel) {
  constexpr double heights[] = {1.0 / 2, 3.0 / 4, 15.0 / 16, 35.0 / 32};
  return heights[static_cast<int>(kernel)];
}

/// (1 - u^2)^Power inside the support and 0 outside it, for Power > 0.
template <int Power, class T>
CONDIST_INLINE T taper(T u) {
  // Just short of 1, so that rounding in u cannot give a row on the edge a trace of weight.
  const T base = simd::max((1 - 4e-15) - u * u, T{});
  if constexpr (Power == 1) return base;
  if constexpr (Power == 2) return base * base;
  return base * base * base;
}

/// The kernel, of height 1, at gap / h. The box compares before scaling, so its edge is exact.
template <int Power>
CONDIST_INLINE simd::Pack kernel_at(simd::Pack gap, simd::Pack h, simd::Pack inverse_h) {
  if constexpr (Power == 0) {
    return simd::abs(gap) <= h ? simd::splat(1.0) : simd::Pack{};
  } else {
    return taper<Power>(gap * inverse_h);
  }
}

/// The kernel's CDF at u in [-1, 1], factored so that it keeps its precision near -1.
template <int Power, class T>
CONDIST_INLINE T kernel_cdf(T u) {
  const T s = 0.5 + 0.5 * u, square = s * s;
  if constexpr (Power == 0) return s;
  if constexpr (Power == 1) return square * (3.0 - 2.0 * s);
  if constexpr (Power == 2) return square * s * (10.0 + s * (6.0 * s - 15.0));
  return square * square * (35.0 + s * (s * (70.0 - 20.0 * s) - 84.0));
}

/// The image of a gap between two points of [0, period) that lies in [-period / 2, period / 2).
CONDIST_INLINE simd::Pack nearest_image(simd::Pack gap, double period) {
  gap = gap >= 0.5 * period ? gap - period : gap;
  return gap < -0.5 * period ? gap + period : gap;
}

/// The image of a value in [0, period), or the value itself if the period is 0.
inline double wrap(double value, double period) {
  if (period == 0 || (value >= 0 && value < period)) return value;
  const double rest = std::fmod(value, period), image = rest < 0 ? rest + period : rest;
  return image < period ? image : 0.0;
}

}  // namespace condist
