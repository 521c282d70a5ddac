// A batch of rows on its way through one network.
#pragma once

#include "condist/network.hpp"

namespace condist {

/// Sets out[m][n] to the sum over k of left[m * row_step + k * inner_step] * right[k][n], where
/// `right` and `out` have a column per unit.
void multiply_units(const float* left, Index row_step, Index inner_step, const float* right,
                    Index rows, Index inner, float* out);

/// The inner product of two matrices with a column per unit.
float dot_units(const float* a, const float* b, Index rows);

class NetworkPass {
 public:
  /// With `keeps_slopes`, `slopes` holds each unit's derivative after a `run`.
  NetworkPass(const NetworkLayout& layout, Index rows, bool keeps_slopes);

  /// Writes a row of inputs in the first layer's form.
  static void pad(const NetworkLayout& layout, const double* inputs, float* out);
  /// Runs the first `count` rows of `into(0)`. `first` is the first layer's matrix.
  void run(const float* first, const float* weights, Index count);

  /// What enters a layer, with a row per row of the batch.
  float* into(Index layer) { return values_[layer].data(); }
  const float* slopes(Index layer) const { return slopes_[layer].data(); }
  const float* outputs(Index row) const { return &outputs_[row * layout_.outputs()]; }

 private:
  NetworkLayout layout_;
  Buffer<float> values_[NetworkLayout::kLayers + 1], slopes_[NetworkLayout::kLayers], outputs_;
};

}  // namespace condist
