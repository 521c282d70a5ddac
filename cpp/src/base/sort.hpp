#pragma once

#include <array>

#include "condist/array.hpp"

namespace condist {

struct Keyed {
  double key;
  Index index;
};

/// A stable sort by finite key, in linear time on smooth data. Keeps its buffers between calls.
class Sorter {
 public:
  /// The values key(0), ..., key(count - 1) in ascending order, each with its position.
  template <class Key>
  const Buffer<Keyed>& sort(Index count, Key key, int threads = 1) {
    items_.resize(count);
    spare_.resize(count);
    for (Index i = 0; i < count; ++i) items_[i] = {key(i), i};
    sort_range(0, count, 0, ends_, threads);
    return items_;
  }

 private:
  static constexpr int kMaxDepth = 6;
  using Ends = std::array<std::vector<Index>, kMaxDepth>;
  void sort_range(Index first, Index last, int depth, Ends& ends, int threads);

  Buffer<Keyed> items_, spare_;
  Ends ends_;
};

/// Reorders the items so that no key before position `middle` exceeds any from it on.
void split_at(Keyed* items, Index count, Index middle);

}  // namespace condist
