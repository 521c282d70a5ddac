#include "windows/widening.hpp"

#include <algorithm>
#include <cmath>

namespace condist {

Widening::Widening(Boxes& boxes, int degree, bool has_threshold)
    : boxes_(boxes), stages_(boxes.size(), {degree, has_threshold}) {}

bool Widening::widest(Index query) const {
  const Rows& rows = boxes_.rows();
  for (Index j = 0; j < rows.numeric(); ++j) {
    const double centre = boxes_.centre(query, j);
    const double farthest = rows.period(j) > 0
                                ? rows.period(j) / 2
                                : std::max(centre - rows.low(j), rows.high(j) - centre);
    if (boxes_.reach(query, j) < 2 * farthest) return false;
  }
  return true;
}

bool Widening::retry(Index query, double share) {
  Stage& stage = stages_[query];
  double& scale = boxes_.scale[query];
  const Rows& rows = boxes_.rows();
  if (!widest(query)) {
    // Aim at the missing volume, in steps large enough to end soon and small enough to stay local.
    double growth = std::clamp(std::pow(share, -1.0 / rows.numeric()), 1.25, 2.0);
    for (Index j = 0; j < rows.numeric(); ++j) {
      const double centre = boxes_.centre(query, j);
      const double outside = std::max(rows.low(j) - centre, centre - rows.high(j));
      if (rows.period(j) == 0) growth = std::max(growth, 1.001 * outside / boxes_.reach(query, j));
    }
    scale *= growth;
  } else if (stage.degree > 0) {
    --stage.degree;
    scale = 1;
  } else if (stage.threshold) {
    stage.threshold = false;
    scale = 1;
  } else {
    return false;
  }
  stage.first = false;
  return stage.pending = true;
}

void Widening::run(std::vector<Index> queries, int sharing, int threads, const TileVisitor& visit) {
  run(std::move(queries),
      [&](std::vector<Index>& left) { for_each_tile(boxes_, left, sharing, threads, visit); });
}

void Widening::run(std::vector<Index> queries,
                   const std::function<void(std::vector<Index>&)>& round) {
  while (!queries.empty()) {
    for (const Index query : queries) stages_[query].pending = false;
    round(queries);
    const auto done = [&](Index query) { return !stages_[query].pending; };
    queries.erase(std::remove_if(queries.begin(), queries.end(), done), queries.end());
  }
}

}  // namespace condist
