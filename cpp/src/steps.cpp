#include "steps.hpp"

#include "simd.hpp"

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

Steps::Steps(const double* values, double* weight, Index size, bool monotone)
    : values_(values), sums_(weight), size_(size), monotone_(monotone) {
  running_sums(values, weight, size, monotone, 0);
  if (monotone) weight[size - 1] = std::max(weight[size - 1], 1.0);
}

}  // namespace condist
