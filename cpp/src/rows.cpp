#include "condist/rows.hpp"

#include <algorithm>
#include <limits>

#include "condist/parallel.hpp"
#include "kernel_math.hpp"
#include "sort.hpp"

namespace condist {
namespace {

Vector periods_of(const Vector& given, Index columns) {
  require(columns >= 0 && (given.empty() || length(given) == columns),
          "there must be one period per column");
  for (const double period : given) require(period >= 0, "a period must not be negative");
  return given.empty() ? Vector(columns, 0.0) : given;
}

}  // namespace

Rows::Rows(Matrix x, Matrix y, const Options& options, int threads)
    : period_(periods_of(options.period, x.cols - options.categorical)),
      period_y_(periods_of(options.period_y, y.cols)),
      covariates_(x.cols),
      weighted_(!options.weight.empty()),
      numbered_(options.numbered),
      sorted_(options.sorted && y.cols > 0) {
  const auto& weight = options.weight;
  require(options.categorical >= 0, "categorical must not be negative");
  require(y.cols == 0 || y.rows == x.rows, "x and y must have the same number of rows");
  require(!weighted_ || weight.size() == x.rows, "there must be one weight per row");

  std::vector<Index> kept;
  double heaviest = 0;
  for (Index i = 0; i < weight.size(); ++i) {
    if (!(weight[i] > 0)) continue;
    kept.push_back(i);
    heaviest = std::max(heaviest, weight[i]);
    counted_ = counted_ && weight[i] < 0x1p53 && weight[i] == std::floor(weight[i]);
  }
  const Index size = weighted_ ? length(kept) : x.rows;
  require(size > 0, "there must be a row of positive weight");
  double relative_total = 0;
  for (const Index i : kept) relative_total += weight[i] / heaviest;
  total_weight_ = weighted_ && counted_ ? std::round(relative_total * heaviest) : size;

  const auto source = [&](Index i) { return weighted_ ? kept[i] : i; };
  Sorter sorter;
  const auto& ranked =
      sorter.sort(sorted_ ? size : 0, [&](Index i) { return wrap(y[source(i)][0], period_y_[0]); });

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
        return counted_ ? weight[i] : weight[i] / heaviest * (size / relative_total);
      });
    }
    if (numbered_) fill(number_column(), [](Index i) { return static_cast<double>(i); });
  });

  low_.assign(d, infinity);
  high_.assign(d, -infinity);
  for (Index k = 0; k < threads * d; ++k) {
    low_[k % d] = std::min(low_[k % d], lows[k]);
    high_[k % d] = std::max(high_[k % d], highs[k]);
  }
}

}  // namespace condist
