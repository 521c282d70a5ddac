#include "base/sort.hpp"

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
void Sorter::sort_range(Index first, Index last, int depth, Ends& all_ends, int threads) {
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
  auto& ends = all_ends[depth];
  ends.assign(buckets + 1, 0);
  for (Index i = 0; i < count; ++i) ++ends[bucket(items[i]) + 1];
  Index fullest = 0;
  for (Index b = 0; b < buckets; ++b) {
    fullest = std::max(fullest, ends[b + 1]);
    ends[b + 1] += ends[b];
  }
  Keyed* const spare = spare_.data() + first;
  for (Index start = 0; start < count; start += 1 << 20) {
    if (start > 0) checkpoint();
    const Index end = std::min(count, start + (1 << 20));
    for (Index i = start; i < end; ++i) spare[ends[bucket(items[i])]++] = items[i];
  }
  if (fullest <= kInsertionLimit) {
    std::copy_n(spare, count, items);
    return insertion_sort(items, count);
  }
  const auto finish = [&](Index from, Index to, Ends& scratch) {
    for (Index b = from; b < to; ++b) {
      const Index start = b > 0 ? ends[b - 1] : 0;
      std::copy(spare + start, spare + ends[b], items + start);
      if (ends[b] - start > 1) sort_range(first + start, first + ends[b], depth + 1, scratch, 1);
    }
  };
  if (threads == 1) return finish(0, buckets, all_ends);
  PerWorker<Ends> scratch(threads);
  parallel_blocks(buckets, 16, threads_worth(5.0 * count, threads),
                  [&](Index from, Index to, int worker) { finish(from, to, scratch[worker]); });
}

// Quickselect with partitions that do not branch on the keys.
void split_at(Keyed* items, Index count, Index middle) {
  const auto partition = [&](Index first, auto goes_first) {
    for (Index i = first; i < count; ++i) {
      const Keyed item = items[i];
      items[i] = items[first];
      items[first] = item;
      first += goes_first(item.key);
    }
    return first;
  };
  for (int round = 0; middle > 0 && middle < count; ++round) {
    if (round == 40) {
      return std::nth_element(items, items + middle, items + count,
                              [](const Keyed& a, const Keyed& b) { return a.key < b.key; });
    }
    const double a = items[0].key, b = items[count / 2].key, c = items[count - 1].key;
    const double pivot = std::max(std::min(a, b), std::min(std::max(a, b), c));
    Index below = partition(0, [=](double key) { return key < pivot; });
    if (below > middle) {
      count = below;
      continue;
    }
    if (below == 0) below = partition(0, [=](double key) { return !(key > pivot); });
    items += below, count -= below, middle -= below;
  }
}

}  // namespace condist
