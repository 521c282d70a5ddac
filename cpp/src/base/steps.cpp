#include "base/steps.hpp"

#include "base/simd.hpp"

namespace condist {

using namespace simd;

void running_sums(const double* values, double* weight, Index size, bool monotone, double start) {
  Pack total = splat(start), peak{};
  for (Index i = 0; i < size; i += kWidth) {
    const Pack partial = scan(load(weight + i), [](Pack a, Pack b) { return a + b; });
    Pack sums = partial + total;
    total += splat_last(partial);
    if (monotone) {
      const Pack complete = load(values + i) != load(values + i + 1) ? sums : Pack{};
      const Pack highest = scan(complete, [](Pack a, Pack b) { return max(a, b); });
      sums = max(highest, peak);
      peak = max(peak, splat_last(highest));
    }
    store(weight + i, sums);
  }
}

Index first_crossing(const double* values, const double* weight, Index size, double start,
                     double target) {
  // Without an early exit the loop has no branch to mispredict; it suits a few packs.
  Pack total = splat(start);
  unsigned crossed = 0;
  for (Index i = 0; i < size; i += kWidth) {
    const Pack partial = scan(load(weight + i), [](Pack a, Pack b) { return a + b; });
    const unsigned tied = at_most(load(values + i + 1), load(values + i));
    crossed |= (at_most(splat(target), partial + total) & ~tied) << i;
    total += splat_last(partial);
  }
  return crossed ? lowest_bit(crossed) : size;
}

Steps::Steps(const double* values, double* weight, Index size, bool monotone)
    : values_(values), sums_(weight), size_(size), monotone_(monotone) {
  running_sums(values, weight, size, monotone, 0);
  if (monotone) weight[size - 1] = std::max(weight[size - 1], 1.0);
}

}  // namespace condist
