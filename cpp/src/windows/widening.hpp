// What happens to a query whose window fails: the one rule for every estimator.
#pragma once

#include "condist/fallback.hpp"
#include "windows/tiles.hpp"

namespace condist {

class Widening {
 public:
  Widening(Boxes& boxes, int degree, bool has_threshold);

  int degree(Index query) const { return stages_[query].degree; }
  /// False once no window of any degree has met the threshold.
  bool applies_threshold(Index query) const { return stages_[query].threshold; }
  bool first_try(Index query) const { return stages_[query].first; }
  /// Whether widening further could change nothing much: the window is twice what holds all rows.
  bool widest(Index query) const;

  /// Prepares the next try of a window with `share` of the rows that it needs: a wider window,
  /// else a lower degree, else no threshold. Returns false if nothing is left to try.
  bool retry(Index query, double share);

  /// Visits the queries tile by tile, and again those that were given another try.
  void run(std::vector<Index> queries, int sharing, int threads, const TileVisitor& visit);
  /// The same, with each round of tries left to `round`, which may reorder its queries.
  void run(std::vector<Index> queries, const std::function<void(std::vector<Index>&)>& round);

 private:
  struct Stage {
    int degree;
    bool threshold;
    bool first = true;
    bool pending = false;
  };
  Boxes& boxes_;
  std::vector<Stage> stages_;
};

}  // namespace condist
