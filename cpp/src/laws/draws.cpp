#include "laws/draws.hpp"

#include <algorithm>
#include <array>

#include "base/kernel_math.hpp"
#include "base/steps.hpp"
#include "condist/parallel.hpp"
#include "laws/scalar_law.hpp"

namespace condist {
namespace {

constexpr int kCells = 1024;
using Table = std::array<double, kCells + 2>;

// The kernel's quantile at p = s^2 / 2 is nearly linear in s, so that interpolating it in s moves
// the CDF by less than 1e-6.
const Table& quantile_table(Kernel kernel) {
  return with_power(kernel, [](auto power) -> const Table& {
    static const Table table = [] {
      Table values{-1.0};
      for (int i = 1; i < kCells; ++i) {
        double low = values[i - 1], high = 0;
        for (int halving = 0; halving < 40; ++halving) {
          const double middle = (low + high) / 2;
          const bool short_of =
              kernel_cdf<decltype(power)::value>(middle) < 0.5 * i * i / kCells / kCells;
          (short_of ? low : high) = middle;
        }
        values[i] = low;
      }
      return values;
    }();
    return table;
  });
}

double kernel_quantile(const Table& table, double p) {
  const double position = kCells * std::sqrt(2 * std::max(0.0, std::min(p, 1 - p)));
  const int cell = static_cast<int>(position);
  return std::copysign(table[cell] + (position - cell) * (table[cell + 1] - table[cell]), p - 0.5);
}

}  // namespace

void Draws::draw(const Mixture& mixture, Index coordinate, const Axis& axis, Kernel kernel,
                 const double* uniforms, Index count, double* out) {
  const Index size = mixture.size();
  sums_.resize(size + 1);
  double total = sums_[0] = 0;
  for (Index k = 0; k < size; ++k) sums_[k + 1] = total += mixture.weights[k];
  sums_[size] = kInfinity;

  // Each cell of the guide names the first component that a number in it can pick.
  const Index cells = count * 8 > size ? std::min(8 * size, size + count) : 0;
  guide_.resize(cells + 1);
  for (Index cell = 0, k = 0; cells > 0 && cell <= cells; ++cell) {
    while (sums_[k + 1] * cells <= cell) ++k;
    guide_[cell] = k;
  }

  const Table& table = quantile_table(kernel);
  const Mixture::Spread& spread = mixture.spreads[coordinate];
  const double* const centre = mixture.centre(coordinate);
  const double stretch = 1 / (1 - mixture.tail), from = axis.floor(), to = axis.ceiling();
  const auto search = [&](double u) {
    return first_not(&sums_[1], size - 1, [=](double s) { return s <= u; });
  };
  const auto from_tail = [&, lent = mixture.tail_at_atoms(coordinate, axis)](double p) {
    if (spread.tail_scale == 0) return spread.tail_centre;
    if (p < lent) {
      const Index k = search(p / lent);
      if (!axis.resolves(centre[k], mixture.width(coordinate, k))) return centre[k];
      p = (p / lent - sums_[k]) / mixture.weights[k];
    } else {
      p = (p - lent) / (1 - lent);
    }
    return Tail(axis, spread.tail_centre, spread.tail_scale)
        .quantile(std::clamp(p, 1e-16, 1 - 1e-16));
  };
  for (Index i = 0; i < count; ++i) {
    if (i % 65536 == 65535) checkpoint();
    double y;
    if (uniforms[i] < mixture.tail) {
      y = from_tail(uniforms[i] / mixture.tail);
    } else {
      const double u = std::min((uniforms[i] - mixture.tail) * stretch, 1.0);
      Index k = cells > 0 ? guide_[static_cast<Index>(u * cells)] : search(u);
      while (sums_[k + 1] <= u) ++k;
      y = centre[k];
      if (const double width = mixture.width(coordinate, k); axis.resolves(y, width)) {
        y += width * kernel_quantile(table, (u - sums_[k]) / mixture.weights[k]);
        if (y < from || y >= to) y = axis.fold(y);
      }
    }
    out[i] = axis.whole ? std::clamp(round_whole(y), axis.low, axis.high) : y;
  }
}

}  // namespace condist
