// Small neural networks: a centre that rests on all the rows, and sees columns interact.
#pragma once

#include "condist/array.hpp"

namespace condist {

/// The layout of one network's weights: a matrix per hidden layer, with a row per input and a
/// column per unit, then a row per output. The last output is the log of the others' error.
struct NetworkLayout {
  static constexpr Index kUnits = 32, kLayers = 3, kMostTargets = 2, kMostInputs = 256;

  NetworkLayout(Index inputs, Index targets);

  /// The inputs are followed by a constant, and by zeros up to a multiple of 8.
  Index rows(Index layer) const { return layer ? kUnits : (inputs + 8) / 8 * 8; }
  /// Where a layer's matrix starts. Layer `kLayers` is the outputs'.
  Index start(Index layer) const { return layer ? (rows(0) + (layer - 1) * kUnits) * kUnits : 0; }
  Index outputs() const { return targets + 1; }
  Index size() const { return start(kLayers) + outputs() * kUnits; }

  Index inputs, targets;
};

/// Several networks of one layout.
class Networks {
 public:
  Networks(NetworkLayout layout, Span<float> weights);

  const NetworkLayout& layout() const { return layout_; }
  Index members() const { return length(weights_) / layout_.size(); }
  /// Writes each member's outputs side by side, for each row of `x`.
  void predict(Matrix x, int threads, double* out) const;

 private:
  NetworkLayout layout_;
  Buffer<float> weights_;
};

/// What some networks learn from. Inputs and targets should have a spread near 1.
struct NetworkLessons {
  Matrix x, targets;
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
