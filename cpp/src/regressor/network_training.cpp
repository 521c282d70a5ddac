// Hidden layers step along their orthogonalised momentum (Muon), which on these small networks
// gains as much as several times the steps of Adam. Adam trains the outputs, and a scale per input
// that lets noise columns fade. The constants were chosen on validation rows of the tuning tables.
#include "condist/network_training.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/simd.hpp"
#include "condist/parallel.hpp"
#include "regressor/network_pass.hpp"

namespace condist {
namespace {

using namespace simd;

constexpr Index kUnits = NetworkLayout::kUnits, kLayers = NetworkLayout::kLayers;
constexpr float kFirstRate = 0.15f, kHiddenRate = 0.25f, kOutputRate = 0.08f, kScaleRate = 0.01f;
constexpr float kMeanMemory = 0.9f, kSquareMemory = 0.97f;
// The weights that count are an average over about this share of the steps so far.
constexpr float kAveraged = 0.06f;
// The loss is quadratic within this many typical errors.
constexpr float kSoftness = 0.3f;
constexpr Index kChecks = 16, kPatience = 3, kJudgedRows = 1000;
constexpr int kOrthogonalisations = 3;
constexpr Index kStepsPerRenewal = 4;
// Keeps the moments of idle weights from becoming subnormal, which is slow.
constexpr float kTrace = 1e-12f;

Buffer<float> zeros(Index size) {
  Buffer<float> values(size);
  std::fill(values.begin(), values.end(), 0.0f);
  return values;
}

// Brings the singular values of a layer's momentum near 1. The momentum turns slowly, so the
// matrix that does so serves for several steps.
class Orthogonaliser {
 public:
  void apply(Buffer<float>& matrix, Index rows, Index step, Buffer<float>& scratch) {
    resize_to(1, matrix, rows);
    if (step % kStepsPerRenewal == 0) return renew(matrix, rows, scratch);
    multiply_units(matrix.data(), kUnits, 1, whitening_, rows, kUnits, scratch.data());
    matrix.swap(scratch);
    resize_to(length_, matrix, rows);
  }

 private:
  static float length_of(const Buffer<float>& matrix, Index rows) {
    return std::sqrt(dot_units(matrix.data(), matrix.data(), rows) + 1e-30f);
  }

  static void resize_to(float length, Buffer<float>& matrix, Index rows) {
    const float factor = length / length_of(matrix, rows);
    for (Index i = 0; i < rows * kUnits; ++i) matrix[i] *= factor;
  }

  // By Newton-Schulz steps.
  void renew(Buffer<float>& matrix, Index rows, Buffer<float>& scratch) {
    alignas(64) float gram[kUnits * kUnits], square[kUnits * kUnits];
    for (int step = 0; step < kOrthogonalisations; ++step) {
      multiply_units(matrix.data(), 1, kUnits, matrix.data(), kUnits, rows, gram);
      multiply_units(gram, kUnits, 1, gram, kUnits, kUnits, square);
      // The quintic with the steepest start that keeps [0, 1] within about [0, 1.2].
      for (Index i = 0; i < kUnits * kUnits; ++i) gram[i] = 2.0315f * square[i] - 4.775f * gram[i];
      for (Index i = 0; i < kUnits; ++i) gram[i * kUnits + i] += 3.4445f;
      multiply_units(matrix.data(), kUnits, 1, gram, rows, kUnits, scratch.data());
      matrix.swap(scratch);
      if (step > 0) multiply_units(whitening_, kUnits, 1, gram, kUnits, kUnits, square);
      std::copy_n(step > 0 ? square : gram, kUnits * kUnits, whitening_);
    }
    length_ = length_of(matrix, rows);
  }

