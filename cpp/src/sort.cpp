#include "sort.hpp"

#include <algorithm>
#include <cmath>

#include "condist/parallel.hpp"

namespace condist {
namespace {

constexpr Index kInsertionLimit = 24;
// More buckets than this would scatter beyond the first-level cache.
constexpr Index kMaxBuckets = 2048;

void insertion_sort(Keyed* items, Index count) {
  for (Index i = 1; i < count; ++i) {
    const Keyed item = items[i];
    Index place = i;
    for (; place > 0 && items[place - 1].key > item.key; --place) items[place] = items[place - 1];
    items[place] = item;
  }
}

}  // namespace

// Spreads the keys over equal slices of their range, and repeats inside crowded slices.
void Sorter::sort_range(Index first, Index last, int depth) {
  Keyed* const items = items_.data() + first;
  const Index count = last - first;
  if (count <= kInsertionLimit) return insertion_sort(items, count);
  if (count > kMaxBuckets) checkpoint();

  double low = items[0].key, high = low;
  for (Index i = 1; i < count; ++i) {
    low = std::min(low, items[i].key);
    high = std::max(high, items[i].key);
  }
  if (low == high) return;
  const Index buckets = std::min(2 * count, kMaxBuckets);
  const double scale = (buckets - 0.5) / (high - low);
  if (depth == kMaxDepth || !(scale > 0 && std::isfinite(scale))) {
    return std::stable_sort(items, items + count,
                            [](const Keyed& a, const Keyed& b) { return a.key < b.key; });
  }

  const auto bucket = [&](const Keyed& item) {
    const double position = (item.key - low) * scale;
    return position > 0 ? static_cast<Index>(position) : 0;
  };
  auto& ends = ends_[depth];
  ends.assign(buckets + 1, 0);
  for (Index i = 0; i < count; ++i) ++ends[bucket(items[i]) + 1];
  Index fullest = 0;
  for (Index b = 0; b < buckets; ++b) {
    fullest = std::max(fullest, ends[b + 1]);
    ends[b + 1] += ends[b];
  }
  for (Index i = 0; i < count; ++i) spare_[ends[bucket(items[i])]++] = items[i];
  std::copy_n(spare_.data(), count, items);

  if (fullest <= kInsertionLimit) return insertion_sort(items, count);
  for (Index b = 0, start = 0; b < buckets; start = ends[b++]) {
    if (ends[b] - start > 1) sort_range(first + start, first + ends[b], depth + 1);
  }
}

}  // namespace condist
