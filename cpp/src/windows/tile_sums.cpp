#include "windows/tile_sums.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "base/simd.hpp"
#include "base/steps.hpp"
#include "condist/parallel.hpp"

namespace condist {
namespace {

using namespace simd;

constexpr double kMaxMoments = 128;
// A block is read this many rows at a time.
constexpr Index kSlice = 4 * kWidth;
// This many sums stay in registers together.
constexpr int kChunk = kWidth == 8 ? 21 : 12;
constexpr Index kMaxTileColumns = 12;
// A pivot this far below its diagonal could cost the weights more than 1e-11.
constexpr double kLeastPivot = 1e-4;

// The farthest double on one side of the centre that the window's own test lets in.
double last_inside(double centre, double reach, double side) {
  const double slack = 4 * std::numeric_limits<double>::epsilon() * (std::abs(centre) + reach);
  double inside = centre + side * std::max(reach - slack, 0.0);
  double outside = centre + side * (reach + slack);
  for (double middle;
       middle = inside + (outside - inside) / 2, middle != inside && middle != outside;) {
    (std::abs(middle - centre) <= reach ? inside : outside) = middle;
  }
  return inside;
}

}  // namespace

bool MomentTable::applies(const Rows& rows, const LpOptions& options) {
  double moments = 1;
  for (int k = 1; k <= 2 * options.degree; ++k) moments *= (rows.numeric() + k) / double(k);
  return options.kernel == Kernel::box && !options.threshold && options.min_rows == 0 &&
         rows.numeric() == rows.covariates() && rows.numeric() <= kMaxTileColumns &&
         options.degree >= 0 && options.degree <= 5 && moments < kMaxMoments;
}

MomentTable::MomentTable(Index columns, int degree, bool with_response) {
  const Basis basis(columns, 2 * degree, columns);
  terms = basis.terms(degree);
  std::vector<std::vector<int>> powers{std::vector<int>(columns)};
  std::map<std::vector<int>, Index> with_powers{{powers[0], 0}};
  products.push_back({0, 0});
  for (Index a = 1; a < basis.terms(); ++a) {
    products.push_back({basis.parent(a), basis.column(a)});
    powers.push_back(powers[basis.parent(a)]);
    ++powers[a][basis.column(a)];
    with_powers[powers[a]] = a;
  }
  for (Index a = 0; a < terms * terms; ++a) {
    auto both = powers[a / terms];
    for (Index j = 0; j < columns; ++j) both[j] += powers[a % terms][j];
    of_pair.push_back(with_powers[both]);
  }
  first_with_response = length(products);
  for (Index a = 0; with_response && a < terms; ++a) products.push_back({a, columns});
}

// Sets the tile's frame, and says whether sharing is likely to pay.
bool TileSums::frame(const Boxes& boxes, Span<Index> tile) {
  const Rows& rows = boxes.rows();
  for (Vector* part : {&centre_, &scale_, &core_low_, &core_high_, &least_, &most_})
    part->resize(d_);
  for (Columns* part : {&low_, &high_, &offset_}) part->resize(d_, tile.size());
  double core = 1, window = 1;
  for (Index j = 0; j < d_; ++j) {
    const double reach = boxes.reach(tile[0], j), period = rows.period(j);
    for (Index t = 0; t < tile.size(); ++t) offset_[j][t] = boxes.centre(tile[t], j);
    const auto [lowest, highest] = std::minmax_element(offset_[j], offset_[j] + tile.size());
    const double first = *lowest, last = *highest, extent = last - first;
    if (!(extent <= 2 * reach && reach < 1e300)) return false;
    if (period > 0 && std::min(first, period - last) <= reach + 1e-14 * period) return false;
    least_[j] = std::max(first - reach, rows.low(j));
    most_[j] = std::min(last + reach, rows.high(j));
    const double span = most_[j] - least_[j];
    if (!(span > 1e-12 * std::abs(least_[j]) && span > 1e-290)) return false;
    centre_[j] = least_[j] + span / 2;
    scale_[j] = 2 / span;
    core *=
        std::max(std::min(first + reach, most_[j]) - std::max(last - reach, least_[j]), 0.0) / span;
    window *= std::min(2 * reach / span, 1.0);
  }
  // Vector operations per query and candidate, as counted in the two routes' loops.
  const double moments = length(table_->products), terms = table_->terms;
  const double shared = (1 - core) * (2 * d_ + 1 + moments) * groups_ * kWidth / tile.size() +
                        (4 * d_ + 3 * moments) / tile.size();
  if (shared > 6 * d_ + 5 + window * (terms * terms / 2 + 4 * terms + 25)) return false;

  for (Index j = 0; j < d_; ++j) {
    for (Index t = 0; t < tile.size(); ++t) {
      low_[j][t] = last_inside(offset_[j][t], boxes.reach(tile[t], j), -1);
      high_[j][t] = last_inside(offset_[j][t], boxes.reach(tile[t], j), 1);
      offset_[j][t] = (offset_[j][t] - centre_[j]) * scale_[j];
    }
    core_low_[j] = *std::max_element(low_[j], low_[j] + tile.size());
    core_high_[j] = *std::min_element(high_[j], high_[j] + tile.size());
  }
  return true;
}

bool TileSums::sum(const MomentTable& table, const Boxes& boxes, Span<Index> tile,
                   const Columns& candidates, Index answers) {
  const Rows& rows = boxes.rows();
  const Index size = candidates.size(), moments = length(table.products);
  table_ = &table;
  rows_ = &candidates;
  d_ = rows.numeric();
  groups_ = (tile.size() + kWidth - 1) / kWidth;
  // Small blocks are quick to scan, and large ones quick to add up.
  for (block_ = 32; block_ < size / 1024 || (block_ < 512 && block_ * block_ * answers < size * 6);)
    block_ *= 2;
  blocks_ = (size + block_ - 1) / block_;
  if (tile.size() < 4 || size < 16 * table.terms + 64 || answers > 2 * blocks_ ||
      !frame(boxes, tile)) {
    return false;
  }
  y_ = candidates[rows.response_column()];
  weight_ = rows.weighted() ? candidates[rows.weight_column()] : nullptr;
  heaviest_ = weight_ && !rows.counted() ? *std::max_element(weight_, weight_ + size) : 1.0;
  // Responses are summed about a common offset, if all of them share one.
  if (table.first_with_response < moments) {
    const auto [lowest, highest] = std::minmax_element(y_, y_ + size);
    origin_ = std::clamp(0.0, *lowest, *highest);
  }

  const Index chunks = (moments + kChunk - 1) / kChunk;
  chunk_ = (moments + chunks - 1) / chunks;
  work_.resize(table.terms + 1, kSlice);
  u_.resize(d_ + 1, block_);
  products_.resize(moments, block_);
  masks_.resize(1, block_ * kWidth);
  fringe_.resize(block_ + Columns::kPadding);
  core_.resize(moments);
  totals_.resize(groups_, moments * kWidth);
  for (Index g = 0; g < groups_; ++g) std::fill_n(totals_[g], totals_.size(), 0.0);
  block_sums_.resize(groups_, blocks_ * moments * kWidth);
  for (Index block = 0; block < blocks_; ++block) {
    if (block % 256 == 255) checkpoint();
    sum_block(block);
  }
  return true;
}

Index TileSums::rows_in(Index block) const {
  return std::min(block_, rows_->size() - block * block_);
}

void TileSums::sum_block(Index block) {
  constexpr int step = 4;
  const Index first = block * block_, size = rows_in(block), d = d_;
  const Index moments = length(table_->products);
  double* const in_core = masks_[0];
  std::int64_t* const fringe = fringe_.data();
  // An empty interval has its ends crossed, and would pass its upper end.
  const bool can_share =
      std::equal(core_low_.begin(), core_low_.end(), core_high_.begin(), std::less_equal<>());
  const bool with_response = table_->first_with_response < moments;
  Index count = 0;
  for (Index i = 0; i < size; i += step * kWidth) {
    Mask real[step];
    Pack strays[step] = {};
    unroll<step>([&](auto k) { real[k] = first_lanes(size - i - k * kWidth); });
    for (Index j = 0; j < d; ++j) {
      const Pack low = splat(core_low_[j]), high = splat(core_high_[j]);
      const double centre = centre_[j], scale = scale_[j];
      const double* const from = (*rows_)[j] + first + i;
      double* const to = u_[j] + i;
      unroll<step>([&](auto k) {
        const Pack x = load(from + k * kWidth);
        strays[k] = add_strays(strays[k], x, low, high);
        store(to + k * kWidth, where(real[k], (x - centre) * scale));
      });
    }
    unroll<step>([&](auto k) {
      const Index at = i + k * kWidth;
      if (with_response) store(u_[d] + at, load(y_ + first + at) - origin_);
      store(products_[0] + at, weight_ ? load(weight_ + first + at) : splat(1.0));
      const Mask inside = can_share ? without_strays(real[k], strays[k]) : first_lanes(0);
      store(in_core + at, where(inside, splat(1.0)));
      count += append_positions(fringe + count, at, bits(real[k]) & ~bits(inside));
    });
  }

  for (Index a = 0; a < moments; ++a) {
    const double* const parent = products_[table_->products[a].parent];
    const double* const column = u_[table_->products[a].column];
    double* const product = products_[a];
    Pack sums[step] = {};
    for (Index i = 0; i < size; i += step * kWidth) {
      unroll<step>([&](auto k) {
        const Index at = i + k * kWidth;
        const Pack value = a ? load(parent + at) * load(column + at) : load(parent + at);
        store(product + at, value);
        sums[k] += value * load(in_core + at);
      });
    }
    core_[a] = simd::sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
  }
  for (Index group = 0; group < groups_; ++group) add_fringe(block, group, first, count);
}

// Here a pack's lanes are queries.
void TileSums::add_fringe(Index block, Index group, Index first, Index count) {
  constexpr int step = 4;
  const std::int64_t* const fringe = fringe_.data();
  double* const masks = masks_[0];
  std::fill_n(&fringe_[count], step - 1, 0);
  for (Index f = 0; f < count; f += step) {
    Pack strays[step] = {};
    for (Index j = 0; j < d_; ++j) {
      const Pack low = load(low_[j] + group * kWidth), high = load(high_[j] + group * kWidth);
      const double* const column = (*rows_)[j] + first;
      unroll<step>([&](auto k) {
        const Pack x = splat(column[fringe[f + k]]);
        strays[k] = add_strays(strays[k], x, low, high);
      });
    }
    unroll<step>([&](auto k) {
      store(masks + (f + k) * kWidth,
            where(without_strays(first_lanes(kWidth), strays[k]), splat(1.0)));
    });
  }

  const Index moments = length(table_->products);
  const Index stride = products_.stride();
  double* const of_block = block_sums_[group] + block * moments * kWidth;
  const auto add = [&](auto width, Index from) {
    Pack sums[width] = {};
    const double* const products = products_[from];
    for (Index f = 0; f < count; ++f) {
      const Pack mask = load(masks + f * kWidth);
      const double* const row = products + fringe[f];
      unroll<width>([&](auto a) { sums[a] += mask * row[a * stride]; });
    }
    unroll<width>([&](auto k) {
      const Index at = (from + k) * kWidth;
      store(of_block + at, sums[k] += core_[from + k]);
      store(totals_[group] + at, load(totals_[group] + at) + sums[k]);
    });
  };
  for (Index from = 0; from < moments; from += chunk_) {
    unroll<kChunk>([&](auto less) {
      constexpr std::integral_constant<int, kChunk - less> width;
      if (width == std::min(chunk_, moments - from)) add(width, from);
    });
  }
}

bool TileSums::solve_window(Index t) {
  const Index terms = table_->terms;
  const double* const totals = totals_[t / kWidth] + t % kWidth;
  gram_.resize(terms * terms);
  for (Index a = 0; a < terms * terms; ++a) gram_[a] = totals[table_->of_pair[a] * kWidth];
  if (!factor_.compute(gram_.data(), terms, terms)) return false;
  at_query_.assign(terms, 1.0);
  for (Index a = 1; a < terms; ++a) {
    const double diagonal = gram_[a * terms + a];
    if (!(factor_.pivot(a) > kLeastPivot * diagonal && diagonal > 1e-10 * gram_[0])) return false;
    const auto [parent, column] = table_->products[a];
    at_query_[a] = at_query_[parent] * offset_[column][t];
  }
  coefficients_ = at_query_;
  factor_.solve(coefficients_.data());
  // The weight polynomial at the query is the sum of the squared weights.
  double noise = 0;
  for (Index a = 0; a < terms; ++a) noise += coefficients_[a] * at_query_[a];
  return noise * heaviest_ < 0.5;
}

// Solves a pack of queries. Then finds, for each, the sum of the weights before each block and a
// ceiling on the running sum within it: by Cauchy and Schwarz, a block's absolute weights add up to
// at most the root of its mass times its sum of squares.
void TileSums::solve_group(Index group) {
  const Index terms = table_->terms, moments = length(table_->products);
  polynomials_.assign((terms + moments) * kWidth, 0.0);
  double* const linear = polynomials_.data();
  double* const squared = linear + terms * kWidth;
  passing_ = 0;
  for (Index lane = 0; lane < std::min(kWidth, offset_.size() - group * kWidth); ++lane) {
    if (!solve_window(group * kWidth + lane)) continue;
    passing_ |= 1u << lane;
    for (Index a = 0; a < terms; ++a) linear[a * kWidth + lane] = coefficients_[a];
  }
  if (table_->first_with_response < moments) return;
  for (Index a = 0; a < terms; ++a) {
    for (Index b = 0; b < terms; ++b) {
      double* const to = squared + table_->of_pair[a * terms + b] * kWidth;
      store(to, load(to) + load(linear + a * kWidth) * load(linear + b * kWidth));
    }
  }
  before_.resize(blocks_ * kWidth);
  ceiling_.resize(blocks_ * kWidth);
  Pack total{};
  for (Index block = 0; block < blocks_; ++block) {
    const double* const sums = block_sums_[group] + block * moments * kWidth;
    Pack own{}, squares{};
    for (Index a = 0; a < terms * kWidth; a += kWidth) own += load(linear + a) * load(sums + a);
    for (Index a = 0; a < moments * kWidth; a += kWidth)
      squares += load(squared + a) * load(sums + a);
    const Pack rise = 0.5 * own + 0.5001 * sqrt(max(squares * load(sums), Pack{}));
    // Inside a run of ties the CDF is not evaluated.
    const bool tied = block + 1 < blocks_ && y_[block * block_] == y_[(block + 1) * block_];
    store(&ceiling_[block * kWidth], tied ? splat(-1.0) : total + rise + 1e-13);
    store(&before_[block * kWidth], total);
    total += own;
  }
}

bool TileSums::solve(Index t) {
  query_ = t;
  if (t % kWidth == 0) solve_group(t / kWidth);
  coefficients_.resize(table_->terms);
  for (Index a = 0; a < table_->terms; ++a) coefficients_[a] = own(polynomials_.data(), a);
  cursor_ = 0;
  last_level_ = 0;
  return passing_ >> t % kWidth & 1;
}

double TileSums::own(const double* packs, Index i) const {
  return packs[i * kWidth + (query_ & (kWidth - 1))];
}

double TileSums::mean() const {
  double total = 0;
  for (Index a = 0; a < table_->terms; ++a) {
    total += coefficients_[a] * own(totals_[query_ / kWidth], table_->first_with_response + a);
  }
  return origin_ + total;
}

// Writes the weights of the slice of rows from `first`. Returns their sum, and their positive sum.
std::pair<double, double> TileSums::weigh(Index first) {
  constexpr int step = kSlice / kWidth;
  const Index terms = table_->terms;
  Pack value[step], strays[step] = {};
  unroll<step>([&](auto k) { value[k] = splat(coefficients_[0]); });
  for (Index j = 0; j < d_; ++j) {
    const Pack low = splat(low_[j][query_]), high = splat(high_[j][query_]);
    const double centre = centre_[j], scale = scale_[j],
                 slope = terms > 1 ? coefficients_[j + 1] : 0;
    const double* const column = (*rows_)[j] + first;
    double* const scaled = terms > d_ + 1 ? work_[j + 1] : nullptr;
    unroll<step>([&](auto k) {
      const Pack x = load(column + k * kWidth), u = (x - centre) * scale;
      strays[k] = add_strays(strays[k], x, low, high);
      value[k] += slope * u;
      if (scaled) store(scaled + k * kWidth, u);
    });
  }
  for (Index a = d_ + 1; a < terms; ++a) {
    const double* const parent = work_[table_->products[a].parent];
    const double* const column = work_[table_->products[a].column + 1];
    double* const product = work_[a];
    const double coefficient = coefficients_[a];
    unroll<step>([&](auto k) {
      const Pack term = load(parent + k * kWidth) * load(column + k * kWidth);
      store(product + k * kWidth, term);
      value[k] += coefficient * term;
    });
  }
  Pack total{}, positive{};
  double* const out = work_[0];
  unroll<step>([&](auto k) {
    const Mask real = first_lanes(rows_->size() - first - k * kWidth);
    const Pack weight = where(without_strays(real, strays[k]),
                              weight_ ? value[k] * load(weight_ + first + k * kWidth) : value[k]);
    store(out + k * kWidth, weight);
    total += weight;
    positive += max(weight, Pack{});
  });
  return {simd::sum(total), simd::sum(positive)};
}

double TileSums::quantile(double level) {
  const Index size = rows_->size();
  const double target = Steps::target(level, size);
  Index block = level < std::exchange(last_level_, level) ? 0 : cursor_;
  for (const double* const ceiling = &ceiling_[query_ % kWidth]; block < blocks_; ++block) {
    if (ceiling[block * kWidth] < target) continue;
    double before = own(before_.data(), block);
    for (Index first = block * block_; first < block * block_ + rows_in(block); first += kSlice) {
      const auto [total, positive] = weigh(first);
      if (before + positive + 1e-15 >= target) {
        const Index count = std::min(kSlice, size - first);
        const Index found = first_crossing(y_ + first, work_[0], count, before, target);
        if (found < count) return cursor_ = block, y_[first + found];
      }
      before += total;
    }
  }
  // Rounding kept the sum below the level, or it is reached only at the last row.
  for (Index first = (size - 1) / kSlice * kSlice;; first -= kSlice) {
    weigh(first);
    for (Index i = kSlice - 1; i >= 0; --i) {
      if (work_[0][i] != 0 || first + i == 0) return y_[first + i];
    }
  }
}

// The sum of the weights from a block's start through row `last`, or the greatest such sum.
double TileSums::scan(Index last, bool monotone) {
  double before = own(before_.data(), last / block_), value = 0;
  for (Index first = last / block_ * block_; first <= last; first += kSlice) {
    const Index count = std::min(kSlice, last + 1 - first);
    const double total = weigh(first).first;
    running_sums(y_ + first, work_[0], count, monotone, before);
    value = monotone ? std::max(value, work_[0][count - 1]) : work_[0][count - 1];
    before += total;
  }
  return value;
}

double TileSums::cdf(double point, bool monotone) {
  const Index last = first_not(y_, rows_->size(), [=](double y) { return y <= point; }) - 1;
  if (last < 0) return 0;
  if (monotone && last + 1 == rows_->size()) return 1;
  double value = scan(last, monotone);
  if (!monotone) return value;
  for (Index block = last / block_; block > 0 && value < 1; --block) {
    if (own(ceiling_.data(), block - 1) <= value + 2e-13) continue;
    value = std::max(value, scan(block * block_ - 1, true));
  }
  return Steps::capped(value, rows_->size());
}

}  // namespace condist
