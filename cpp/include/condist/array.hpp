// Views and buffers that the rest of the library passes around.
#pragma once

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <vector>

namespace condist {

using Index = std::ptrdiff_t;
using Vector = std::vector<double>;

template <class Container>
Index length(const Container& items) {
  return static_cast<Index>(items.size());
}

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

/// A borrowed row-major matrix.
struct Matrix {
  const double* data = nullptr;
  Index rows = 0;
  Index cols = 0;

  const double* operator[](Index row) const { return data + row * cols; }
  Index size() const { return rows * cols; }
};

/// A borrowed run of values.
template <class T>
struct Span {
  const T* data = nullptr;
  Index count = 0;

  Span() = default;
  Span(const T* first, Index size) : data(first), count(size) {}
  Span(const std::vector<T>& items) : data(items.data()), count(length(items)) {}

  const T& operator[](Index i) const { return data[i]; }
  const T* begin() const { return data; }
  const T* end() const { return data + count; }
  Index size() const { return count; }
  bool empty() const { return count == 0; }
};

/// 0, 1, ..., count - 1.
std::vector<Index> all_of(Index count);

/// Whether every value lies in [low, high], and so none is NaN.
bool all_within(Span<double> values, double low, double high);

/// Memory aligned to a cache line. Large blocks ask for huge pages, which spares most page faults.
void* allocate(std::size_t bytes);
void deallocate(void* memory);

template <class T>
struct Uninitialised {
  using value_type = T;
  Uninitialised() = default;
  template <class U>
  Uninitialised(const Uninitialised<U>&) {}
  T* allocate(std::size_t count) { return static_cast<T*>(condist::allocate(count * sizeof(T))); }
  void deallocate(T* memory, std::size_t) { condist::deallocate(memory); }
  template <class U>
  void construct(U*) {}
  bool operator==(const Uninitialised&) const { return true; }
  bool operator!=(const Uninitialised&) const { return false; }
};

/// A vector of plain data whose new elements are not cleared.
template <class T>
using Buffer = std::vector<T, Uninitialised<T>>;

/// Columns of equal length, aligned and padded so that vector loops need no scalar remainder.
class Columns {
 public:
  static constexpr Index kPadding = 32;

  /// Discards the contents. The padding after each column is zero.
  void resize(Index width, Index size);
  /// Zeroes the padding again, after a loop has written past the end.
  void clear_padding();

  double* operator[](Index column) { return storage_.data() + column * stride_; }
  const double* operator[](Index column) const { return storage_.data() + column * stride_; }
  Index width() const { return width_; }
  Index size() const { return size_; }
  /// From one column to the next.
  Index stride() const { return stride_; }

 private:
  Buffer<double> storage_;
  Index stride_ = 0, width_ = 0, size_ = 0;
};

}  // namespace condist
