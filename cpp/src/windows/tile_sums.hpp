// A faster route to the same weights, for box windows that are well filled.
//
// Neighbouring windows share most of their rows. Those rows' moments, about the tile's centre, are
// summed once, and only the fringe is tested against each query. The moments are kept per block of
// ranks, so a CDF is read from the blocks' sums and the few blocks in which it matters.
#pragma once

#include "condist/local_polynomial.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/gram.hpp"
#include "windows/tiles.hpp"

namespace condist {

/// The monomials whose sums make up a Gram matrix.
struct MomentTable {
  /// `with_response` adds each term of the basis times the response.
  MomentTable(Index columns, int degree, bool with_response);
  static bool applies(const Rows& rows, const LpOptions& options);

  struct Product {
    Index parent, column;
  };
  std::vector<Product> products;  ///< The basis comes first.
  std::vector<Index> of_pair;     ///< For two terms of the basis, their product.
  Index terms, first_with_response;
};

class TileSums {
 public:
  /// Returns false if the tile is better served window by window. `answers` per query will follow.
  bool sum(const MomentTable& table, const Boxes& boxes, Span<Index> tile,
           const Columns& candidates, Index answers);
  /// Turns to the tile's t-th query, which must be the next. Returns false unless its window passes
  /// beyond any doubt.
  bool solve(Index t);

  double mean() const;
  double cdf(double point, bool monotone);
  /// Quickest if the levels ascend.
  double quantile(double level);

 private:
  bool frame(const Boxes& boxes, Span<Index> tile);
  void sum_block(Index block);
  void add_fringe(Index block, Index group, Index first, Index count);
  bool solve_window(Index t);
  void solve_group(Index group);
  /// The current query's lane of the i-th pack.
  double own(const double* packs, Index i) const;
  std::pair<double, double> weigh(Index first);
  double scan(Index last, bool monotone);
  Index rows_in(Index block) const;

  const MomentTable* table_ = nullptr;
  const Columns* rows_ = nullptr;
  const double *y_ = nullptr, *weight_ = nullptr;
  Index d_ = 0, groups_ = 0, chunk_ = 0, block_ = 0, blocks_ = 0, query_ = 0, cursor_ = 0;
  double origin_ = 0, heaviest_ = 1, last_level_ = 0;
  unsigned passing_ = 0;
  Vector centre_, scale_, core_low_, core_high_, least_, most_;
  Columns low_, high_, offset_;  // Per column, per query: the window's exact ends, and its centre.
  Columns u_, products_, masks_, totals_, block_sums_, work_;
  std::vector<std::int64_t> fringe_;
  Cholesky factor_;
  Vector core_, polynomials_, gram_, coefficients_, at_query_, before_, ceiling_;
};

}  // namespace condist
