#include "condist/rows.hpp"

#include <algorithm>
#include <limits>

#include "base/kernel_math.hpp"
#include "base/sort.hpp"
#include "condist/parallel.hpp"

namespace condist {
namespace {

Vector periods_of(const Vector& given, Index columns) {
  require(columns >= 0 && (given.empty() || length(given) == columns),
          "there must be one period per column");
  for (const double period : given) require(period >= 0, "a period must not be negative");
  return given.empty() ? Vector(columns, 0.0) : given;
}

}  // namespace

void Totals::merge(const Totals& other) {
  require(other.low.size() == low.size() && other.high.size() == high.size(),
          "partitions must have the same columns");
  if (const double most = std::max(heaviest, other.heaviest); most > 0) {
    relative_total =
        relative_total * (heaviest / most) + other.relative_total * (other.heaviest / most);
    heaviest = most;
  }
  size += other.size;
  counted = counted && other.counted;
  for (Index j = 0; j < length(low); ++j) low[j] = std::min(low[j], other.low[j]);
  for (Index j = 0; j < length(high); ++j) high[j] = std::max(high[j], other.high[j]);
}

Rows::Rows(Matrix x, Matrix y, const Options& options, int threads)
    : period_(periods_of(options.period, x.cols - options.categorical)),
      period_y_(periods_of(options.period_y, y.cols)),
      given_(x.rows),
      covariates_(x.cols),
      weighted_(!options.weight.empty()),
      numbered_(options.numbered),
      sorted_(options.sorted && y.cols > 0) {
  const auto& weight = options.weight;
  require(options.categorical >= 0, "categorical must not be negative");
  require(y.cols == 0 || y.rows == x.rows, "x and y must have the same number of rows");
  require(!weighted_ || weight.size() == x.rows, "there must be one weight per row");

  std::vector<Index> kept;
  Totals& all = totals_;
  for (Index i = 0; i < weight.size(); ++i) {
    if (!(weight[i] > 0)) continue;
    kept.push_back(i);
    all.heaviest = std::max(all.heaviest, weight[i]);
    all.counted = all.counted && weight[i] < 0x1p53 && weight[i] == std::floor(weight[i]);
  }
  const Index size = all.size = weighted_ ? length(kept) : x.rows;
  for (const Index i : kept) all.relative_total += weight[i] / all.heaviest;
  if (options.whole) all = *options.whole;
  require(all.size > 0, "there must be a row of positive weight");
  total_weight_ =
      all.heaviest > 0 && all.counted ? std::round(all.relative_total * all.heaviest) : all.size;

  const auto source = [&](Index i) { return weighted_ ? kept[i] : i; };
  Sorter sorter;
  const auto& ranked = sorter.sort(
      sorted_ ? size : 0, [&](Index i) { return wrap(y[source(i)][0], period_y_[0]); }, threads);

  constexpr Index block = 4096;
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Index d = numeric();
  threads = threads_worth(2.0 * size * (x.cols + y.cols), threads);
  Vector lows(threads * d, infinity), highs(threads * d, -infinity);
  columns_.resize(x.cols + y.cols + weighted_ + numbered_, size);
  parallel_blocks(size, block, threads, [&](Index first, Index last, int worker) {
    Index from[block];
    for (Index i = first; i < last; ++i) from[i - first] = source(sorted_ ? ranked[i].index : i);
    const auto fill = [&](Index column, auto value) {
      double* const to = columns_[column];
      for (Index i = first; i < last; ++i) to[i] = value(from[i - first]);
    };
    for (Index j = 0; j < d; ++j) {
      double low = lows[worker * d + j], high = highs[worker * d + j];
      fill(j, [&, period = period_[j]](Index i) {
        const double value = wrap(x[i][j], period);
        low = std::min(low, value);
        high = std::max(high, value);
        return value;
      });
      lows[worker * d + j] = low;
      highs[worker * d + j] = high;
    }
    for (Index j = d; j < x.cols; ++j) fill(j, [&](Index i) { return x[i][j]; });
    for (Index j = 0; j < y.cols; ++j) {
      fill(response_column(j),
           [&, period = period_y_[j]](Index i) { return wrap(y[i][j], period); });
    }
    if (weighted_) {
      fill(weight_column(), [&](Index i) {
        return all.counted ? weight[i] : weight[i] / all.heaviest * (all.size / all.relative_total);
      });
    }
    if (numbered_) fill(number_column(), [](Index i) { return static_cast<double>(i); });
  });

  if (!options.whole) {
    all.low.assign(d, infinity);
    all.high.assign(d, -infinity);
  }
  require(length(all.low) == d && length(all.high) == d, "the totals must have the columns of x");
  for (Index k = 0; k < threads * d; ++k) {
    all.low[k % d] = std::min(all.low[k % d], lows[k]);
    all.high[k % d] = std::max(all.high[k % d], highs[k]);
  }
}

Blocks::Blocks(std::vector<Index> block, Vector leaving, Index buffer, double correlation)
    : block_(std::move(block)),
      leaving_(std::move(leaving)),
      buffer_(buffer),
      correlation_(correlation) {
  require(row_by_row() ? buffer == 0 && correlation == 0 : length(block_) == rows(),
          "there must be one block per row");
  for (const Index own : block_) require(own >= 0, "a row's block is negative");
  require(all_within(leaving_, 0, 1), "the share that leaves must be in [0, 1]");
  require(buffer >= 0, "the buffer is negative");
  require(correlation >= 0 && correlation <= 1, "the correlation must be in [0, 1]");
}

std::vector<Index> rows_near(Matrix x, Matrix queries, const Vector& bandwidth,
                             const Vector& period, int threads) {
  using namespace simd;
  constexpr Index block = 512, task = 64 * block;
  require(queries.cols == x.cols && length(bandwidth) == x.cols && length(period) == x.cols,
          "the queries, bandwidths and periods must match x");
  std::vector<std::vector<Index>> found((x.rows + task - 1) / task);
  parallel_blocks(
      x.rows, task, threads_worth(1.0 * x.size(), threads), [&](Index from, Index to, int) {
        Columns part;
        part.resize(x.cols, block);
        for (Index first = from; first < to; first += block) {
          const Index size = std::min(block, to - first);
          for (Index j = 0; j < x.cols; ++j) {
            const double* const column = x[first] + j;
            double* const values = part[j];
            for (Index i = 0; i < size; ++i) values[i] = column[i * x.cols];
            const double lap = period[j];
            if (lap == 0 || all_within({values, size}, 0, std::nextafter(lap, 0.0))) continue;
            for (Index i = 0; i < size; ++i) values[i] = wrap(values[i], lap);
          }
          unsigned near[block / kWidth] = {};
          for (Index query = 0; query < queries.rows; ++query) {
            Mask inside[block / kWidth];
            for (Index i = 0; i < size; i += kWidth) inside[i / kWidth] = first_lanes(size - i);
            for (Index j = 0; j < x.cols; ++j) {
              const double centre = wrap(queries[query][j], period[j]), lap = period[j];
              const Pack reach = splat(bandwidth[j] * (1 + 1e-14) + 1e-14 * lap);
              for (Index i = 0; i < size; i += kWidth) {
                const Pack gap = abs(load(part[j] + i) - centre);
                inside[i / kWidth] =
                    and_at_most(inside[i / kWidth], lap > 0 ? min(gap, lap - gap) : gap, reach);
              }
            }
            for (Index i = 0; i < size; i += kWidth) near[i / kWidth] |= bits(inside[i / kWidth]);
          }
          for (Index i = 0; i < size; i += kWidth) {
            for (unsigned rest = near[i / kWidth]; rest; rest &= rest - 1) {
              found[from / task].push_back(first + i + lowest_bit(rest));
            }
          }
        }
      });
  std::vector<Index> all;
  for (const auto& part : found) all.insert(all.end(), part.begin(), part.end());
  return all;
}

}  // namespace condist
