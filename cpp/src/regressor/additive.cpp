#include "condist/additive.hpp"

#include <algorithm>
#include <cmath>

#include "base/simd.hpp"
#include "condist/parallel.hpp"
#include "linalg/eigen_solver.hpp"

namespace condist {
namespace {

using namespace simd;

// Up to this many terms of a column cost less in vector loops than its two knots do one by one.
constexpr Index kPlainTerms = 4;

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

Vector transposed(const Vector& matrix, Index rows, Index cols) {
  Vector result(matrix.size());
  for (Index first = 0; first < rows; first += 8) {
    for (Index j = 0; j < cols; ++j) {
      for (Index i = first; i < std::min(first + 8, rows); ++i) {
        result[j * rows + i] = matrix[i * cols + j];
      }
    }
  }
  return result;
}

Index terms_of(const ColumnTerms& column) { return length(column.values) / column.knots.slots(); }

}  // namespace

AdditiveDesign::AdditiveDesign(const std::vector<ColumnTerms>& columns, Matrix x)
    : starts_{0}, rows_(x.rows) {
  for (const ColumnTerms& column : columns) {
    column.knots.check(x.cols);
    require(length(column.values) % column.knots.slots() == 0, "each slot needs every term");
    if (terms_of(column) <= kPlainTerms) plain_ += terms_of(column);
  }
  std::vector<Index> offsets;
  slots_ = plain_;
  Index next_plain = 0, sparse_columns = 0;
  for (const ColumnTerms& column : columns) {
    const Index count = terms_of(column);
    if (count <= kPlainTerms) {
      offsets.push_back(next_plain);
      for (Index k = 0; k < count; ++k) links_.push_back({next_plain++, terms_ + k, 1.0});
    } else {
      offsets.push_back(slots_);
      for (Index k = 0; k < length(column.values); ++k) {
        const double value = column.values[k];
        if (value != 0) links_.push_back({slots_ + k / count, terms_ + k % count, value});
      }
      slots_ += column.knots.slots();
      ++sparse_columns;
    }
    terms_ += count;
  }

  plain_values_.resize(rows_ * plain_);
  entries_.reserve(2 * rows_ * sparse_columns);
  for (Index i = 0; i < rows_; ++i) {
    if (i % 4096 == 4095) checkpoint();
    for (Index j = 0; j < length(columns); ++j) {
      const auto [slot, share] = columns[j].knots.locate(x[i][columns[j].knots.column]);
      const Index count = terms_of(columns[j]);
      if (count > kPlainTerms) {
        const auto first = static_cast<std::int32_t>(offsets[j] + slot);
        entries_.push_back({first, 1 - share});
        if (share > 0) entries_.push_back({first + 1, share});
        continue;
      }
      const double* const values = columns[j].values.data() + slot * count;
      for (Index k = 0; k < count; ++k) {
        const double rise = share > 0 ? share * (values[count + k] - values[k]) : 0.0;
        plain_values_[i * plain_ + offsets[j] + k] = values[k] + rise;
      }
    }
    starts_.push_back(length(entries_));
  }
}

Vector AdditiveDesign::to_terms(const double* by_slot, Index width) const {
  Vector out(terms_ * width);
  for (const auto& [slot, term, value] : links_) {
    add_scaled(value, by_slot + slot * width, width, out.data() + term * width);
  }
  return out;
}

Vector AdditiveDesign::to_slots(const double* by_term, Index width) const {
  Vector out(slots_ * width);
  for (const auto& [slot, term, value] : links_) {
    add_scaled(value, by_term + term * width, width, out.data() + slot * width);
  }
  return out;
}

void AdditiveDesign::gram(Span<double> weight, int threads, double* out) const {
  require(weight.size() == rows_, "there must be one weight per row");
  // The blocks are fixed, and few, since each needs its own sums.
  const double work = static_cast<double>(rows_) * (plain_ / 4 + length(entries_) / (rows_ + 1));
  const Index parts = work > 2.0 * slots_ * slots_ ? 4 : work > 0.2 * slots_ * slots_ ? 2 : 1;
  std::vector<Vector> sums(parts);
  parallel_for(parts, threads_worth(10 * work, threads), [&](Index part, int) {
    sums[part].resize(slots_ * slots_);
    double* const square = sums[part].data();
    for (Index i = part; i < rows_; i += parts) {
      if (i / parts % 256 == 255) checkpoint();
      if (weight[i] == 0) continue;
      const double* const own = plain(i);
      for (Index a = 0; a < plain_; ++a) {
        add_scaled(weight[i] * own[a], own, a + 1, square + a * slots_);
      }
      const auto entries = sparse(i);
      for (Index a = 0; a < entries.size(); ++a) {
        double* const line = square + entries[a].slot * slots_;
        const double scale = weight[i] * entries[a].value;
        add_scaled(scale, own, plain_, line);
        for (Index b = 0; b <= a; ++b) line[entries[b].slot] += scale * entries[b].value;
      }
    }
  });
  Vector& total = sums[0];
  for (Index part = 1; part < parts; ++part) {
    add_scaled(1, sums[part].data(), length(total), total.data());
  }
  for (Index a = 0; a < slots_; ++a) {
    for (Index b = 0; b < a; ++b) total[b * slots_ + a] = total[a * slots_ + b];
  }
  const Vector half = transposed(to_terms(total.data(), slots_), terms_, slots_);
  const Vector whole = to_terms(half.data(), terms_);
  std::copy(whole.begin(), whole.end(), out);
}

void AdditiveDesign::project(Matrix values, double* out) const {
  require(values.rows == rows_, "there must be one row of values per row");
  Vector sums(values.cols * slots_);
  for (Index i = 0; i < rows_; ++i) {
    for (Index k = 0; k < values.cols; ++k) {
      const double value = values[i][k];
      if (value == 0) continue;
      double* const line = sums.data() + k * slots_;
      add_scaled(value, plain(i), plain_, line);
      for (const Entry& entry : sparse(i)) line[entry.slot] += entry.value * value;
    }
  }
  const Vector found = to_terms(transposed(sums, values.cols, slots_).data(), values.cols);
  std::copy(found.begin(), found.end(), out);
}

void AdditiveDesign::apply(Matrix coefficients, double* out) const {
  require(coefficients.rows == terms_, "there must be one row of coefficients per term");
  const Index width = coefficients.cols;
  const Vector lines = transposed(to_slots(coefficients.data, width), slots_, width);
  for (Index i = 0; i < rows_; ++i) {
    for (Index k = 0; k < width; ++k) {
      const double* const line = lines.data() + k * slots_;
      double total = inner(plain(i), line, plain_);
      for (const Entry& entry : sparse(i)) total += entry.value * line[entry.slot];
      out[i * width + k] = total;
    }
  }
}

void AdditiveDesign::leverage(Matrix covariance, int threads, double* out) const {
  require(covariance.rows == terms_ && covariance.cols == terms_, "the covariance must be square");
  const Vector half = transposed(to_slots(covariance.data, terms_), slots_, terms_);
  const Vector square = to_slots(half.data(), slots_);
  threads = threads_worth(10.0 * (length(entries_) + length(plain_values_)), threads);
  parallel_blocks(rows_, 128, threads, [&](Index first, Index last, int) {
    for (Index i = first; i < last; ++i) {
      const double* const own = plain(i);
      double total = 0;
      for (Index a = 0; a < plain_; ++a) {
        const double* const line = &square[a * slots_];
        total += own[a] * (inner(line, own, a) + 0.5 * line[a] * own[a]);
      }
      const auto entries = sparse(i);
      for (Index a = 0; a < entries.size(); ++a) {
        const double* const line = &square[entries[a].slot * slots_];
        double part = inner(line, own, plain_) + 0.5 * line[entries[a].slot] * entries[a].value;
        for (Index b = 0; b < a; ++b) part += line[entries[b].slot] * entries[b].value;
        total += part * entries[a].value;
      }
      out[i] = 2 * total;
    }
  });
}

Posterior::Posterior(Matrix products, Span<double> means, double total, Span<double> variances)
    : terms_(products.rows) {
  require(products.cols == terms_ && means.size() == terms_ && variances.size() == terms_,
          "each term needs its products, a mean and a variance");
  for (Index term = 0; term < terms_; ++term) {
    if (variances[term] > 0) live_.push_back(term), variances_.push_back(variances[term]);
  }
  const Index order = length(live_);
  factor_.resize(order * order);
  std::fill(factor_.begin(), factor_.end(), 0.0);
  for (Index a = 0; a < order; ++a) {
    const double* const line = products[live_[a]];
    const double scaled_mean = total * means[live_[a]];
    for (Index b = a; b < order; ++b) {
      factor_[a * order + b] = line[live_[b]] - scaled_mean * means[live_[b]];
    }
    factor_[a * order + a] += 1 / variances_[a];
  }
  factorise(factor_.data(), order);
}

void Posterior::solve(Matrix moments, double* out) const {
  require(moments.rows == terms_, "there must be one row of moments per term");
  const Index order = length(live_), width = moments.cols;
  Vector columns(order * width);
  for (Index a = 0; a < order; ++a) {
    for (Index k = 0; k < width; ++k) columns[k * order + a] = moments[live_[a]][k];
  }
  solve_factorised(factor_.data(), order, columns.data(), width);
  std::fill_n(out, terms_ * width, 0.0);
  for (Index a = 0; a < order; ++a) {
    for (Index k = 0; k < width; ++k) out[live_[a] * width + k] = columns[k * order + a];
  }
}

Vector Posterior::freedom(int threads) const {
  const Vector diagonal = inverse_diagonal(factor_.data(), length(live_), threads);
  Vector found(terms_);
  for (Index a = 0; a < length(live_); ++a) found[live_[a]] = 1 - diagonal[a] / variances_[a];
  return found;
}

void Posterior::covariance(int threads, double* out) const {
  const Index order = length(live_);
  const Vector found = inverse(factor_.data(), order, threads);
  std::fill_n(out, terms_ * terms_, 0.0);
  for (Index a = 0; a < order; ++a) {
    for (Index b = 0; b < order; ++b) out[live_[a] * terms_ + live_[b]] = found[a * order + b];
  }
}

}  // namespace condist
