// Packs of numbers as wide as the target allows. GCC and Clang get vector types with the usual
// operators; other compilers get packs of one.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>

#include "condist/array.hpp"

#if defined(__GNUC__) && !defined(CONDIST_SCALAR)
#define CONDIST_INLINE inline __attribute__((always_inline))
#if defined(__AVX512F__)
#define CONDIST_PACK_BYTES 64
#elif defined(__AVX2__)
#define CONDIST_PACK_BYTES 32
#else
#define CONDIST_PACK_BYTES 16
#endif
#ifdef __clang__
#define CONDIST_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define CONDIST_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, Bits{__VA_ARGS__})
#endif
#ifdef __SSE2__
#include <immintrin.h>
#endif
#else
#define CONDIST_INLINE inline
#define CONDIST_PACK_BYTES 0
#endif

namespace condist::simd {

#if CONDIST_PACK_BYTES
using Pack = double __attribute__((vector_size(CONDIST_PACK_BYTES)));
using Floats = float __attribute__((vector_size(CONDIST_PACK_BYTES)));
using Bits = decltype(Pack{} < Pack{});
#else
using Pack = double;
using Floats = float;
#endif

constexpr Index kWidth = sizeof(Pack) / sizeof(double);
constexpr Index kFloatWidth = sizeof(Floats) / sizeof(float);
constexpr const char* kName = kWidth == 8 ? "avx512" : kWidth == 4 ? "avx2" : "baseline";

CONDIST_INLINE Pack load(const double* from) {
  Pack pack;
  std::memcpy(&pack, from, sizeof pack);
  return pack;
}
CONDIST_INLINE Floats load(const float* from) {
  Floats pack;
  std::memcpy(&pack, from, sizeof pack);
  return pack;
}
CONDIST_INLINE void store(double* to, Pack pack) { std::memcpy(to, &pack, sizeof pack); }
CONDIST_INLINE void store(float* to, Floats pack) { std::memcpy(to, &pack, sizeof pack); }
CONDIST_INLINE Pack splat(double value) { return value - Pack{}; }
CONDIST_INLINE Floats splat(float value) { return value - Floats{}; }

/// These two return `b` where either side is NaN.
template <class T>
CONDIST_INLINE T max(T a, T b) {
  return a > b ? a : b;
}
template <class T>
CONDIST_INLINE T min(T a, T b) {
  return a < b ? a : b;
}

#if CONDIST_PACK_BYTES == 64
CONDIST_INLINE Pack max(Pack a, Pack b) { return _mm512_maskz_max_pd(0xff, a, b); }
CONDIST_INLINE Pack min(Pack a, Pack b) { return _mm512_maskz_min_pd(0xff, a, b); }
CONDIST_INLINE Floats max(Floats a, Floats b) { return _mm512_maskz_max_ps(0xffff, a, b); }
#elif CONDIST_PACK_BYTES == 32
CONDIST_INLINE Pack max(Pack a, Pack b) { return _mm256_max_pd(a, b); }
CONDIST_INLINE Pack min(Pack a, Pack b) { return _mm256_min_pd(a, b); }
CONDIST_INLINE Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
#elif CONDIST_PACK_BYTES && defined(__SSE2__)
CONDIST_INLINE Pack max(Pack a, Pack b) { return _mm_max_pd(a, b); }
CONDIST_INLINE Pack min(Pack a, Pack b) { return _mm_min_pd(a, b); }
#endif

/// Sums the lanes pairwise.
template <class Scalar = double, class T>
CONDIST_INLINE Scalar sum(T pack) {
  constexpr Index width = sizeof(T) / sizeof(Scalar);
#if CONDIST_PACK_BYTES
  if constexpr (width == 2) {
    return pack[0] + pack[1];
  } else {
    typedef Scalar Half __attribute__((vector_size(sizeof(T) / 2)));
    Half halves[2];
    std::memcpy(halves, &pack, sizeof pack);
    return sum<Scalar>(halves[0] + halves[1]);
  }
#else
  static_assert(width == 1);
  return pack;
#endif
}

/// `first`, `first + 1`, and so on.
CONDIST_INLINE Pack lanes_from(Index first) {
  static constexpr double steps[] = {0, 1, 2, 3, 4, 5, 6, 7};
  return load(steps) + static_cast<double>(first);
}

#if CONDIST_PACK_BYTES
CONDIST_INLINE Pack abs(Pack a) { return Pack(Bits(a) & INT64_MAX); }
CONDIST_INLINE Pack sqrt(Pack a) {
  for (Index lane = 0; lane < kWidth; ++lane) a[lane] = std::sqrt(a[lane]);
  return a;
}
CONDIST_INLINE Index lowest_bit(unsigned bits) { return __builtin_ctz(bits); }
CONDIST_INLINE Index popcount(std::uint64_t bits) { return __builtin_popcountll(bits); }

template <int Shift, int... Lane>
CONDIST_INLINE Pack shift_lanes(Pack a, std::integer_sequence<int, Lane...>) {
  return CONDIST_SHUFFLE(Pack{}, a, (Lane + kWidth - Shift)...);
}

/// Lane i becomes the fold of lanes 0 to i. Zero must be neutral for `combine`.
template <int Shift = 1, class Combine>
CONDIST_INLINE Pack scan(Pack a, Combine combine) {
  if constexpr (Shift >= kWidth) {
    return a;
  } else {
    const Pack shifted = shift_lanes<Shift>(a, std::make_integer_sequence<int, kWidth>{});
    return scan<2 * Shift>(combine(a, shifted), combine);
  }
}
CONDIST_INLINE Pack splat_last(Pack a) { return splat(a[kWidth - 1]); }

/// e^x for x below 700, to 1e-14 relative.
CONDIST_INLINE Pack exp(Pack x) {
  constexpr double rounder = 0x1.8p52;
  x = max(x, splat(-700.0));
  const Pack shifted = x * 1.4426950408889634 + rounder, twos = shifted - rounder;
  const Pack r = x - twos * 0.693145751953125 - twos * 1.4286068203094173e-6;
  double term = 1.0 / 39916800;
  Pack series = splat(term);
#pragma GCC unroll 11
  for (int k = 11; k > 0; --k) series = series * r + (term *= k);
  return series * Pack(((Bits(shifted) + 1023) & 2047) << 52);
}
#else
inline Pack abs(Pack a) { return std::fabs(a); }
inline Pack sqrt(Pack a) { return std::sqrt(a); }
inline Index lowest_bit(unsigned bits) {
  Index bit = 0;
  while (!(bits >> bit & 1)) ++bit;
  return bit;
}
inline Index popcount(std::uint64_t bits) {
  Index count = 0;
  for (; bits; bits &= bits - 1) ++count;
  return count;
}
template <class Combine>
Pack scan(Pack a, Combine combine) {
  return combine(a, 0.0);
}
inline Pack splat_last(Pack a) { return a; }
inline Pack exp(Pack x) { return std::exp(x); }
#endif

// at_most gives one bit per lane, set where a <= b. compress stores a whole pack with the lanes
// of `bits` moved to its front.
#if CONDIST_PACK_BYTES == 64
CONDIST_INLINE unsigned at_most(Pack a, Pack b) { return _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ); }
CONDIST_INLINE unsigned at_most(Floats a, Floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
CONDIST_INLINE void compress(double* to, Pack a, unsigned bits) {
  store(to, _mm512_mask_compress_pd(a, static_cast<__mmask8>(bits), a));
}
CONDIST_INLINE void compress(float* to, Floats a, unsigned bits) {
  store(to, _mm512_mask_compress_ps(a, static_cast<__mmask16>(bits), a));
}
#elif CONDIST_PACK_BYTES == 32
CONDIST_INLINE unsigned at_most(Pack a, Pack b) {
  return _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_LE_OQ));
}
CONDIST_INLINE unsigned at_most(Floats a, Floats b) {
  return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LE_OQ));
}
template <int Lanes>
struct CompressTable {
  alignas(32) std::int32_t order[1 << Lanes][8] = {};
  constexpr CompressTable() {
    for (int bits = 0; bits < 1 << Lanes; ++bits) {
      for (int part = 0, kept = 0; part < 8; ++part) {
        if (bits >> (part * Lanes / 8) & 1) order[bits][kept++] = part;
      }
    }
  }
};
template <int Lanes>
CONDIST_INLINE __m256 kept_first(__m256 a, unsigned bits) {
  static constexpr CompressTable<Lanes> table;
  const auto* order = reinterpret_cast<const __m256i*>(table.order[bits]);
  return _mm256_permutevar8x32_ps(a, _mm256_load_si256(order));
}
CONDIST_INLINE void compress(double* to, Pack a, unsigned bits) {
  store(to, _mm256_castps_pd(kept_first<4>(_mm256_castpd_ps(a), bits)));
}
CONDIST_INLINE void compress(float* to, Floats a, unsigned bits) {
  store(to, kept_first<8>(a, bits));
}
#else
#if CONDIST_PACK_BYTES && defined(__SSE2__)
CONDIST_INLINE unsigned at_most(Pack a, Pack b) { return _mm_movemask_pd(_mm_cmple_pd(a, b)); }
CONDIST_INLINE unsigned at_most(Floats a, Floats b) { return _mm_movemask_ps(_mm_cmple_ps(a, b)); }
#elif CONDIST_PACK_BYTES
template <class T>
CONDIST_INLINE unsigned at_most(T a, T b) {
  unsigned bits = 0;
  for (unsigned lane = 0; lane < sizeof a / sizeof a[0]; ++lane) {
    bits |= unsigned{a[lane] <= b[lane]} << lane;
  }
  return bits;
}
#else
inline unsigned at_most(double a, double b) { return a <= b; }
#endif
template <class Scalar, class T>
CONDIST_INLINE void compress(Scalar* to, T a, unsigned bits) {
  Scalar lanes[sizeof a / sizeof *to];
  std::memcpy(lanes, &a, sizeof a);
  for (const Scalar value : lanes) {
    std::memcpy(to, &value, sizeof value);
    to += bits & 1;
    bits >>= 1;
  }
}
#endif

