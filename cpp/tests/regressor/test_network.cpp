#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "assertions.hpp"
#include "condist/network_training.hpp"
#include "samples.hpp"

namespace condist::testing {
namespace {

// One row through one network, in double precision and plain loops.
Vector by_definition(const NetworkLayout& layout, const float* weights, const double* x) {
  constexpr Index units = NetworkLayout::kUnits;
  Vector values;
  for (Index j = 0; j < layout.inputs; ++j) values.push_back(x[j] / std::hypot(1, x[j] / 5));
  values.push_back(1);
  for (Index layer = 0; layer < NetworkLayout::kLayers; ++layer) {
    Vector next(units);
    for (Index unit = 0; unit < units; ++unit) {
      for (Index j = 0; j < length(values); ++j) {
        next[unit] += values[j] * weights[layout.start(layer) + j * units + unit];
      }
      const double u = std::clamp(next[unit] / 6, -1.0, 1.0);
      next[unit] = unit == 0 ? 1 : next[unit] * (2 + 3 * u - u * u * u) / 4;
    }
    values = next;
  }
  Vector outputs(layout.outputs());
  for (Index k = 0; k < layout.outputs() * units; ++k) {
    outputs[k / units] += values[k % units] * weights[layout.start(NetworkLayout::kLayers) + k];
  }
  outputs.back() = std::clamp(outputs.back(), -3.0, 3.0);
  return outputs;
}

Table normal(Index rows, Index cols, std::mt19937_64& rng) {
  Table table(Vector(rows * cols), cols);
  for (double& value : table.values) value = std::normal_distribution<>()(rng);
  return table;
}

TEST(Networks, MatchTheirDefinition) {
  std::mt19937_64 rng(0);
  for (const NetworkLayout layout : {NetworkLayout(1, 1), {7, 2}, {8, 1}, {41, 2}}) {
    std::vector<float> weights;
    for (const double value : normal(3, layout.size(), rng).values) {
      weights.push_back(static_cast<float>(0.3 * value));
    }
    const Table x = normal(71, layout.inputs, rng);
    Vector expected;
    for (Index k = 0; k < 3 * x.rows(); ++k) {
      const Vector own = by_definition(layout, &weights[k % 3 * layout.size()], x[k / 3]);
      expected.insert(expected.end(), own.begin(), own.end());
    }
    Vector found(expected.size());
    Networks(layout, weights).predict(x, 2, found.data());
    EXPECT_TRUE(all_near(found, expected, 1e-4));
  }
}

TEST(Networks, RefuseWhatDoesNotFit) {
  const NetworkLayout layout(3, 1);
  EXPECT_THROW(NetworkLayout(0, 1), std::invalid_argument);
  EXPECT_THROW(NetworkLayout(3, 3), std::invalid_argument);
  EXPECT_THROW(Networks(layout, std::vector<float>(layout.size() + 1)), std::invalid_argument);
  EXPECT_THROW(Networks(layout, std::vector<float>(layout.size(), NAN)), std::invalid_argument);
  const Networks networks(layout, std::vector<float>(layout.size()));
  double out[2];
  EXPECT_THROW(networks.predict(Table(Vector(2), 2), 1, out), std::invalid_argument);
  EXPECT_THROW(networks.predict(Table(Vector(3, NAN), 3), 1, out), std::invalid_argument);
}

// Two members learn a product of two columns out of three, each from its own half of the rows.
class Product : public ::testing::Test {
 protected:
  static constexpr Index kRows = 600;

  Product() {
    for (Index i = 0; i < kRows; ++i) {
      y.values[i] = x[i][0] * x[i][1];
      importance.values[i % 2 * kRows + i] = judging.values[(1 - i % 2) * kRows + i] = 1;
    }
  }
  NetworkLessons lessons() const {
    return {x, y, cell, relevance, order, importance, judging, normals, 300, 32, 0.002};
  }

  std::mt19937_64 rng{1};
  const NetworkLayout layout{3, 1};
  Table x = normal(kRows, 3, rng), normals = normal(2, layout.size(), rng);
  Table y{Vector(kRows), 1}, importance{Vector(2 * kRows), kRows}, judging = importance;
  Vector cell = Vector(kRows), relevance = Vector(3, 1.0);
  std::vector<Index> order = all_of(kRows);
};

TEST_F(Product, IsLearnedAlikeOnAnyNumberOfThreads) {
  const auto weights = train_networks(lessons(), 1);
  EXPECT_EQ(weights, train_networks(lessons(), 2));
  Table found(Vector(4 * kRows), 4);
  Networks(layout, weights).predict(x, 1, found.values.data());
  double error = 0, size = 0;
  for (Index i = 0; i < kRows; ++i) {
    error += std::abs(found[i][2 * (1 - i % 2)] - y[i][0]);
    size += std::abs(y[i][0]);
  }
  EXPECT_LT(error, 0.15 * size);
}

TEST_F(Product, NeedsRowsForEachMember) {
  order = {0, 2, 4};
  EXPECT_THROW(train_networks(lessons(), 1), std::invalid_argument);
  order = {0, 1, kRows};
  EXPECT_THROW(train_networks(lessons(), 1), std::invalid_argument);
}

}  // namespace
}  // namespace condist::testing