  alignas(64) float whitening_[kUnits * kUnits];
  float length_ = 0;
};

// Trains one member. Its parameters are the network's weights, then the inputs' scales.
class alignas(128) Trainer {
 public:
  Trainer(const NetworkLessons& lessons, const NetworkLayout& layout, const float* x, Index member)
      : lessons_(lessons),
        layout_(layout),
        x_(x),
        importance_(lessons.importance[member]),
        judging_(lessons.judging[member]),
        inputs_(layout.rows(0)),
        scales_at_(layout.size()),
        pass_(layout, lessons.batch, true) {
    for (const Index row : lessons.order) {
      if (importance_[row] > 0) visits_.push_back(row);
    }
    require(!visits_.empty(), "each network needs a row to learn from");
    for (Index row = 0; row < lessons.x.rows && length(judges_) < kJudgedRows; ++row) {
      if (judging_[row] > 0) judges_.push_back(row);
    }
    for (auto* part : {&now_, &slope_, &mean_, &square_}) *part = zeros(scales_at_ + inputs_);
    const Index most = std::max({inputs_, kUnits, lessons.batch}) * kUnits;
    for (auto* part : {&first_, &pulls_, &scratch_}) *part = zeros(most);
    initialise(lessons.normals[member]);
    average_ = now_;
  }

  /// Trains up to step `last`, and returns the averaged weights' error on the rows that judge.
  double advance(Index last) {
    for (; step_ < last; ++step_) {
      if (step_ % 256 == 255) checkpoint();
      find_slope(step_);
      descend(step_);
      const float share = std::min(1 / (kAveraged * (step_ + 1)), 1.0f);
      for (Index i = 0; i < length(now_); ++i) average_[i] += share * (now_[i] - average_[i]);
    }
    return judge(average_);
  }

  void write(float* out) const {
    std::copy_n(average_.data(), layout_.size(), out);
    scale_first(average_, out);
  }

 private:
  void initialise(const double* normals) {
    float* const scales = &now_[scales_at_];
    for (Index j = 0; j < layout_.inputs; ++j)
      scales[j] = static_cast<float>(lessons_.relevance[j]);
    scales[layout_.inputs] = 1;
    for (Index j = 0; j < inputs_; ++j) input_length_ += scales[j] * scales[j];
    input_length_ = std::sqrt(input_length_);
    for (Index i = 0; i < layout_.start(kLayers); ++i) {
      const double spread = i < layout_.start(1) ? 0.6 / input_length_ : 1.4 / std::sqrt(kUnits);
      now_[i] = static_cast<float>(spread * normals[i]);
    }
  }

  void scale_first(const Buffer<float>& parameters, float* out) const {
    for (Index j = 0; j < inputs_; ++j) {
      const float scale = parameters[scales_at_ + j];
      for (Index i = j * kUnits; i < (j + 1) * kUnits; ++i) out[i] = scale * parameters[i];
    }
  }

  void run(const Buffer<float>& parameters, const Index* rows, Index count) {
    for (Index i = 0; i < count; ++i) {
      std::copy_n(x_ + rows[i] * inputs_, inputs_, pass_.into(0) + i * inputs_);
    }
    scale_first(parameters, first_.data());
    pass_.run(first_.data(), parameters.data(), count);
  }

  // Sets `misses` for a row of the batch, and returns their sum of squares.
  float miss(Index i, Index row, float* misses) const {
    float square = 0;
    for (Index k = 0; k < layout_.targets; ++k) {
      misses[k] = pass_.outputs(i)[k] - static_cast<float>(lessons_.targets[row][k]);
      square += misses[k] * misses[k];
    }
    return square;
  }

  double judge(const Buffer<float>& parameters) {
    double total = 0;
    float misses[NetworkLayout::kMostTargets];
    for (Index first = 0; first < length(judges_); first += lessons_.batch) {
      const Index count = std::min(lessons_.batch, length(judges_) - first);
      const Index* const rows = &judges_[first];
      run(parameters, rows, count);
      for (Index i = 0; i < count; ++i) {
        const double cell = lessons_.cell[rows[i]];
        total += judging_[rows[i]] * std::sqrt(miss(i, rows[i], misses) + cell * cell);
      }
    }
    return total;
  }

