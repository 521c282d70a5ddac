#include "condist/additive.hpp"

#include <algorithm>

#include "base/simd.hpp"
#include "condist/parallel.hpp"
#include "linalg/product.hpp"

namespace condist {
namespace {

using namespace simd;

// Up to this many terms of a column cost less in vector loops than its two knots do one by one.
constexpr Index kPlainTerms = 4;
constexpr Index kPlainPerTask = 16, kRowBlock = 256;

void add_scaled(double scale, const double* from, Index count, double* to) {
  for (Index i = 0; i < count; ++i) to[i] += scale * from[i];
}

double inner(const double* a, const double* b, Index count) {
  Pack packed{};
  Index i = 0;
  for (; i + kWidth <= count; i += kWidth) packed += load(a + i) * load(b + i);
  double total = sum(packed);
  for (; i < count; ++i) total += a[i] * b[i];
  return total;
}

double between(const double* pair, double share) { return pair[0] + share * (pair[1] - pair[0]); }

Columns zeros(Index lines, Index size) {
  Columns all;
  all.resize(lines, size);
  for (Index k = 0; k < lines; ++k) std::fill_n(all[k], size, 0.0);
  return all;
}

// The lines of `left` times those of `right`, into `out` from `offset` on. What follows is spoilt.
void multiply_into(Strided<const double> left, const Columns& right, Columns& out, Index offset) {
  multiply<4, double>(left, {right[0], right.stride()}, {out.width(), right.width(), right.size()},
                      {out[0] + offset, out.stride()});
}

Index terms_of(const ColumnTerms& column) { return length(column.values) / column.knots.slots(); }

}  // namespace

AdditiveDesign::AdditiveDesign(const std::vector<ColumnTerms>& columns, Matrix x) : rows_(x.rows) {
  for (const ColumnTerms& column : columns) {
    column.knots.check(x.cols);
    require(length(column.values) % column.knots.slots() == 0, "each slot needs every term");
    if (terms_of(column) <= kPlainTerms) slots_ += terms_of(column);
  }
  for (const ColumnTerms& column : columns) {
    const Index terms = terms_of(column), slots = column.knots.slots();
    if (terms <= kPlainTerms) {
      for (Index k = 0; k < terms; ++k) plain_.push_back(terms_++);
      continue;
    }
    Curved own{slots_, slots, terms_, terms, zeros(slots, terms), zeros(terms, slots)};
    for (Index k = 0; k < slots * terms; ++k) {
      own.by_slot[k / terms][k % terms] = own.by_term[k % terms][k / terms] = column.values[k];
    }
    curved_.push_back(std::move(own));
    slots_ += slots, terms_ += terms;
  }

  plain_values_.reserve(rows_ * length(plain_));
  slots_at_.reserve(rows_ * length(curved_));
  shares_.reserve(rows_ * length(curved_));
  for (Index i = 0; i < rows_; ++i) {
    if (i % 4096 == 4095) checkpoint();
    auto curved = curved_.begin();
    for (const ColumnTerms& column : columns) {
      auto [slot, share] = column.knots.locate(x[i][column.knots.column]);
      // Every row then has a next slot within its column.
      if (slot == column.knots.slots() - 1) --slot, share = 1;
      const Index terms = terms_of(column);
      if (terms > kPlainTerms) {
        slots_at_.push_back(static_cast<std::int32_t>(curved++->first_slot + slot));
        shares_.push_back(share);
        continue;
      }
      const double* const values = column.values.data() + slot * terms;
      for (Index k = 0; k < terms; ++k) {
        plain_values_.push_back((1 - share) * values[k] + share * values[terms + k]);
      }
    }
  }
}

int AdditiveDesign::threads_for(Index rows, Index passes, int threads) const {
  return threads_worth(1.0 * rows * passes * (length(curved_) + length(plain_) / 4), threads);
}

void AdditiveDesign::to_terms(const Columns& by_slot, Index curved, Columns& out) const {
  out.resize(by_slot.width(), terms_);
  for (Index b = 0; b < curved; ++b) {
    const Curved& own = curved_[b];
    multiply_into({by_slot[0] + own.first_slot, by_slot.stride()}, own.by_slot, out,
                  own.first_term);
  }
  for (Index k = 0; k < out.width(); ++k) {
    for (Index a = 0; a < length(plain_); ++a) out[k][plain_[a]] = by_slot[k][a];
  }
}

void AdditiveDesign::to_slots(Matrix by_term, Index curved, Columns& out) const {
  out.resize(by_term.rows, curved < length(curved_) ? curved_[curved].first_slot : slots_);
  for (Index k = 0; k < out.width(); ++k) {
    for (Index a = 0; a < length(plain_); ++a) out[k][a] = by_term[k][plain_[a]];
  }
  for (Index b = 0; b < curved; ++b) {
    const Curved& own = curved_[b];
    multiply_into({by_term.data + own.first_term, by_term.cols}, own.by_term, out, own.first_slot);
  }
}

void AdditiveDesign::plain_gram(Span<double> weight, Index first, Index last, double* out) const {
  Columns total = zeros(last - first, last), part = total, block = zeros(kRowBlock, last);
  Vector weighted(kRowBlock * (last - first));
  for (Index i = 0; i < rows_;) {
    checkpoint();
    Index count = 0;
    for (; i < rows_ && count < kRowBlock; ++i) {
      if (weight[i] == 0) continue;
      std::copy_n(row(i).plain, last, block[count]);
      for (Index a = first; a < last; ++a) {
        weighted[count * (last - first) + a - first] = weight[i] * block[count][a];
      }
      ++count;
    }
    multiply<4, double>({weighted.data(), 1, last - first}, {block[0], block.stride()},
                        {last - first, count, last}, {part[0], part.stride()});
    for (Index a = 0; a < last - first; ++a) add_scaled(1, part[a], last, total[a]);
  }
  for (Index a = first; a < last; ++a) {
    for (Index b = 0; b <= a; ++b) {
      out[plain_[a] * terms_ + plain_[b]] = out[plain_[b] * terms_ + plain_[a]] =
          total[a - first][b];
    }
  }
}

// One column's products with itself, the curved ones before it, and the plain terms.
void AdditiveDesign::curved_gram(Span<double> weight, Index column, double* out) const {
  const Curved& own = curved_[column];
  Columns strip = zeros(own.slots, own.first_slot + own.slots);
  for (Index i = 0; i < rows_; ++i) {
    if (i % 4096 == 4095) checkpoint();
    if (weight[i] == 0) continue;
    const auto [plain, slot, share] = row(i);
    double* const lower = strip[slot[column] - own.first_slot];
    double* const upper = lower + strip.stride();
    const double high = weight[i] * share[column], low = weight[i] - high;
    add_scaled(low, plain, length(plain_), lower);
    add_scaled(high, plain, length(plain_), upper);
    for (Index b = 0; b <= column; ++b) {
      const double next = share[b], rest = 1 - next;
      double *const below = lower + slot[b], *const above = upper + slot[b];
      below[0] += low * rest, below[1] += low * next;
      above[0] += high * rest, above[1] += high * next;
    }
  }
  Columns half, whole;
  half.resize(own.terms, strip.size());
  multiply_into({own.by_term[0], own.by_term.stride()}, strip, half, 0);
  to_terms(half, column + 1, whole);
  const auto write = [&](Index term, Index first) {
    for (Index k = first; k < own.terms; ++k) {
      const Index mine = own.first_term + k;
      out[mine * terms_ + term] = out[term * terms_ + mine] = whole[k][term];
    }
  };
  for (Index term = 0; term < own.first_term + own.terms; ++term) {
    write(term, std::max<Index>(term - own.first_term, 0));
  }
  for (const Index term : plain_) {
    if (term > own.first_term) write(term, 0);
  }
}

void AdditiveDesign::gram(Span<double> weight, int threads, double* out) const {
  require(weight.size() == rows_, "there must be one weight per row");
  const Index curved = length(curved_), plain = length(plain_);
  const Index tasks = curved + (plain + kPlainPerTask - 1) / kPlainPerTask;
  parallel_for(tasks, threads_for(rows_ + slots_, tasks, threads), [&](Index task, int) {
    // The longest tasks come first.
    if (task < curved) return curved_gram(weight, curved - 1 - task, out);
    const Index last = plain - (task - curved) * kPlainPerTask;
    plain_gram(weight, std::max<Index>(last - kPlainPerTask, 0), last, out);
  });
}

void AdditiveDesign::project(Matrix values, int threads, double* out) const {
  require(values.rows == rows_, "there must be one row of values per row");
  // The parts are fixed, and few, since each needs its own sums.
  const Index parts = std::min<Index>(1 + rows_ / 2000, 8);
  std::vector<Columns> sums(parts, zeros(values.cols, slots_));
  parallel_for(parts, threads_for(rows_, values.cols, threads), [&](Index part, int) {
    for (Index i = rows_ * part / parts; i < rows_ * (part + 1) / parts; ++i) {
      const auto [plain, slot, share] = row(i);
      for (Index k = 0; k < values.cols; ++k) {
        const double value = values[i][k];
        if (value == 0) continue;
        double* const line = sums[part][k];
        add_scaled(value, plain, length(plain_), line);
        for (Index b = 0; b < length(curved_); ++b) {
          const double next = value * share[b];
          line[slot[b]] += value - next, line[slot[b] + 1] += next;
        }
      }
    }
  });
  for (Index part = 1; part < parts; ++part) {
    for (Index k = 0; k < values.cols; ++k) add_scaled(1, sums[part][k], slots_, sums[0][k]);
  }
  Columns found;
  to_terms(sums[0], length(curved_), found);
  for (Index k = 0; k < values.cols; ++k) {
    for (Index term = 0; term < terms_; ++term) out[term * values.cols + k] = found[k][term];
  }
}

void AdditiveDesign::apply(Matrix coefficients, int threads, double* out) const {
  require(coefficients.rows == terms_, "there must be one row of coefficients per term");
  const Index width = coefficients.cols;
  Vector by_term(width * terms_);
  for (Index k = 0; k < width; ++k) {
    for (Index term = 0; term < terms_; ++term) by_term[k * terms_ + term] = coefficients[term][k];
  }
  Columns lines;
  to_slots({by_term.data(), width, terms_}, length(curved_), lines);
  threads = threads_for(rows_, width, threads);
  parallel_blocks(rows_, kRowBlock, threads, [&](Index first, Index last, int) {
    for (Index i = first; i < last; ++i) {
      const auto [plain, slot, share] = row(i);
      for (Index k = 0; k < width; ++k) {
        const double* const line = lines[k];
        double total = inner(plain, line, length(plain_));
        for (Index b = 0; b < length(curved_); ++b) total += between(line + slot[b], share[b]);
        out[i * width + k] = total;
      }
    }
  });
}

void AdditiveDesign::leverage(Matrix covariance, int threads, double* out) const {
  require(covariance.rows == terms_ && covariance.cols == terms_, "the covariance must be square");
  const Index curved = length(curved_), count = length(plain_);
  threads = threads_for(rows_ + slots_, curved + count, threads);
  // The lower half of M covariance M', by column.
  std::vector<Columns> strips(curved);
  parallel_for(curved, threads, [&](Index task, int) {
    const Index a = curved - 1 - task;
    const Curved& own = curved_[a];
    Columns half;
    to_slots({covariance[own.first_term], own.terms, terms_}, a + 1, half);
    strips[a].resize(own.slots, half.size());
    multiply_into({own.by_slot[0], own.by_slot.stride()}, half, strips[a], 0);
  });
  Columns square;
  square.resize(count, count);
  for (Index a = 0; a < count; ++a) {
    for (Index b = 0; b < count; ++b) square[a][b] = covariance[plain_[a]][plain_[b]];
  }

  PerWorker<Columns> scratch(threads);
  parallel_blocks(rows_, kRowBlock, threads, [&](Index first, Index last, int worker) {
    Columns& pulled = scratch[worker];
    pulled.resize(last - first, count);
    if (count) multiply_into({row(first).plain, count}, square, pulled, 0);
    for (Index a = 0; a < curved; ++a) {
      for (Index i = first; i < last; ++i) {
        const auto [plain, slot, share] = row(i);
        const double* const lower = strips[a][slot[a] - curved_[a].first_slot];
        const double* const upper = lower + strips[a].stride();
        add_scaled(2 * (1 - share[a]), lower, count, pulled[i - first]);
        add_scaled(2 * share[a], upper, count, pulled[i - first]);
        double both[2] = {between(lower + slot[a], share[a]) / 2,
                          between(upper + slot[a], share[a]) / 2};
        for (Index b = 0; b < a; ++b) {
          both[0] += between(lower + slot[b], share[b]);
          both[1] += between(upper + slot[b], share[b]);
        }
        out[i] = (a ? out[i] : 0.0) + 2 * between(both, share[a]);
      }
    }
    for (Index i = first; i < last; ++i) {
      out[i] = (curved ? out[i] : 0.0) + inner(row(i).plain, pulled[i - first], count);
    }
  });
}

}  // namespace condist
