#include "condist/network.hpp"

#include <algorithm>
#include <cmath>

#include "condist/parallel.hpp"
#include "regressor/network_pass.hpp"

namespace condist {

NetworkLayout::NetworkLayout(Index input_count, Index target_count)
    : inputs(input_count), targets(target_count) {
  require(inputs > 0 && inputs <= kMostInputs && targets > 0 && targets <= kMostTargets,
          "a network's inputs or targets are out of range");
}

Networks::Networks(NetworkLayout layout, Span<float> weights)
    : layout_(layout), weights_(weights.size()) {
  require(!weights.empty() && weights.size() % layout.size() == 0,
          "the weights do not match the networks");
  require(std::all_of(weights.begin(), weights.end(), [](float w) { return std::abs(w) < 1e4f; }),
          "a network's weight is out of range");
  std::copy(weights.begin(), weights.end(), weights_.begin());
}

void Networks::predict(Matrix x, int threads, double* out) const {
  require(x.cols == layout_.inputs, "the rows do not match the networks");
  constexpr Index batch = 64;
  const Index outputs = layout_.outputs();
  threads = threads_worth(100.0 * x.rows * members(), threads);
  parallel_blocks(x.rows, 16 * batch, threads, [&](Index first, Index last, int) {
    NetworkPass pass(layout_, std::min(batch, last - first), false);
    for (; first < last; first += batch) {
      const Index count = std::min(batch, last - first);
      for (Index i = 0; i < count; ++i) {
        NetworkPass::pad(layout_, x[first + i], pass.into(0) + i * layout_.rows(0));
      }
      for (Index member = 0; member < members(); ++member) {
        const float* const weights = &weights_[member * layout_.size()];
        pass.run(weights, weights, count);
        for (Index i = 0; i < count; ++i) {
          std::copy_n(pass.outputs(i), outputs, out + ((first + i) * members() + member) * outputs);
        }
      }
    }
  });
}

}  // namespace condist
