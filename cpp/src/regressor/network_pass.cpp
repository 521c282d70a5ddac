#include "regressor/network_pass.hpp"

#include <algorithm>

#include "base/simd.hpp"
#include "linalg/product.hpp"

namespace condist {
namespace {

using namespace simd;

constexpr Index kUnits = NetworkLayout::kUnits, kLayers = NetworkLayout::kLayers;
// A unit is 0 below minus this and the identity above it. Chosen on validation rows.
constexpr float kKnee = 6;
// Inputs level off towards this, so that no outlier throws a network far.
constexpr float kReach = 5;
constexpr float kMostTarget = 1e6, kMostLogScale = 3;

}  // namespace

void multiply_units(const float* left, Index row_step, Index inner_step, const float* right,
                    Index rows, Index inner, float* out) {
  // The sums must fit in registers: AVX-512 has 32 and the others 16.
  multiply<kFloatWidth == 16 ? 8 : 4, float>({left, row_step, inner_step}, {right, kUnits},
                                             {rows, inner, kUnits}, {out, kUnits});
}

float dot_units(const float* a, const float* b, Index rows) {
  // A sum per unit, folded by halves, rounds alike whatever the width of a pack.
  constexpr int packs = kUnits / kFloatWidth;
  Floats sums[packs] = {};
  for (Index i = 0; i < rows * kUnits; i += kUnits) {
    unroll<packs>(
        [&](auto k) { sums[k] += load(a + i + k * kFloatWidth) * load(b + i + k * kFloatWidth); });
  }
  for (int half = packs / 2; half > 0; half /= 2) {
    for (int k = 0; k < half; ++k) sums[k] += sums[k + half];
  }
  return sum<float>(sums[0]);
}

NetworkPass::NetworkPass(const NetworkLayout& layout, Index rows, bool keeps_slopes)
    : layout_(layout), outputs_(rows * layout.outputs()) {
  for (Index layer = 0; layer <= kLayers; ++layer) {
    values_[layer].resize(rows * layout.rows(layer));
    if (keeps_slopes && layer < kLayers) slopes_[layer].resize(rows * kUnits);
  }
  std::fill(values_[0].begin(), values_[0].end(), 0.0f);
}

void NetworkPass::pad(const NetworkLayout& layout, const double* inputs, float* out) {
  for (Index j = 0; j < layout.inputs; ++j) {
    require(std::abs(inputs[j]) < 1e15, "a network's input is not finite");
    const auto value = static_cast<float>(inputs[j]);
    out[j] = value / std::sqrt(1 + value * value / (kReach * kReach));
  }
  std::fill(out + layout.inputs, out + layout.rows(0), 0.0f);
  out[layout.inputs] = 1;
}

void NetworkPass::run(const float* first, const float* weights, Index count) {
  for (Index layer = 0; layer < kLayers; ++layer) {
    float* const units = into(layer + 1);
    float* const slopes = slopes_[layer].empty() ? nullptr : slopes_[layer].data();
    const Index inner = layout_.rows(layer);
    multiply_units(into(layer), inner, 1, layer ? weights + layout_.start(layer) : first, count,
                   inner, units);
    // Each sum is gated by a cubic step of itself, which is smooth and needs no exponential.
    for (Index i = 0; i < count * kUnits; i += kFloatWidth) {
      const Floats total = load(units + i);
      const Floats u = min(max(total * (1 / kKnee), splat(-1.0f)), splat(1.0f));
      const Floats gate = 0.5f + u * (0.75f - 0.25f * u * u);
      store(units + i, total * gate);
      if (slopes) store(slopes + i, gate + 0.75f * u * (1.0f - u * u));
    }
    // The first unit is the next layer's constant.
    for (Index row = 0; row < count; ++row) {
      units[row * kUnits] = 1;
      if (slopes) slopes[row * kUnits] = 0;
    }
  }
  const float* const last = weights + layout_.start(kLayers);
  for (Index row = 0; row < count; ++row) {
    for (Index k = 0; k < layout_.outputs(); ++k) {
      const float total = dot_units(into(kLayers) + row * kUnits, last + k * kUnits, 1);
      const float most = k < layout_.targets ? kMostTarget : kMostLogScale;
      outputs_[row * layout_.outputs() + k] = std::clamp(total, -most, most);
    }
  }
}

}  // namespace condist