/// Writes first + lane for each lane of `bits`, within a whole pack's room. Returns how many.
CONDIST_INLINE Index append_positions(std::int64_t* to, std::int64_t first, unsigned bits) {
#if CONDIST_PACK_BYTES
  static constexpr std::int64_t steps[] = {0, 1, 2, 3, 4, 5, 6, 7};
  Bits positions;
  std::memcpy(&positions, steps, sizeof positions);
  compress(reinterpret_cast<double*>(to), Pack(positions + first), bits);
#else
  *to = first;
#endif
  return popcount(bits);
}

// A mask holds a truth per lane. `where` gives zero in the false ones.
#if CONDIST_PACK_BYTES == 64
using Mask = __mmask8;
CONDIST_INLINE Mask first_lanes(Index count) {
  return count >= 8 ? 0xff : count > 0 ? static_cast<Mask>((1u << count) - 1) : 0;
}
CONDIST_INLINE Mask and_at_most(Mask mask, Pack a, Pack b) {
  return _mm512_mask_cmp_pd_mask(mask, a, b, _CMP_LE_OQ);
}
CONDIST_INLINE Pack where(Mask mask, Pack a) { return _mm512_maskz_mov_pd(mask, a); }
CONDIST_INLINE unsigned bits(Mask mask) { return mask; }
#else
using Mask = decltype(Pack{} < Pack{});
CONDIST_INLINE Mask first_lanes(Index count) { return lanes_from(0) < static_cast<double>(count); }
CONDIST_INLINE Mask and_at_most(Mask mask, Pack a, Pack b) { return mask & (a <= b); }
#if CONDIST_PACK_BYTES
CONDIST_INLINE Pack where(Mask mask, Pack a) { return Pack(mask & Bits(a)); }
#else
inline Pack where(Mask mask, Pack a) { return mask ? a : 0.0; }
#endif
CONDIST_INLINE unsigned bits(Mask mask) { return at_most(splat(1.0), where(mask, splat(1.0))); }
#endif

