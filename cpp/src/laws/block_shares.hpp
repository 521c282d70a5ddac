// How a window's weight is shared among blocks of dependent rows.
#pragma once

#include <utility>

#include "condist/array.hpp"

namespace condist {

class BlockShares {
 public:
  /// The sum of the blocks' squared weights, where row i is in block(i). It is the variance of a
  /// weighted mean, over one row's, if the rows of a block all have the same error.
  template <class Block>
  double squared(const double* weight, Index size, Block block) {
    for (Index i = 0; i < size; ++i) {
      const Index own = block(i);
      if (own >= length(shares_)) shares_.resize(own + 1);
      shares_[own] += weight[i];
    }
    double total = 0;
    for (Index i = 0; i < size; ++i) {
      const double share = std::exchange(shares_[block(i)], 0.0);
      total += share * share;
    }
    return total;
  }

 private:
  Vector shares_;  // All zero between calls.
};

}  // namespace condist
