#include "condist/array.hpp"

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "base/simd.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace condist {

std::vector<Index> all_of(Index count) {
  std::vector<Index> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

bool all_within(Span<double> values, double low, double high) {
  using namespace simd;
  Mask good[2] = {first_lanes(kWidth), first_lanes(kWidth)};
  Index i = 0;
  for (; i + 2 * kWidth <= values.size(); i += 2 * kWidth) {
    unroll<2>([&](auto k) {
      const Pack value = load(values.data + i + k * kWidth);
      good[k] = and_at_most(and_at_most(good[k], splat(low), value), value, splat(high));
    });
  }
  const auto within = [=](double value) { return value >= low && value <= high; };
  return popcount(bits(good[0]) & bits(good[1])) == kWidth &&
         std::all_of(values.begin() + i, values.end(), within);
}

// Aligning by hand keeps small blocks on the C library's fast path, which aligned new is not on.
void* allocate(std::size_t bytes) {
  constexpr std::size_t line = 64;
  if (bytes > PTRDIFF_MAX - line) throw std::bad_alloc();
  auto* const block = static_cast<unsigned char*>(::operator new(bytes + line));
  const std::size_t skipped = line - reinterpret_cast<std::uintptr_t>(block) % line;
  unsigned char* const memory = block + skipped;
  memory[-1] = static_cast<unsigned char>(skipped);
#ifdef MADV_HUGEPAGE
  constexpr std::size_t page = 4096;
  if (bytes >= 4 << 20) {
    madvise(memory + page - reinterpret_cast<std::uintptr_t>(memory) % page, bytes - page,
            MADV_HUGEPAGE);
  }
#endif
  return memory;
}

void deallocate(void* memory) {
  auto* const bytes = static_cast<unsigned char*>(memory);
  ::operator delete(bytes - bytes[-1]);
}

void Columns::resize(Index width, Index size) {
  constexpr Index line = 8;
  // An odd number of cache lines keeps the columns in different cache sets.
  const Index stride = (((size + kPadding) / line + 1) | 1) * line;
  if (width * stride > length(storage_)) {
    const Index capacity = std::max(width * stride, length(storage_) * 3 / 2);
    storage_ = Buffer<double>();
    storage_.resize(capacity);
  }
  stride_ = stride;
  width_ = width;
  size_ = size;
  clear_padding();
}

void Columns::clear_padding() {
  using namespace simd;
  // Spelled out, since the string instruction that would replace a loop is slow to start.
  for (Index j = 0; j < width_; ++j) {
    double* const end = (*this)[j] + size_;
    unroll<kPadding / kWidth>([=](auto k) { store(end + k * kWidth, Pack{}); });
  }
}

}  // namespace condist
