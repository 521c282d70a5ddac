#include "linalg/gram.hpp"

#include <algorithm>
#include <array>

#include "base/simd.hpp"
#include "condist/limits.hpp"
#include "condist/parallel.hpp"

namespace condist {
namespace {

using namespace simd;

constexpr Index kBlock = 512;
// A tile's sums must fit in registers: AVX-512 has 32 and the others 16.
constexpr int kTile = kWidth == 8 ? 5 : 3;

const double* ones() {
  alignas(64) static const auto values = [] {
    std::array<double, kBlock + Columns::kPadding> all;
    all.fill(1.0);
    return all;
  }();
  return values.data();
}

template <int Height, bool Diagonal>
void add_tile(const double* const* left, const double* const* top, const double* weight, Index size,
              double* gram, Index stride) {
  constexpr int width = Diagonal ? Height : kTile;
  Pack sums[Height][width] = {};
  for (Index i = 0; i < size; i += kWidth) {
    Pack across[width];
    unroll<width>([&](auto b) { across[b] = load(top[b] + i); });
    const Pack w = load(weight + i);
    unroll<Height>([&](auto a) {
      const Pack down = w * load(left[a] + i);
      unroll<Diagonal ? a + 1 : width>([&](auto b) { sums[a][b] += down * across[b]; });
    });
  }
  unroll<Height>([&](auto a) {
    unroll<Diagonal ? a + 1 : width>([&](auto b) { gram[a * stride + b] += sum(sums[a][b]); });
  });
}

}  // namespace

void add_gram(const std::vector<const double*>& columns, const double* weight, Index size,
              double* gram, Index stride) {
  const Index count = length(columns);
  if (count == kTile + 1) {
    return add_tile<kTile + 1, true>(columns.data(), columns.data(), weight, size, gram, stride);
  }
  for (Index a = 0; a < count; a += kTile) {
    unroll<kTile>([&](auto less) {
      constexpr int height = kTile - less;
      if (height != std::min<Index>(kTile, count - a)) return;
      double* const row = gram + a * stride;
      for (Index b = 0; b < a; b += kTile) {
        add_tile<height, false>(&columns[a], &columns[b], weight, size, row + b, stride);
      }
      add_tile<height, true>(&columns[a], &columns[a], weight, size, row + a, stride);
    });
  }
}

Basis::Basis(Index columns, int degree, Index curved) : terms_{{0, 0, 0, 1.0}}, ends_{1} {
  require(degree >= 0 && degree <= kMaxDegree, "the degree is out of range");
  for (Index order = 1, first = 0; order <= degree; ++order) {
    const Index last = terms();
    for (Index parent = first; parent < last; ++parent) {
      const Term from = terms_[parent];
      for (Index j = from.column; j < (order == 1 ? columns : curved); ++j) {
        const int power = j == from.column ? from.power + 1 : 1;
        terms_.push_back({parent, j, power, from.factor / power});
        require(terms() <= kMaxTerms, "the polynomial basis has too many terms");
      }
    }
    first = last;
    ends_.push_back(terms());
  }
}

void Design::expand(const Basis& basis, Index terms, const Columns& u, Index first, Index size) {
  if (products_.width() < terms || products_.size() < size) products_.resize(terms, size);
  columns_.assign(1, ones());
  for (Index a = 1; a < terms; ++a) {
    const double* const column = u[basis.column(a)] + first;
    if (basis.parent(a) == 0) {
      columns_.push_back(column);
      continue;
    }
    const double* const parent = columns_[basis.parent(a)];
    double* const product = products_[a];
    for (Index i = 0; i < size; i += 4 * kWidth) {
      unroll<4>([&](auto k) {
        const Index at = i + k * kWidth;
        store(product + at, load(parent + at) * load(column + at));
      });
    }
    columns_.push_back(product);
  }
}

void Design::gram(const Basis& basis, Index terms, const Columns& u, const double* weight,
                  Vector& out) {
  out.assign(terms * terms, 0.0);
  for (Index first = 0; first < u.size(); first += kBlock) {
    if (first % (64 * kBlock) == 63 * kBlock) checkpoint();
    const Index size = std::min(kBlock, u.size() - first);
    expand(basis, terms, u, first, size);
    add_gram(columns_, weight + first, size, out.data(), terms);
  }
}

void Design::project(const Basis& basis, const Columns& u, const double* values, Vector& out) {
  out.assign(basis.terms(), 0.0);
  for (Index first = 0; first < u.size(); first += kBlock) {
    const Index size = std::min(kBlock, u.size() - first);
    expand(basis, basis.terms(), u, first, size);
    for (Index a = 0; a < basis.terms(); ++a) out[a] += dot(columns_[a], values + first, size);
  }
}

void Design::evaluate(const Basis& basis, Span<double> coefficients, const Columns& u,
                      const double* weight, double* out) {
  const Index terms = coefficients.size();
  for (Index first = 0; first < u.size(); first += kBlock) {
    const Index size = std::min(kBlock, u.size() - first);
    expand(basis, terms, u, first, size);
    const double* const* const columns = columns_.data();
    for (Index i = 0; i < size; i += 4 * kWidth) {
      Pack value[4];
      unroll<4>([&](auto k) { value[k] = splat(coefficients[0]); });
      for (Index a = 1; a < terms; ++a) {
        unroll<4>([&](auto k) { value[k] += coefficients[a] * load(columns[a] + i + k * kWidth); });
      }
      if (weight) unroll<4>([&](auto k) { value[k] *= load(weight + first + i + k * kWidth); });
      unroll<4>([&](auto k) { store(out + first + i + k * kWidth, value[k]); });
    }
  }
}

}  // namespace condist
