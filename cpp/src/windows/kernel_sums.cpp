#include "windows/kernel_sums.hpp"

#include <algorithm>

#include "base/kernel_math.hpp"
#include "base/sort.hpp"
#include "condist/parallel.hpp"

namespace condist {
namespace {

using namespace simd;

constexpr int kStep = 4;
constexpr Index kStride = kStep * kWidth;
// Sorted rows are tested against a response's bandwidth this many at a time.
constexpr Index kRun = 128;

enum class Response { none, framed, general };
template <Response Kind>
using Is = std::integral_constant<Response, Kind>;

Factor factor_of(const double* column, double centre, double h, double period) {
  // The margin covers the rounding of a gap taken across the seam.
  const double margin = h + 1e-15 * period;
  const bool crosses = period > 0 && (centre <= margin || period - centre <= margin);
  const int images = crosses && 2 * h >= period ? static_cast<int>(h / period + 0.5) : 0;
  return {column, centre, h, 1 / h, crosses ? period : 0.0, images};
}

template <int Power, int Packs>
CONDIST_INLINE void multiply(Pack (&product)[Packs], const Factor& f, Index at) {
  const Pack h = splat(f.h), inverse = splat(f.inverse_h);
  Pack gap[Packs];
  unroll<Packs>([&](auto k) { gap[k] = load(f.column + at + k * kWidth) - f.centre; });
  if (f.period > 0)
    unroll<Packs>([&](auto k) { gap[k] = min(abs(gap[k]), f.period - abs(gap[k])); });
  Pack value[Packs];
  unroll<Packs>([&](auto k) { value[k] = kernel_at<Power>(gap[k], h, inverse); });
  for (int image = 1; image <= f.images; ++image) {
    unroll<Packs>([&](auto k) {
      value[k] += kernel_at<Power>(gap[k] - image * f.period, h, inverse) +
                  kernel_at<Power>(gap[k] + image * f.period, h, inverse);
    });
  }
  unroll<Packs>([&](auto k) { product[k] *= value[k]; });
}

// The rows' own weights, with zeros past the end.
CONDIST_INLINE void start(Pack (&product)[kStep], const double* weight, Index at, Index size) {
  if (weight) {
    unroll<kStep>([&](auto k) { product[k] = load(weight + at + k * kWidth); });
  } else if (at + kStride <= size) {
    unroll<kStep>([&](auto k) { product[k] = splat(1.0); });
  } else {
    unroll<kStep>([&](auto k) {
      product[k] = lanes_from(at + k * kWidth) < static_cast<double>(size) ? splat(1.0) : Pack{};
    });
  }
}

void add_covariate_factors(const Boxes& boxes, Index query, const Columns& candidates,
                           std::vector<Factor>& factors) {
  for (Index j = 0; j < boxes.rows().numeric(); ++j) {
    const double period = boxes.rows().period(j);
    double h = boxes.reach(query, j);
    // Widening another column must not multiply this one's images without end.
    if (period > 0) h = std::min(h, kMaxPeriodsPerBandwidth * period);
    factors.emplace_back() = factor_of(candidates[j], boxes.centre(query, j), h, period);
  }
}

// The distance between two intervals, which is negative if they overlap.
double apart(double low, double high, double other_low, double other_high, double period) {
  const double direct = std::max(low - other_high, other_low - high);
  if (period == 0) return direct;
  return std::min(direct, period - std::max(high - other_low, other_high - low));
}

const double* weights_of(const Rows& rows, const Columns& candidates) {
  return rows.weighted() ? candidates[rows.weight_column()] : nullptr;
}

}  // namespace

DensityPoints::DensityPoints(const Rows& rows, Matrix points, const DensityOptions& options) {
  require(points.cols == rows.responses() && points.cols > 0,
          "the points must have the same columns as y");
  const auto wrapped = [&](Index i, Index j) { return wrap(points[i][j], rows.period_y(j)); };
  if (options.grid) {
    Sorter sorter;
    for (const Keyed& item : sorter.sort(points.rows, [&](Index i) { return wrapped(i, 0); })) {
      order.push_back(item.index);
    }
  }
  values.resize(points.cols, points.rows);
  for (Index j = 0; j < points.cols; ++j) {
    for (Index i = 0; i < points.rows; ++i) values[j][i] = wrapped(options.grid ? order[i] : i, j);
  }
}

// Scales the covariates about the tile's centre where that keeps their precision. This resolves
// the seam once per tile, and saves each pair of a row and a query a multiplication.
bool KernelSums::frame(const Boxes& boxes, Span<Index> tile, const Columns& candidates,
                       double inverse_h) {
  const Rows& rows = boxes.rows();
  if (tile.size() < 4) return false;
  slabs_.clear();
  for (Index j = 0; j < rows.numeric(); ++j) {
    const double reach = boxes.reach(tile[0], j), period = rows.period(j);
    double low = boxes.centre(tile[0], j), high = low;
    for (const Index query : tile) {
      if (boxes.reach(query, j) != reach) return false;
      low = std::min(low, boxes.centre(query, j));
      high = std::max(high, boxes.centre(query, j));
    }
    const double half = high / 2 - low / 2;
    if (!(half <= 2 * reach) || (period > 0 && half + reach > 0.499 * period)) return false;
    slabs_.push_back(Slab::around(rows, j, low + half, half + reach));
    slabs_[j].reach = reach;
  }
  // Sorted responses are framed too, a run at a time; see `paired`.
  const Index d = rows.numeric(), size = candidates.size();
  framed_.resize(d + 1, size);
  for (Index j = 0; j < d; ++j) {
    const double centre = slabs_[j].centre, period = slabs_[j].period, scale = 1 / slabs_[j].reach;
    const double* const from = candidates[j];
    double* const to = framed_[j];
    for (Index i = 0; i < size; i += kWidth) {
      const Pack gap = load(from + i) - centre;
      store(to + i, (period > 0 ? nearest_image(gap, period) : gap) * scale);
    }
  }
  const double* const y = candidates[rows.response_column()];
  for (Index i = 0; rows.sorted() && i < size; i += kWidth) {
    store(framed_[d] + i, (load(y + i) - y[i / kRun * kRun]) * inverse_h);
  }
  return true;
}

template <int Power, bool Framed>
void KernelSums::paired(const Boxes& boxes, Span<Index> tile, const Columns& candidates,
                        const DensityPoints& points, const Vector& h) {
  const Rows& rows = boxes.rows();
  const Index d = rows.numeric(), count = d + rows.responses(), size = candidates.size();
  const double* const weight = weights_of(rows, candidates);
  const double* const y = candidates[rows.response_column()];
  const double* const framed_y = Framed ? framed_[d] : nullptr;
  factors_.clear();
  for (const Index query : tile) {
    add_covariate_factors(boxes, query, candidates, factors_);
    for (Index j = 0; Framed && j < d; ++j) {
      Factor& factor = factors_[factors_.size() - d + j];
      factor.column = framed_[j];
      factor.centre = (factor.centre - slabs_[j].centre) * factor.inverse_h;
    }
    for (Index j = 0; j < rows.responses(); ++j) {
      factors_.push_back(factor_of(candidates[rows.response_column(j)], points.values[j][query],
                                   h[j], rows.period_y(j)));
    }
  }
  // Every query of the tile reads a block while it is in the first-level cache.
  const Index block = std::max<Index>(1, 4096 / count / kRun) * kRun;
  for (Index first = 0; first < size; first += block) {
    if (first / block % 64 == 63) checkpoint();
    const Index last = std::min(size, first + block);
    for (Index t = 0; t < tile.size(); ++t) {
      const Factor* const factors = &factors_[t * count];
      Pack below[kStep] = {}, above[kStep] = {};
      const auto add_rows = [&](Index from, Index to, auto response, double framed_centre) {
        for (Index i = from; i < to; i += kStride) {
          Pack product[kStep];
          Index j = 0;
          if constexpr (Framed) {
            const auto kernel = [&](Index column, Index k) {
              return taper<Power>(load(factors[column].column + i + k * kWidth) -
                                  factors[column].centre);
            };
            if (weight || i + kStride > size) {
              start(product, weight, i, size);
            } else {
              unroll<kStep>([&](auto k) { product[k] = kernel(0, k); });
              j = 1;
            }
            for (; j < d; ++j) unroll<kStep>([&](auto k) { product[k] *= kernel(j, k); });
          } else {
            start(product, weight, i, size);
            for (; j < d; ++j) multiply<Power>(product, factors[j], i);
          }
          unroll<kStep>([&](auto k) { below[k] += product[k]; });
          if constexpr (response == Response::framed) {
            unroll<kStep>([&](auto k) {
              above[k] +=
                  product[k] * taper<Power>(load(framed_y + i + k * kWidth) - framed_centre);
            });
          } else if constexpr (response == Response::general) {
            for (; j < count; ++j) multiply<Power>(product, factors[j], i);
            unroll<kStep>([&](auto k) { above[k] += product[k]; });
          }
        }
      };
      const Factor& first_y = factors[d];
      for (Index from = first; from < last; from += kRun) {
        const Index to = std::min(last, from + kRun);
        const double low = y[from], high = y[to - 1], period = first_y.period;
        double gap = first_y.centre - low;
        gap += gap > period / 2 ? -period : gap < -period / 2 ? period : 0.0;
        const bool one_image = period == 0 || high - low + h[0] < period / 2;
        if (rows.sorted() && apart(low, high, first_y.centre, first_y.centre, period) > h[0]) {
          add_rows(from, to, Is<Response::none>{}, 0.0);
        } else if (Framed && rows.sorted() && count == d + 1 && high - low < 4 * h[0] &&
                   one_image) {
          add_rows(from, to, Is<Response::framed>{}, gap * first_y.inverse_h);
        } else {
          add_rows(from, to, Is<Response::general>{}, 0.0);
        }
      }
      denominators[t] += sum((below[0] + below[1]) + (below[2] + below[3]));
      numerators[t] += sum((above[0] + above[1]) + (above[2] + above[3]));
    }
  }
}

// A banded matrix product: a block of sorted rows meets only the points near its responses. Where
// the kernel covers the whole block it is a polynomial, and the block's moments replace its rows.
template <int Power>
void KernelSums::grid(const Boxes& boxes, Span<Index> tile, const Columns& candidates,
                      const DensityPoints& points, const Vector& h) {
  constexpr Index block = 128;
  constexpr int together = 8, moments = 2 * Power + 1;
  const Rows& rows = boxes.rows();
  const Index d = rows.numeric(), q = rows.responses(), size = candidates.size();
  const Index count = points.values.size(), padded = (tile.size() / together + 1) * together;
  const double* const weight = weights_of(rows, candidates);
  const double period = rows.period_y(0), inverse = 1 / h[0];
  factors_.clear();
  for (const Index query : tile) add_covariate_factors(boxes, query, candidates, factors_);
  point_factors_.resize(q * block);
  row_kernels_.resize(padded, block + moments);
  for (Index t = tile.size(); t < padded; ++t) std::fill_n(row_kernels_[t], block + moments, 0.0);
  point_kernels_.resize(1, block * kWidth);
  double* const kernels = point_kernels_[0];
  const Index stride = row_kernels_.stride();

  for (Index first = 0; first < size; first += block) {
    checkpoint();
    const Index used = std::min(block, size - first);
    const double* const y = candidates[rows.response_column()] + first;
    const auto range = std::minmax_element(y, y + used);
    const double lowest = *range.first, highest = *range.second;
    const double half = (highest - lowest) / 2, middle = lowest + half;
    const bool narrow = q == 1 && half < h[0] && (period == 0 || 2 * h[0] < period);
    alignas(64) double offsets[block] = {};
    for (Index i = 0; narrow && i < used; ++i) offsets[i] = (y[i] - middle) * inverse;
    for (Index t = 0; t < tile.size(); ++t) {
      Pack sums[moments] = {};
      for (Index i = 0; i < used; i += kStride) {
        Pack product[kStep];
        start(product, weight, first + i, size);
        for (Index j = 0; j < d; ++j) multiply<Power>(product, factors_[t * d + j], first + i);
        unroll<kStep>([&](auto k) {
          store(row_kernels_[t] + i + k * kWidth, product[k]);
          const Pack v = load(offsets + i + k * kWidth);
          unroll<moments>([&](auto a) { sums[a] += a ? product[k] *= v : product[k]; });
        });
      }
      unroll<moments>([&](auto a) { row_kernels_[t][block + a] = sum(sums[a]); });
      denominators[t] += row_kernels_[t][block];
    }
    for (Index i = 0; i < used; ++i) {
      for (Index j = 0; j < q; ++j) {
        const double centre = candidates[rows.response_column(j)][first + i];
        point_factors_[i * q + j] = factor_of(points.values[j], centre, h[j], rows.period_y(j));
      }
    }

    for (Index at = 0; at < count; at += kWidth) {
      const double low = points.values[0][at];
      const double high = points.values[0][std::min(at + kWidth, count) - 1];
      if (apart(low, high, lowest, highest, period) > h[0]) continue;
      Pack gap = load(points.values[0] + at) - middle;
      if (period > 0) gap = nearest_image(gap, period);
      const bool covered =
          narrow && popcount(at_most(abs(gap) + half, splat(0.999 * h[0]))) == kWidth;
      if (covered) {
        // The coefficients in v of (1 - (u - v)^2)^Power.
        const Pack u = gap * inverse;
        Pack terms[moments + 2] = {};
        terms[2] = splat(1.0);
        for (int power = 0; power < Power; ++power) {
          for (int a = moments + 1; a >= 2; --a) {
            terms[a] = (1.0 - u * u) * terms[a] + 2.0 * u * terms[a - 1] - terms[a - 2];
          }
        }
        unroll<moments>([&](auto a) { store(kernels + a * kWidth, terms[a + 2]); });
      } else {
        for (Index i = 0; i < used; ++i) {
          Pack product[1] = {splat(1.0)};
          for (Index j = 0; j < q; ++j) multiply<Power>(product, point_factors_[i * q + j], at);
          store(kernels + i * kWidth, product[0]);
        }
      }
      const Index depth = covered ? moments : used;
      for (Index t = 0; t < tile.size(); t += together) {
        const double* const from = row_kernels_[t] + (covered ? block : 0);
        Pack sums[together] = {};
        for (Index i = 0; i < depth; ++i) {
          unroll<together>(
              [&](auto a) { sums[a] += from[a * stride + i] * load(kernels + i * kWidth); });
        }
        unroll<together>([&](auto a) {
          if (t + a >= tile.size()) return;
          double* const out = &numerators[(t + a) * width + at];
          store(out, load(out) + sums[a]);
        });
      }
    }
  }
}

void KernelSums::compute(const Boxes& boxes, Span<Index> tile, const Columns& candidates,
                         const DensityPoints& points, const DensityOptions& options) {
  width = options.grid ? points.values.size() + kStride : 1;
  denominators.assign(tile.size(), 0.0);
  numerators.assign(tile.size() * width, 0.0);
  with_power(options.kernel, [&](auto power) {
    if (options.grid) {
      grid<power>(boxes, tile, candidates, points, options.bandwidth_y);
    } else if (power > 0 && frame(boxes, tile, candidates, 1 / options.bandwidth_y[0])) {
      paired<power, (power > 0)>(boxes, tile, candidates, points, options.bandwidth_y);
    } else {
      paired<power, false>(boxes, tile, candidates, points, options.bandwidth_y);
    }
  });
}

}  // namespace condist