  // The loss' derivatives by the last weights, and in `pulls_` by the last units.
  void pull_outputs() {
    const Index batch = lessons_.batch, last = layout_.start(kLayers), targets = layout_.targets;
    std::fill(&slope_[last], &slope_[scales_at_], 0.0f);
    std::fill_n(pulls_.data(), batch * kUnits, 0.0f);
    float total = 0, weight = 1e-30f;
    for (Index i = 0; i < batch; ++i) {
      float pull[NetworkLayout::kMostTargets + 1];
      // Within a cell the loss is quadratic too, or the network would cling to the grid's values.
      const auto cell = static_cast<float>(lessons_.cell[rows_[i]]);
      const float square = miss(i, rows_[i], pull), error = std::sqrt(square + cell * cell / 12);
      const float scale = typical_ * std::exp(pass_.outputs(i)[targets]);
      const float share = static_cast<float>(importance_[rows_[i]]) / batch;
      const float soft = kSoftness * scale + cell;
      const float factor = share / std::sqrt(square + soft * soft) / scale;
      for (Index k = 0; k < targets; ++k) pull[k] *= factor;
      pull[targets] = share * (1 - std::min(error / scale, 5.0f));
      total += share * error, weight += share;
      for (Index k = 0; k <= targets; ++k) {
        for (Index j = 0; j < kUnits; j += kFloatWidth) {
          const Index own = last + k * kUnits + j, unit = i * kUnits + j;
          store(&slope_[own], load(&slope_[own]) + pull[k] * load(pass_.into(kLayers) + unit));
          store(&pulls_[unit], load(&pulls_[unit]) + pull[k] * load(&now_[own]));
        }
      }
    }
    typical_ = std::max(typical_ + 0.05f * (total / weight - typical_), 1e-4f);
  }

  void find_slope(Index step) {
    const Index batch = lessons_.batch;
    rows_.resize(batch);
    for (Index i = 0, at = step * batch % length(visits_); i < batch; ++i) {
      rows_[i] = visits_[at];
      at = at + 1 < length(visits_) ? at + 1 : 0;
    }
    run(now_, rows_.data(), batch);
    pull_outputs();
    for (Index layer = kLayers - 1; layer >= 0; --layer) {
      const Index rows = layout_.rows(layer), start = layout_.start(layer);
      const float* const slopes = pass_.slopes(layer);
      for (Index i = 0; i < batch * kUnits; ++i) pulls_[i] *= slopes[i];
      multiply_units(pass_.into(layer), 1, rows, pulls_.data(), rows, batch, &slope_[start]);
      if (layer == 0) break;
      alignas(64) float transposed[kUnits * kUnits];
      for (Index a = 0; a < kUnits; ++a) {
        for (Index b = 0; b < kUnits; ++b)
          transposed[a * kUnits + b] = now_[start + b * kUnits + a];
      }
      multiply_units(pulls_.data(), kUnits, 1, transposed, batch, kUnits, scratch_.data());
      pulls_.swap(scratch_);
    }
    for (Index j = 0; j < inputs_; ++j) {
      slope_[scales_at_ + j] = dot_units(&slope_[j * kUnits], &now_[j * kUnits], 1);
    }
    const float* const scales = &now_[scales_at_];
    for (Index j = 0; j < inputs_; ++j) {
      const float scale = scales[j];
      for (Index i = j * kUnits; i < (j + 1) * kUnits; ++i) slope_[i] *= scale;
    }
  }

