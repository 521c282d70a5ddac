// The laws of the two estimators with fixed windows, and their held-out likelihood.
#pragma once

#include "condist/laws.hpp"
#include "condist/local_polynomial.hpp"

namespace condist {

/// How a window's responses are smoothed. No widths means not at all.
struct Smoothing {
  Vector widths;  ///< A half-width per response; 0 for a constant one.
  double tail = 0;
};

/// The rows' blocks, if there are any, and those that each query must not see.
struct LeftOut {
  /// They need numbered rows. With a correlation, effective sizes count them.
  std::shared_ptr<const Blocks> blocks;
  /// Per query, the number of the row whose block is held out, or -1. Empty if none is.
  std::vector<Index> own;
};

class WindowLaws : public LawSource {
 public:
  WindowLaws(std::shared_ptr<const Rows> rows, Matrix queries, LpOptions options,
             Smoothing smoothing = {}, LeftOut left_out = {});

  Index size() const override { return size_; }
  Index responses() const override { return rows_->responses(); }
  void build(Span<Index> queries, int threads, const MixtureVisitor& visit) const override;

 private:
  std::shared_ptr<const Rows> rows_;
  Vector queries_;
  Index size_;
  LpOptions options_;
  Smoothing smoothing_;
  LeftOut left_out_;
};

/// Where `left_out_densities` writes, one number per query in each.
struct LeftOutDensities {
  double *kernels, *tail, *supported;
};

/// The kernels' and the tail's density at each query's row of `y`. A row tied with the query in a
/// coordinate counts as if that bandwidth were at least the query's `tie_widths`, so that ties
/// cannot reward a bandwidth of zero. Densities are in units of `widths`, so that no scale of y
/// overflows their product.
void left_out_densities(const Rows& rows, Matrix queries, Matrix y, Matrix tie_widths,
                        const LpOptions& options, const Vector& widths,
                        const std::vector<Axis>& axes, const LeftOut& left_out,
                        const LeftOutDensities& out);

}  // namespace condist