// Tests many intervals with one comparison, since comparisons are slower than arithmetic. `strays`
// starts as zero and gains set bits in each lane whose x lies outside [low, high].
#if CONDIST_PACK_BYTES
CONDIST_INLINE Pack add_strays(Pack strays, Pack x, Pack low, Pack high) {
  return Pack(Bits(strays) | (Bits(min(high, max(low, x))) ^ Bits(x)));
}
CONDIST_INLINE Mask without_strays(Mask mask, Pack strays) {
#if CONDIST_PACK_BYTES == 64
  return _mm512_mask_testn_epi64_mask(mask, __m512i(strays), __m512i(strays));
#else
  return mask & (Bits(strays) == 0);
#endif
}
#else
inline Pack add_strays(Pack strays, Pack x, Pack low, Pack high) {
  return strays + (x < low || x > high);
}
inline Mask without_strays(Mask mask, Pack strays) { return mask && strays == 0; }
#endif

#if CONDIST_PACK_BYTES
CONDIST_INLINE void prefetch(const void* address) { __builtin_prefetch(address); }

/// A pack's worth of floats, as doubles.
CONDIST_INLINE Pack widen(const float* from) {
#if CONDIST_PACK_BYTES == 64
  return _mm512_maskz_cvtps_pd(0xff, _mm256_loadu_ps(from));
#elif CONDIST_PACK_BYTES == 32
  return _mm256_cvtps_pd(_mm_loadu_ps(from));
#else
  return Pack{from[0], from[1]};
#endif
}

