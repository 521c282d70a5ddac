#include "condist/window_laws.hpp"

#include "base/kernel_math.hpp"
#include "base/steps.hpp"
#include "condist/parallel.hpp"
#include "laws/block_shares.hpp"
#include "laws/tail.hpp"
#include "windows/windows.hpp"

namespace condist {
namespace {

using namespace simd;

// In a window of more rows than this, responses within a small share of the bandwidth become one
// kernel at their mean, which lowers the kernel's variance by 0.04%.
constexpr Index kMergeAbove = 1024;
constexpr double kMergeShare = 1.0 / 32;

// The tail is centred on the window's mean, and as wide as its mean deviation and the kernel.
Mixture::Spread spread_of(const double* y, const double* weight, Index size, double width) {
  Pack shift{}, deviation{};
  for (Index i = 0; i < size; i += kWidth) shift += load(weight + i) * (load(y + i) - y[0]);
  const double mean = y[0] + sum(shift);
  for (Index i = 0; i < size; i += kWidth) deviation += load(weight + i) * abs(load(y + i) - mean);
  return {width, mean, width > 0 ? sum(deviation) + 0.5 * width : 0.0};
}

class MixtureBuilder {
 public:
  const Mixture& build(const Rows& rows, const Window& window, const LpOptions& options,
                       const Smoothing& smoothing, const Blocks* blocks) {
    const Columns& found = *window.rows;
    const Index q = rows.responses(), size = found.size();
    const double* const y = found[rows.response_column()];
    mixture_.effective_size = effective_size(rows, window, blocks);
    mixture_.supported = window.valid;
    mixture_.tail = smoothing.tail;
    mixture_.spreads.assign(q, {});
    for (Index j = 0; j < length(smoothing.widths); ++j) {
      mixture_.spreads[j] =
          spread_of(found[rows.response_column(j)], window.weight, size, smoothing.widths[j]);
    }
    if (options.degree > 0) repair(y, window.weight, size, q > 1);

    kept_.resize(q + 1, size);
    Index count = 0;
    if (q == 1 && size > kMergeAbove && mixture_.spreads[0].width > 0) {
      const double share = options.kernel == Kernel::box ? 0.0 : kMergeShare;
      count = merge(y, window.weight, size, share * mixture_.spreads[0].width);
    } else {
      for (Index i = 0; i < size; i += kWidth) {
        const Pack weight = load(window.weight + i);
        const unsigned positive = at_most(splat(1e-300), weight);
        compress(kept_[0] + count, weight, positive);
        for (Index j = 0; j < q; ++j) {
          compress(kept_[j + 1] + count, load(found[rows.response_column(j)] + i), positive);
        }
        count += popcount(positive);
      }
    }
    mixture_.weights.assign(kept_[0], kept_[0] + count);
    mixture_.centres.clear();
    for (Index j = 1; j <= q; ++j) {
      mixture_.centres.insert(mixture_.centres.end(), kept_[j], kept_[j] + count);
    }
    return mixture_;
  }

 private:
  // Every two observations of a block are correlated, and so are the copies that a weight counts.
  double effective_size(const Rows& rows, const Window& window, const Blocks* blocks) {
    const double correlation = blocks ? blocks->correlation() : 0.0;
    if (correlation == 0) return window.effective_size;
    const double* const numbers = (*window.rows)[rows.number_column()];
    const double shared = shares_.squared(window.weight, window.rows->size(), [&](Index i) {
      return blocks->of(static_cast<Index>(numbers[i]));
    });
    // A slope across few blocks can be noisier than one row, but no law rests on less than one.
    return std::max(1 / ((1 - correlation) / window.effective_size + correlation * shared), 1.0);
  }

  // Replaces weights of any sign by the rises of the monotone CDF of the first response. A rise
  // belongs to the last of a run of ties, unless it must be `shared` among their other responses.
  void repair(const double* y, double* weight, Index size, bool shared) {
    sums_.resize(1, size);
    std::copy_n(weight, size, sums_[0]);
    const Steps steps(y, sums_[0], size, true);
    if (!shared) {
      const double tolerance = Steps::tolerance(size);
      const auto capped = [&](Pack sums) { return sums >= 1 - tolerance ? splat(1.0) : sums; };
      weight[0] = steps.through(0);
      for (Index i = 1; i < size; i += kWidth) {
        store(weight + i, capped(load(sums_[0] + i)) - capped(load(sums_[0] + i - 1)));
      }
      std::fill_n(weight + size, kWidth, 0.0);
      return;
    }
    for (Index first = 0, last; first < size; first = last) {
      double positive = 0;
      for (last = first; last < size && y[last] == y[first]; ++last) {
        positive += weight[last] = std::max(weight[last], 0.0);
      }
      const double rise = steps.through(last - 1) - steps.through(first - 1);
      for (Index i = first; i < last; ++i) weight[i] *= positive > 0 ? rise / positive : 0.0;
    }
  }

  Index merge(const double* y, const double* weight, Index size, double span) {
    Index count = 0;
    for (Index first = 0; first < size;) {
      Pack mass{}, moment{};
      const double origin = y[first];
      for (Index taken = kWidth; taken == kWidth && first < size; first += taken) {
        const Pack gap = load(y + first) - origin, w = gap <= span ? load(weight + first) : Pack{};
        mass += w;
        moment += w * gap;
        const unsigned not_padding = (1u << std::min<Index>(kWidth, size - first)) - 1;
        taken = popcount(at_most(gap, splat(span)) & not_padding);
      }
      if (!(sum(mass) > 0)) continue;
      kept_[0][count] = sum(mass);
      kept_[1][count++] = origin + sum(moment) / sum(mass);
    }
    return count;
  }