  void descend(Index step) {
    const float done = (step + 0.5f) / lessons_.steps, per_unit = 1 / std::sqrt(float{kUnits});
    const float pace = std::min(done / 0.05f, 1.0f) * (1 - 0.9f * done);
    const float decay = pace * static_cast<float>(lessons_.decay);
    for (Index i = 0; i < length(now_); ++i) {
      mean_[i] += (1 - kMeanMemory) * (slope_[i] - mean_[i] + kTrace);
    }
    for (Index layer = 0; layer < kLayers; ++layer) {
      const Index rows = layout_.rows(layer), start = layout_.start(layer);
      for (Index i = 0; i < rows * kUnits; ++i) {
        pulls_[i] = kMeanMemory * mean_[start + i] + (1 - kMeanMemory) * slope_[start + i];
      }
      orthogonalisers_[layer].apply(pulls_, rows, step, scratch_);
      const float rate = pace * (layer ? kHiddenRate * per_unit : kFirstRate / input_length_) *
                         0.25f * std::sqrt(static_cast<float>(std::max(rows, kUnits)));
      for (Index i = 0; i < rows * kUnits; ++i) {
        now_[start + i] -= rate * pulls_[i] + decay * now_[start + i];
      }
    }
    mean_forgotten_ += (1 - kMeanMemory) * (1 - mean_forgotten_);
    square_forgotten_ += (1 - kSquareMemory) * (1 - square_forgotten_);
    const float unbiased = pace * std::sqrt(square_forgotten_) / mean_forgotten_;
    const auto adam = [&](Index first, Index last, float rate, float shrink) {
      for (Index i = first; i < last; ++i) {
        square_[i] += (1 - kSquareMemory) * (slope_[i] * slope_[i] - square_[i] + kTrace * kTrace);
        now_[i] -= unbiased * rate * mean_[i] / (std::sqrt(square_[i]) + 1e-8f) + shrink * now_[i];
      }
    };
    adam(layout_.start(kLayers), scales_at_, kOutputRate * per_unit, decay);
    adam(scales_at_, length(now_), kScaleRate, 0.4f * decay);
  }

  const NetworkLessons& lessons_;
  const NetworkLayout& layout_;
  const float* x_;
  const double *importance_, *judging_;
  Index inputs_, scales_at_, step_ = 0;
  NetworkPass pass_;
  Orthogonaliser orthogonalisers_[kLayers];
  std::vector<Index> visits_, judges_, rows_;
  Buffer<float> now_, average_, slope_, mean_, square_, first_, pulls_, scratch_;
  float input_length_ = 0, typical_ = 1, mean_forgotten_ = 0, square_forgotten_ = 0;
};

}  // namespace

std::vector<float> train_networks(const NetworkLessons& lessons, int threads) {
  const NetworkLayout layout(lessons.x.cols, lessons.targets.cols);
  const Index n = lessons.x.rows, members = lessons.normals.rows;
  require(lessons.targets.rows == n && lessons.cell.size() == n &&
              lessons.relevance.size() == layout.inputs && lessons.normals.cols == layout.size(),
          "the lessons do not match the networks");
  for (const Matrix& weights : {lessons.importance, lessons.judging}) {
    require(weights.rows == members && weights.cols == n, "each member must weigh each row");
  }
  for (const Index row : lessons.order) require(row >= 0 && row < n, "a row is out of range");
  require(all_within({lessons.targets.data, lessons.targets.size()}, -1e6, 1e6),
          "a target is out of range");
  require(lessons.batch > 0, "the batch must be positive");

  Buffer<float> x(n * layout.rows(0));
  for (Index i = 0; i < n; ++i) NetworkPass::pad(layout, lessons.x[i], &x[i * layout.rows(0)]);
  std::vector<float> weights(members * layout.size());
  std::vector<Trainer> trainers;
  for (Index member = 0; member < members; ++member) {
    trainers.emplace_back(lessons, layout, x.data(), member);
  }
  // All stop together. Each choosing its own best step would flatter it on its few held-out rows.
  double least = std::numeric_limits<double>::infinity();
  Vector errors(members);
  for (Index check = 0, failures = 0; check <= kChecks && failures < kPatience; ++check) {
    parallel_for(members, threads, [&](Index member, int) {
      errors[member] = trainers[member].advance(lessons.steps * check / kChecks);
    });
    const double error = std::accumulate(errors.begin(), errors.end(), 0.0);
    failures = error < least ? 0 : failures + 1;
    if (failures) continue;
    least = error;
    for (Index member = 0; member < members; ++member) {
      trainers[member].write(&weights[member * layout.size()]);
    }
  }
  return weights;
}

}  // namespace condist