// Swaps the off-diagonal blocks of side `Side` between two rows of a square.
template <int Side, int... Lane>
CONDIST_INLINE void swap_blocks(Pack& upper, Pack& lower, std::integer_sequence<int, Lane...>) {
  const Pack first = CONDIST_SHUFFLE(upper, lower, (Lane & Side ? Lane - Side + kWidth : Lane)...);
  lower = CONDIST_SHUFFLE(upper, lower, (Lane & Side ? Lane + kWidth : Lane + Side)...);
  upper = first;
}
template <int Side = 1>
CONDIST_INLINE void transpose(Pack (&square)[kWidth]) {
  if constexpr (Side < kWidth) {
#pragma GCC unroll 8
    for (int row = 0; row < kWidth; ++row) {
      if (row & Side) continue;
      swap_blocks<Side>(square[row], square[row | Side], std::make_integer_sequence<int, kWidth>{});
    }
    transpose<2 * Side>(square);
  }
}

/// The greatest lane, or 0 if that is more.
CONDIST_INLINE double greatest(Pack a) {
  return scan(a, [](Pack x, Pack y) { return max(x, y); })[kWidth - 1];
}
#else
inline void prefetch(const void*) {}
inline Pack widen(const float* from) { return *from; }
inline void transpose(Pack (&)[1]) {}
inline double greatest(Pack a) { return max(a, 0.0); }
#endif

/// The inner product of two padded columns, of which one has zero padding.
inline double dot(const double* a, const double* b, Index size) {
  Pack even{}, odd{};
  for (Index i = 0; i < size; i += 2 * kWidth) {
    even += load(a + i) * load(b + i);
    odd += load(a + i + kWidth) * load(b + i + kWidth);
  }
  return sum(even + odd);
}

/// Calls body(0), ..., body(Count - 1) with compile-time indices, so arrays stay in registers.
template <class Body, int... I>
CONDIST_INLINE void unroll(Body body, std::integer_sequence<int, I...>) {
  (body(std::integral_constant<int, I>{}), ...);
}
template <int Count, class Body>
CONDIST_INLINE void unroll(Body body) {
  unroll(body, std::make_integer_sequence<int, Count>{});
}

}  // namespace condist::simd
