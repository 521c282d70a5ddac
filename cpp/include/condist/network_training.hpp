// Trains small networks.
#pragma once

#include "condist/network.hpp"

namespace condist {

/// What some networks learn from. Inputs and targets should have a spread near 1.
struct NetworkLessons {
  Matrix x, targets;
  Span<double> cell;       ///< Per row, the step of the grid that its targets lie on, or 0.
  Span<double> relevance;  ///< Per input, its first scale.
  Span<Index> order;       ///< The rows to visit, over and over.
  Matrix importance;       ///< Per member, the weight of a visit to each row.
  Matrix judging;          ///< Per member, each row's weight in the error that stops its training.
  Matrix normals;          ///< Per member, a standard normal draw for each weight.
  Index steps = 0, batch = 0;
  double decay = 0;  ///< The share by which a step shrinks the weights.
};

/// Maximises a smoothed Laplace likelihood. Returns each member's weights, one after the other.
std::vector<float> train_networks(const NetworkLessons& lessons, int threads);

}  // namespace condist
