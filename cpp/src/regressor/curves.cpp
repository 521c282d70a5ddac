#include "condist/curves.hpp"

#include "base/kernel_math.hpp"
#include "base/steps.hpp"
#include "condist/parallel.hpp"
#include "linalg/eigen_solver.hpp"

namespace condist {
namespace {

void check(const Knots& knots, Index columns) {
  require(knots.column >= 0 && knots.column < columns, "a curve's column is out of range");
  require(!knots.at.empty(), "a curve needs a knot");
}

}  // namespace

std::pair<Index, double> Knots::locate(double value) const {
  const Index count = length(at);
  if (std::isnan(value)) return {count, 0.0};
  value = wrap(value, period);
  const Index below = first_not(at.data(), count, [=](double knot) { return knot <= value; }) - 1;
  if (discrete) return {below >= 0 && at[below] == value ? below : count, 0.0};
  if (below < 0 || below == count - 1) return {std::max<Index>(below, 0), 0.0};
  return {below, (value - at[below]) / (at[below + 1] - at[below])};
}

Curves::Curves(std::vector<Curve> curves, Index columns, Index width)
    : curves_(std::move(curves)), columns_(columns), width_(width) {
  for (const Curve& curve : curves_) {
    check(curve.knots, columns);
    require(length(curve.values) == curve.knots.slots() * length(curve.outputs),
            "a curve needs a value for each slot and output");
    for (const Index output : curve.outputs) {
      require(output >= 0 && output < width, "a curve's output is out of range");
    }
  }
}

void Curves::apply(Matrix x, int threads, double* out) const {
  require(x.cols == columns_, "x has the wrong number of columns");
  threads = threads_worth(20.0 * x.rows * length(curves_), threads);
  parallel_blocks(x.rows, 512, threads, [&](Index first, Index last, int) {
    std::fill(out + first * width_, out + last * width_, 0.0);
    for (const Curve& curve : curves_) {
      const Index count = length(curve.outputs);
      for (Index i = first; i < last; ++i) {
        const auto [slot, share] = curve.knots.locate(x[i][curve.knots.column]);
        const double* const values = curve.values.data() + slot * count;
        for (Index k = 0; k < count; ++k) {
          const double rise = share > 0 ? share * (values[count + k] - values[k]) : 0.0;
          out[i * width_ + curve.outputs[k]] += values[k] + rise;
        }
      }
    }
  });
}

HatDesign::HatDesign(const std::vector<Knots>& knots, Matrix x) : starts_{0}, rows_(x.rows) {
  for (const Knots& column : knots) {
    check(column, x.cols);
    slots_ += column.slots();
  }
  entries_.reserve(2 * x.rows * knots.size());
  for (Index i = 0; i < x.rows; ++i) {
    if (i % 4096 == 4095) checkpoint();
    Index offset = 0;
    for (const Knots& column : knots) {
      const auto [slot, share] = column.locate(x[i][column.column]);
      entries_.push_back({offset + slot, 1 - share});
      if (share > 0) entries_.push_back({offset + slot + 1, share});
      offset += column.slots();
    }
    starts_.push_back(length(entries_));
  }
}

void HatDesign::gram(Span<double> weight, double* out) const {
  require(weight.size() == rows_, "there must be one weight per row");
  std::fill_n(out, slots_ * slots_, 0.0);
  for (Index i = 0; i < rows_; ++i) {
    if (i % 256 == 255) checkpoint();
    if (weight[i] == 0) continue;
    const auto entries = row(i);
    for (Index a = 0; a < entries.size(); ++a) {
      double* const sums = out + entries[a].slot * slots_;
      const double scale = weight[i] * entries[a].value;
      for (Index b = 0; b <= a; ++b) sums[entries[b].slot] += scale * entries[b].value;
    }
  }
  for (Index a = 0; a < slots_; ++a) {
    for (Index b = 0; b < a; ++b) out[b * slots_ + a] = out[a * slots_ + b];
  }
}

void HatDesign::project(Matrix values, double* out) const {
  require(values.rows == rows_, "there must be one row of values per row");
  std::fill_n(out, slots_ * values.cols, 0.0);
  for (Index i = 0; i < rows_; ++i) {
    for (Index k = 0; k < values.cols; ++k) {
      for (const Entry& entry : row(i))
        out[entry.slot * values.cols + k] += entry.value * values[i][k];
    }
  }
}

void HatDesign::apply(Matrix coefficients, double* out) const {
  require(coefficients.rows == slots_, "there must be one row of coefficients per slot");
  for (Index i = 0; i < rows_; ++i) {
    for (Index k = 0; k < coefficients.cols; ++k) {
      double total = 0;
      for (const Entry& entry : row(i)) total += entry.value * coefficients[entry.slot][k];
      out[i * coefficients.cols + k] = total;
    }
  }
}

void HatDesign::leverage(Matrix covariance, int threads, double* out) const {
  require(covariance.rows == slots_ && covariance.cols == slots_, "the covariance must be square");
  threads = threads_worth(10.0 * length(entries_), threads);
  parallel_blocks(rows_, 256, threads, [&](Index first, Index last, int) {
    for (Index i = first; i < last; ++i) {
      const auto entries = row(i);
      double total = 0;
      for (Index a = 0; a < entries.size(); ++a) {
        const double* const line = covariance[entries[a].slot];
        double half = 0.5 * line[entries[a].slot] * entries[a].value;
        for (Index b = 0; b < a; ++b) half += line[entries[b].slot] * entries[b].value;
        total += 2 * half * entries[a].value;
      }
      out[i] = total;
    }
  });
}

Vector inverse(Matrix matrix) {
  require(matrix.rows == matrix.cols, "the matrix must be square");
  Vector result(matrix.data, matrix.data + matrix.size());
  if (matrix.rows > 0) invert(result.data(), matrix.rows);
  return result;
}

Vector solve(Matrix matrix, Matrix right) {
  require(matrix.rows == matrix.cols && right.rows == matrix.rows, "the matrices do not match");
  Vector result(right.data, right.data + right.size());
  if (matrix.rows > 0) solve_in_place(matrix.data, matrix.rows, result.data(), right.cols);
  return result;
}

}  // namespace condist
