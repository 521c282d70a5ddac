#include "condist/exclusions.hpp"

#include <algorithm>
#include <numeric>

#include "condist/parallel.hpp"

namespace condist {

Exclusions::Exclusions(const Rows& rows, Span<double> point_weight, Index buffer)
    : buffer_(buffer),
      width_(1 + rows.values.cols),
      spans_(point_weight.size(), {kMaxBlock, kMaxBlock}),
      starts_(point_weight.size() + 1) {
  const Index n = rows.point.size();
  require(rows.block.size() == n && rows.leaving.size() == n && rows.values.rows == n,
          "each row needs a point, a block, a weight and values");
  require(buffer >= 0 && buffer < kMaxBlock, "the buffer is out of range");
  for (Index i = 0; i < n; ++i) {
    require(rows.point[i] >= -1 && rows.point[i] < points(), "a row's point is out of range");
    require(rows.block[i] >= 0 && rows.block[i] < kMaxBlock, "a row's block is out of range");
    if (rows.point[i] >= 0) ++starts_[rows.point[i] + 1];
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  std::vector<Index> order(starts_.back()), next(starts_);
  for (Index i = 0; i < n; ++i) {
    if (rows.point[i] >= 0) order[next[rows.point[i]]++] = i;
  }

  blocks_.resize(order.size());
  sums_.resize(order.size() * width_);
  for (Index point = 0; point < points(); ++point) {
    if (point % 65536 == 65535) checkpoint();
    const Index first = starts_[point], last = starts_[point + 1];
    if (first == last) continue;
    std::sort(order.begin() + first, order.begin() + last, [&](Index a, Index b) {
      return std::pair(rows.block[a], a) < std::pair(rows.block[b], b);
    });
    for (Index k = first; k < last; ++k) {
      const Index row = order[k];
      double* const sums = &sums_[k * width_];
      blocks_[k] = rows.block[row];
      for (Index c = 0; c < width_; ++c) {
        sums[c] = rows.leaving[row] * (c > 0 ? rows.values[row][c - 1] : 1.0);
        if (k > first) sums[c] += sums[c - width_];
      }
    }
    const bool empties =
        sums_[(last - 1) * width_] >= (1 - kLeastRemainingShare) * point_weight[point];
    spans_[point] = {blocks_[first], empties ? blocks_[last - 1] : kMaxBlock};
  }
}

BlockRange Exclusions::around(Index block) const {
  require(block >= -1 && block < kMaxBlock, "a query's block is out of range");
  if (block < 0) return {};
  return {std::max<Index>(block - buffer_, 0), std::min(block + buffer_, kMaxBlock - 1)};
}

void Exclusions::leaving(Index point, BlockRange out, double* sums) const {
  const auto begin = blocks_.begin() + starts_[point], end = blocks_.begin() + starts_[point + 1];
  const auto through = [&](auto past, Index c) {
    return past == begin ? 0.0 : sums_[(past - blocks_.begin() - 1) * width_ + c];
  };
  const auto from = std::lower_bound(begin, end, out.first);
  const auto to = std::upper_bound(from, end, out.last);
  for (Index c = 0; c < width_; ++c) sums[c] = through(to, c) - through(from, c);
}

}  // namespace condist
