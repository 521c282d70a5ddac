#include "windows/select.hpp"

#include "base/kernel_math.hpp"

namespace condist {

using namespace simd;

Slab Slab::around(const Rows& rows, Index column, double centre, double reach) {
  const double period = rows.period(column);
  const double farthest = std::max(centre - rows.low(column), rows.high(column) - centre);
  const bool crosses = period > 0 && period - farthest <= std::min(reach, 0.5 * period);
  const bool covers = reach >= farthest || (period > 0 && reach >= 0.5 * period);
  return {centre, reach, crosses ? period : 0.0, !covers};
}

Index Selection::mark(const Columns& from, const std::vector<Slab>& slabs) {
  constexpr int step = 4;
  const Index size = from.size(), packs = (size + kWidth - 1) / kWidth;
  masks_.assign(packs + 8, 0);

  struct Cut {
    const double* column;
    double centre, reach, period;
  };
  // The stores to the masks could alias anything on the heap, so the cuts are kept on the stack.
  constexpr Index max_cuts = 16;
  Cut cuts[max_cuts];
  std::uint8_t* const masks = masks_.data();
  for (Index next = 0, pass = 0; pass == 0 || next < length(slabs); ++pass) {
    Index count = 0;
    for (; next < length(slabs) && count < max_cuts; ++next) {
      const Slab& slab = slabs[next];
      if (slab.cuts) cuts[count++] = {from[next], slab.centre, slab.reach, slab.period};
    }
    for (Index p = 0; p < packs; p += step) {
      Pack excess[step] = {};
      for (Index c = 0; c < count; ++c) {
        const Cut cut = cuts[c];
        Pack gap[step];
        unroll<step>(
            [&](auto k) { gap[k] = abs(load(cut.column + (p + k) * kWidth) - cut.centre); });
        if (cut.period > 0)
          unroll<step>([&](auto k) { gap[k] = min(gap[k], cut.period - gap[k]); });
        unroll<step>([&](auto k) { excess[k] = max(excess[k], gap[k] - cut.reach); });
      }
      if (pass == 0) {
        unroll<step>([&](auto k) { masks[p + k] = at_most(excess[k], Pack{}); });
      } else {
        unroll<step>([&](auto k) { masks[p + k] &= at_most(excess[k], Pack{}); });
      }
    }
  }
  std::fill_n(masks + packs, 8, 0);
  if (size % kWidth) masks[packs - 1] &= (1u << size % kWidth) - 1;

  count_ = 0;
  for (Index p = 0; p < packs; p += 8) {
    std::uint64_t bits;
    std::memcpy(&bits, masks + p, sizeof bits);
    count_ += popcount(bits);
  }
  return count_;
}

template <class Transform>
void Selection::copy_column(const double* from, double* to, Transform transform) const {
  const std::uint8_t* const masks = masks_.data();
  const Index packs = length(masks_) - 8;
  if (count_ * 16 < packs) {
    // Few rows are kept, so most of the column need not be read.
    for (Index p = 0; p < packs; ++p) {
      if (!masks[p]) continue;
      compress(to, transform(load(from + p * kWidth)), masks[p]);
      to += popcount(masks[p]);
    }
    return;
  }
  for (Index p = 0; p < packs; p += 2) {
    unroll<2>([&](auto k) {
      const unsigned bits = masks[p + k];
      compress(to, transform(load(from + (p + k) * kWidth)), bits);
      to += popcount(bits);
    });
  }
}

void Selection::copy(const Columns& from, Columns& to) const { copy_scaled(from, {}, to); }

void Selection::copy_scaled(const Columns& from, const std::vector<Slab>& slabs,
                            Columns& to) const {
  to.resize(from.width(), count_);
  for (Index j = 0; j < length(slabs); ++j) {
    const double centre = slabs[j].centre, period = slabs[j].period, scale = 1 / slabs[j].reach;
    if (period > 0) {
      copy_column(from[j], to[j],
                  [=](Pack x) { return nearest_image(x - centre, period) * scale; });
    } else {
      copy_column(from[j], to[j], [=](Pack x) { return (x - centre) * scale; });
    }
  }
  for (Index j = length(slabs); j < from.width(); ++j) {
    copy_column(from[j], to[j], [](Pack x) { return x; });
  }
  to.clear_padding();
}

}  // namespace condist
