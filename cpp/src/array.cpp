#include "condist/array.hpp"

#include <algorithm>
#include <cstdint>

namespace condist {

void Columns::resize(Index width, Index size) {
  constexpr Index line = 8;
  // An odd number of cache lines keeps the columns in different cache sets.
  const Index stride = (((size + kPadding) / line + 1) | 1) * line;
  if (width * stride > capacity_) {
    const Index capacity = std::max(width * stride, capacity_ + capacity_ / 2);
    storage_.reset(new double[capacity + line]);
    capacity_ = capacity;
    const auto address = reinterpret_cast<std::uintptr_t>(storage_.get());
    first_ = storage_.get() + (line - address / sizeof(double) % line) % line;
  }
  stride_ = stride;
  width_ = width;
  size_ = size;
  clear_padding();
}

void Columns::clear_padding() {
  for (Index j = 0; j < width_; ++j) std::fill_n((*this)[j] + size_, kPadding, 0.0);
}

}  // namespace condist
