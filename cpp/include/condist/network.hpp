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

}  // namespace condist