  Mixture mixture_;
  Columns sums_, kept_;
  BlockShares shares_;
};

void check_left_out(const LeftOut& left_out, const Rows& rows, Index queries) {
  if (!left_out.blocks) return require(left_out.own.empty(), "leaving rows out needs blocks");
  require(rows.numbered(), "blocks need numbered rows");
  require(left_out.blocks->rows() == rows.given(), "the blocks must match the rows");
  require(left_out.own.empty() || length(left_out.own) == queries,
          "there must be one left-out row per query");
  for (const Index own : left_out.own) {
    require(own >= -1 && own < rows.given(), "a left-out row is out of range");
  }
}

}  // namespace

WindowLaws::WindowLaws(std::shared_ptr<const Rows> rows, Matrix queries, LpOptions options,
                       Smoothing smoothing, LeftOut left_out)
    : rows_(std::move(rows)),
      queries_(queries.data, queries.data + queries.size()),
      size_(queries.rows),
      options_(std::move(options)),
      smoothing_(std::move(smoothing)),
      left_out_(std::move(left_out)) {
  require(rows_->sorted(), "laws need sorted rows");
  require(queries.cols == rows_->covariates(), "the queries must have the same columns as x");
  require(smoothing_.widths.empty() || length(smoothing_.widths) == rows_->responses(),
          "there must be one width per response");
  for (const double width : smoothing_.widths) require(width >= 0, "a width is negative");
  require(smoothing_.tail >= 0 && smoothing_.tail < 1, "the tail's share must be in [0, 1)");
  check_left_out(left_out_, *rows_, size_);
}

void WindowLaws::build(Span<Index> queries, int threads, const MixtureVisitor& visit) const {
  const Index d = rows_->covariates();
  Vector chosen;
  std::vector<Index> own;
  for (const Index query : queries) {
    chosen.insert(chosen.end(), queries_.begin() + query * d, queries_.begin() + (query + 1) * d);
    if (!left_out_.own.empty()) own.push_back(left_out_.own[query]);
  }
  LpOptions options = options_;
  options.threads = threads;
  const Blocks* const blocks = left_out_.blocks.get();
  PerWorker<MixtureBuilder> builders(threads);
  for_each_window(*rows_, {chosen.data(), queries.size(), d}, all_of(queries.size()), options,
                  {false, own, blocks}, [&](Index position, const Window& window, int w) {
                    require(window.rows, "a query has no rows to rest on");
                    visit(position, builders[w].build(*rows_, window, options, smoothing_, blocks),
                          w);
                  });
}

void left_out_densities(const Rows& rows, Matrix queries, Matrix y, Matrix tie_widths,
                        const LpOptions& options, const Vector& widths,
                        const std::vector<Axis>& axes, const LeftOut& left_out,
                        const LeftOutDensities& out) {
  const Index q = rows.responses();
  require(y.rows == queries.rows && y.cols == q && tie_widths.rows == y.rows &&
              tie_widths.cols == q && length(widths) == q && length(axes) == q,
          "the responses, widths and axes must match the rows");
  check_left_out(left_out, rows, queries.rows);
  const auto visit = [&](Index query, const Window& window, int) {
    require(window.rows, "a query has no rows to rest on");
    const Index size = window.rows->size();
    double tail = 1;
    for (Index j = 0; j < q; ++j) {
      if (widths[j] == 0) continue;
      const double* const column = (*window.rows)[rows.response_column(j)];
      auto spread = spread_of(column, window.weight, size, widths[j]);
      // In a window of ties the tail is as narrow as the kernel, and would reward it as they do.
      const double least = 0.5 * tie_widths[query][j];
      if (spread.tail_scale < least && std::count(column, column + size, y[query][j]) > 1) {
        spread.tail_scale = least;
      }
      tail *= widths[j] * Tail(axes[j], spread.tail_centre, spread.tail_scale).pdf(y[query][j]);
    }
    for (Index j = 0; j < q; ++j) {
      if (widths[j] == 0) continue;
      const double* const column = (*window.rows)[rows.response_column(j)];
      const double at = y[query][j];
      const Pack h = splat(widths[j]), inverse = 1.0 / h;
      const Pack height = splat(kernel_height(options.kernel));
      const Pack tied = height * (widths[j] / std::max(widths[j], tie_widths[query][j]));
      // The search keeps a width within the axis' span, so one image on each side is enough.
      const double images[] = {axes[j].image(at, axes[j].floor()),
                               axes[j].image(at, axes[j].ceiling())};
      const bool near_limit =
          at - axes[j].floor() < widths[j] || axes[j].ceiling() - at < widths[j];
      with_power(options.kernel, [&](auto power) {
        for (Index i = 0; i < size; i += kWidth) {
          const Pack value = load(column + i);
          Pack kernel = kernel_at<power>(value - at, h, inverse);
          if (near_limit) {
            for (const double image : images) kernel += kernel_at<power>(value - image, h, inverse);
          }
          store(window.weight + i,
                load(window.weight + i) * kernel * (value == at ? tied : height));
        }
      });
    }
    Pack total{};
    for (Index i = 0; i < size; i += kWidth) total += load(window.weight + i);
    out.kernels[query] = sum(total);
    out.tail[query] = tail;
    out.supported[query] = window.valid;
  };
  for_each_window(rows, queries, all_of(queries.rows), options,
                  {false, left_out.own, left_out.blocks.get()}, visit);
}

}  // namespace condist
