#pragma once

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
  const std::vector<Keyed>& sort(Index count, Key key) {
    items_.resize(count);
    spare_.resize(count);
    for (Index i = 0; i < count; ++i) items_[i] = {key(i), i};
    sort_range(0, count, 0);
    return items_;
  }

 private:
  static constexpr int kMaxDepth = 6;
  void sort_range(Index first, Index last, int depth);

  std::vector<Keyed> items_, spare_;
  std::vector<Index> ends_[kMaxDepth];
};

}  // namespace condist
