#include "tile_sums.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "condist/parallel.hpp"
#include "simd.hpp"
#include "steps.hpp"

namespace condist {
namespace {

using namespace simd;

constexpr double kMaxMoments = 128;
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
                   const Columns& candidates, Index readings) {
  const Rows& rows = boxes.rows();
  const Index size = candidates.size(), moments = length(table.products);
  table_ = &table;
  rows_ = &candidates;
  d_ = rows.numeric();
  groups_ = (tile.size() + kWidth - 1) / kWidth;
  // Small blocks are quick to scan, and large ones quick to add up.
  for (block_ = 32;
       block_ < size / 1024 || (block_ < 512 && block_ * block_ * readings < size * 4);)
    block_ *= 2;
  blocks_ = (size + block_ - 1) / block_;
  if (tile.size() < 4 || size < 16 * table.terms + 64 || readings > 2 * blocks_ ||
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
  Index count = 0;
  for (Index i = 0; i < size; i += step * kWidth) {
    Mask real[step], inside[step];
    unroll<step>([&](auto k) { inside[k] = real[k] = first_lanes(size - i - k * kWidth); });
    for (Index j = 0; j < d; ++j) {
      const Pack low = splat(core_low_[j]), high = splat(core_high_[j]);
      const double centre = centre_[j], scale = scale_[j];
      const double* const from = (*rows_)[j] + first + i;
      double* const to = u_[j] + i;
      unroll<step>([&](auto k) {
        const Pack x = load(from + k * kWidth);
        inside[k] = and_at_most(and_at_most(inside[k], low, x), x, high);
        store(to + k * kWidth, where(real[k], (x - centre) * scale));
      });
    }
    unroll<step>([&](auto k) {
      const Index at = i + k * kWidth;
      if (table_->first_with_response < moments) store(u_[d] + at, load(y_ + first + at) - origin_);
      store(products_[0] + at, weight_ ? load(weight_ + first + at) : splat(1.0));
      store(in_core + at, where(inside[k], splat(1.0)));
      for (unsigned rest = bits(real[k]) & ~bits(inside[k]); rest; rest &= rest - 1) {
        fringe_[count++] = at + lowest_bit(rest);
      }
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
  constexpr int step = 4, chunk = 12;
  const Index* const fringe = fringe_.data();
  double* const masks = masks_[0];
  std::fill_n(&fringe_[count], step - 1, 0);
  for (Index f = 0; f < count; f += step) {
    Mask inside[step];
    unroll<step>([&](auto k) { inside[k] = first_lanes(kWidth); });
    for (Index j = 0; j < d_; ++j) {
      const Pack low = load(low_[j] + group * kWidth), high = load(high_[j] + group * kWidth);
      const double* const column = (*rows_)[j] + first;
      unroll<step>([&](auto k) {
        const Pack x = splat(column[fringe[f + k]]);
        inside[k] = and_at_most(and_at_most(inside[k], low, x), x, high);
      });
    }
    unroll<step>([&](auto k) { store(masks + (f + k) * kWidth, where(inside[k], splat(1.0))); });
  }

  const Index moments = length(table_->products);
  const Index stride = products_[1] - products_[0];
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
  const Index chunks = (moments + chunk - 1) / chunk, even = (moments + chunks - 1) / chunks;
  for (Index from = 0; from < moments; from += even) {
    unroll<chunk>([&](auto less) {
      constexpr std::integral_constant<int, chunk - less> width;
      if (width == std::min(even, moments - from)) add(width, from);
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
  scanned_ = -1;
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

const double* TileSums::scan(Index block, bool monotone) {
  if (std::exchange(scanned_, block) == block) return work_[0];
  constexpr int step = 4;
  const Index first = block * block_, size = rows_in(block), terms = table_->terms;
  if (work_.size() != block_ || work_.width() != terms + 1) work_.resize(terms + 1, block_);
  for (Index i = 0; i < size; i += step * kWidth) {
    Mask inside[step];
    Pack value[step];
    unroll<step>([&](auto k) {
      inside[k] = first_lanes(size - i - k * kWidth);
      value[k] = splat(coefficients_[0]);
    });
    for (Index j = 0; j < d_; ++j) {
      const Pack low = splat(low_[j][query_]), high = splat(high_[j][query_]);
      unroll<step>([&](auto k) {
        const Pack x = load((*rows_)[j] + first + i + k * kWidth), u = (x - centre_[j]) * scale_[j];
        inside[k] = and_at_most(and_at_most(inside[k], low, x), x, high);
        if (terms > 1) value[k] += coefficients_[j + 1] * u;
        if (terms > d_ + 1) store(work_[j + 1] + k * kWidth, u);
      });
    }
    for (Index a = d_ + 1; a < terms; ++a) {
      const double* const parent = work_[table_->products[a].parent];
      const double* const column = work_[table_->products[a].column + 1];
      unroll<step>([&](auto k) {
        const Pack term = load(parent + k * kWidth) * load(column + k * kWidth);
        store(work_[a] + k * kWidth, term);
        value[k] += coefficients_[a] * term;
      });
    }
    unroll<step>([&](auto k) {
      if (weight_) value[k] *= load(weight_ + first + i + k * kWidth);
      store(work_[0] + i + k * kWidth, where(inside[k], value[k]));
    });
  }
  running_sums(y_ + first, work_[0], size, monotone, own(before_.data(), block));
  if (monotone && block + 1 == blocks_) work_[0][size - 1] = std::max(work_[0][size - 1], 1.0);
  return work_[0];
}

double TileSums::quantile(double level) {
  const double target = Steps::target(level, rows_->size());
  const Index last = blocks_ - 1;
  for (Index block = level < std::exchange(last_level_, level) ? 0 : cursor_;; ++block) {
    while (block < last && own(ceiling_.data(), block) < target) ++block;
    const double* const sums = scan(block, true);
    const Index size = rows_in(block);
    if (block < last && sums[size - 1] < target) continue;
    cursor_ = block;
    Index short_of = 0;
    for (Index i = 0; i < size; i += kWidth) {
      short_of += popcount(bits(first_lanes(size - i)) & ~at_most(splat(target), load(sums + i)));
    }
    return y_[block * block_ + std::min(short_of, size - 1)];
  }
}

double TileSums::cdf(double point, bool monotone) {
  const Index last = first_not(y_, rows_->size(), [=](double y) { return y <= point; }) - 1;
  if (last < 0) return 0;
  double value = scan(last / block_, monotone)[last % block_];
  if (!monotone) return value;
  for (Index block = last / block_ - 1; block >= 0 && value < 1; --block) {
    if (own(ceiling_.data(), block) > value + 2e-13)
      value = std::max(value, scan(block, true)[block_ - 1]);
  }
  return Steps::capped(value, rows_->size());
}

}  // namespace condist
