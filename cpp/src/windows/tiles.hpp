// Spatial pruning. The queries are halved recursively, and each half keeps only the rows that its
// windows can reach. The rows need no index, and stay in the order of their responses.
#pragma once

#include <functional>

#include "base/kernel_math.hpp"
#include "condist/rows.hpp"
#include "windows/select.hpp"

namespace condist {

/// The windows of a batch of queries: boxes that share one shape and can each be enlarged.
class Boxes {
 public:
  Boxes(const Rows& rows, Matrix queries, const Vector& bandwidth);

  const Rows& rows() const { return rows_; }
  Index size() const { return queries_.rows; }
  double centre(Index query, Index j) const { return wrap(queries_[query][j], rows_.period(j)); }
  double reach(Index query, Index j) const { return bandwidth_[j] * scale[query]; }
  void slabs(Index query, std::vector<Slab>& out) const;
  /// The logarithm of the product of the query's bandwidths.
  double log_volume(Index query) const;

  Vector scale;

 private:
  const Rows& rows_;
  Matrix queries_;
  const Vector& bandwidth_;
};

/// Receives nearby queries, and rows that include all of their windows.
using TileVisitor = std::function<void(Span<Index> queries, const Columns& rows, int worker)>;

/// Visits each of `queries` once. The tiles and their rows do not depend on `threads`.
/// Small tiles hold fewer needless rows; `sharing` says how many times larger to make them.
void for_each_tile(const Boxes& boxes, std::vector<Index>& queries, int sharing, int threads,
                   const TileVisitor& visit);

}  // namespace condist
