// One query's nearest rows, their kernel weights, and the chain rule back to the metric.
#pragma once

#include <functional>

#include "condist/neighbours.hpp"

namespace condist {

class Neighbourhood {
 public:
  /// The rows are those nearest under the index's own metric, weighted under `metric`,
  /// less what leaves with the query's `block`.
  void find(const NeighbourIndex& index, const double* query, Index wanted, const Metric& metric,
            Index block = -1);
  /// Sets the kernel weights, after any change to the rows' own weights.
  void weigh(const Metric& metric);
  /// Adds to `gradient`, given the loss' derivative by each kernel weight, which it overwrites.
  void propagate(double* by_weight, const Metric& metric, Gradient& gradient);

  Index size() const { return rows.size(); }
  Index given(const NeighbourIndex& index, Index i) const {
    return index.given(search_.position(i));
  }
  double* own_weight() { return rows[dimensions_]; }
  double* value(Index k) { return rows[dimensions_ + 1 + k]; }
  double* weight() { return work_[kWeight]; }
  /// Zero for a twin of the query.
  const double* squared_distance() const { return work_[kDistance]; }

  Columns rows;    ///< Gaps from the query, then the index's other columns.
  Columns scaled;  ///< The gaps under the metric.

 private:
  void take_out(const NeighbourIndex& index);

  enum Work { kDistance, kSpikeDistance, kBySpikeDistance, kWeight, kFading, kWork };
  NeighbourIndex::Search search_;
  Columns work_;
  Vector origin_, leaving_;
  Index dimensions_ = 0, farthest_ = 0;
  double inverse_reach_ = 0;
  std::vector<const double*> columns_;
};

/// Sums add(query, worker, gradient) over the queries, in an order that `threads` cannot change.
Gradient sum_gradients(Index queries, const Metric& metric, Index dimensions, Index others,
                       int threads, const std::function<void(Index, int, Gradient&)>& add);

}  // namespace condist
