// Products of small matrices, which a general routine would spend most of its time packing.
#pragma once

#include <algorithm>

#include "base/simd.hpp"

namespace condist {

/// A borrowed matrix whose entry (i, k) is data[i * row_step + k * column_step].
template <class T>
struct Strided {
  T* data;
  Index row_step, column_step = 1;
};

struct ProductShape {
  Index rows, inner, columns;
};

/// Sets `out` to `left` times `right`, `Height` rows at a time. The rows of `right` and `out` are
/// contiguous, and are read and written in whole pairs of packs.
template <int Height, class T>
CONDIST_INLINE void multiply(Strided<const T> left, Strided<const T> right, ProductShape shape,
                             Strided<T> out) {
  using namespace simd;
  using Lanes = decltype(load(right.data));
  constexpr Index lanes = sizeof(Lanes) / sizeof(T);
  for (Index m = 0; m < shape.rows; m += Height) {
    // The last row stands in for those past the end.
    Index row[Height];
    unroll<Height>([&](auto i) { row[i] = std::min<Index>(m + i, shape.rows - 1); });
    for (Index n = 0; n < shape.columns; n += 2 * lanes) {
      Lanes sums[Height][2] = {};
      for (Index k = 0; k < shape.inner; ++k) {
        const T* const from = right.data + k * right.row_step + n;
        const Lanes across[2] = {load(from), load(from + lanes)};
        unroll<Height>([&](auto i) {
          const T value = left.data[row[i] * left.row_step + k * left.column_step];
          unroll<2>([&](auto j) { sums[i][j] += value * across[j]; });
        });
      }
      unroll<Height>([&](auto i) {
        unroll<2>(
            [&](auto j) { store(out.data + row[i] * out.row_step + n + j * lanes, sums[i][j]); });
      });
    }
  }
}

}  // namespace condist
