#include "condist/curves.hpp"

#include "base/kernel_math.hpp"
#include "base/steps.hpp"
#include "condist/parallel.hpp"

namespace condist {

void Knots::check(Index columns) const {
  require(column >= 0 && column < columns, "a curve's column is out of range");
  require(!at.empty(), "a curve needs a knot");
}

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
    curve.knots.check(columns);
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

}  // namespace condist
