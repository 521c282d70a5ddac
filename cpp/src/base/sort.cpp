#include "base/sort.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/simd.hpp"
#include "condist/parallel.hpp"

namespace condist {
namespace {

using namespace simd;

constexpr Index kInsertionLimit = 24;
// How far an item is moved by counting.
constexpr Index kMostReach = 24;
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

// Sorts up to kMaxBuckets items that are each within `reach` of their places. Counting the
// neighbours on the wrong side takes none of the branches that insertion mispredicts.
void place_by_counting(const Keyed* items, Index count, Index reach, Keyed* out) {
  constexpr double far = std::numeric_limits<double>::infinity();
  double padded[kMaxBuckets + 2 * kMostReach + kWidth];
  double* const keys = padded + kMostReach;
  std::fill_n(padded, kMostReach, -far);
  std::fill_n(keys + count, kMostReach + kWidth, far);
  for (Index i = 0; i < count; ++i) keys[i] = items[i].key;
  for (Index i = 0; i < count; i += kWidth) {
    const Pack key = load(keys + i), one = splat(1.0);
    Pack forward = lanes_from(i), back{};
    for (Index gap = 1; gap <= reach; ++gap) {
      forward += load(keys + i + gap) < key ? one : Pack{};
      back += load(keys + i - gap) > key ? one : Pack{};
    }
    double place[kWidth];
    store(place, forward - back);
    for (Index k = 0; k < std::min(kWidth, count - i); ++k) {
      out[static_cast<Index>(place[k])] = items[i + k];
    }
  }
}

}  // namespace

// Spreads the keys over equal slices of their range, and repeats inside crowded slices.
void Sorter::sort_range(Index first, Index last, int depth, Ends& all_ends, int threads) {
  Keyed* const items = items_.data() + first;
  const Index count = last - first;
  if (count <= kInsertionLimit) return insertion_sort(items, count);
  if (count > kMaxBuckets) checkpoint();

  // Two of each, so that no step waits for the last.
  double low = items[0].key, high = low, other_low = low, other_high = low;
  bool ordered = true;
  for (Index i = 0, j = count - 1; i <= j; ++i, --j) {
    const double a = items[i].key, b = items[j].key;
    low = std::min(low, a), other_low = std::min(other_low, b);
    high = std::max(high, a), other_high = std::max(other_high, b);
    ordered &= !std::isunordered(a, b);
  }
  low = std::min(low, other_low), high = std::max(high, other_high);
  if (low == high) return;
  const Index buckets = std::min(count, kMaxBuckets);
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
  if (count <= kMaxBuckets && ordered) {
    Index reach = fullest > kMostReach ? 0 : fullest - 1;
    for (Index b = 0; fullest > kMostReach && b < buckets; ++b) {
      const Index start = b > 0 ? ends[b - 1] : 0, size = ends[b] - start;
      reach = std::max(reach, size <= kMostReach ? size - 1 : 0);
      if (size <= kMostReach) continue;
      std::copy_n(spare + start, size, items + start);
      sort_range(first + start, first + ends[b], depth + 1, all_ends, 1);
      std::copy_n(items + start, size, spare + start);
    }
    return place_by_counting(spare, count, reach, items);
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
