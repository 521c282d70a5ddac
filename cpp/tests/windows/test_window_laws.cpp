#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "assertions.hpp"
#include "condist/window_laws.hpp"
#include "samples.hpp"

namespace condist::testing {
namespace {

constexpr Index kRows = 203, kBlocks = 7;

// Rows in ascending order of y, each of weight 2. Every fifth loses only half when it is held out.
struct LeavingBlocks : ::testing::Test {
  LeavingBlocks() {
    std::sort(y.values.begin(), y.values.end());
    for (Index i = 0; i < kRows; ++i) {
      block.push_back(static_cast<Index>(rng() % kBlocks));
      leaving.push_back(i % 5 == 0 ? 0.5 : 1.0);
    }
    options.bandwidth = {0.4, 0.5};
    options.kernel = Kernel::epanechnikov;
  }

  std::shared_ptr<Rows> rows_of(const Vector& weights, bool numbered = true) const {
    Rows::Options given;
    given.weight = weights;
    given.numbered = numbered;
    return std::make_shared<Rows>(x, y, given);
  }

  // The table that is left, for a refit.
  std::shared_ptr<Rows> without(const Blocks& blocks, Index own) const {
    Vector left = weight;
    for (Index i = 0; own >= 0 && i < kRows; ++i) {
      const bool goes =
          blocks.row_by_row() ? i == own : std::abs(block[i] - block[own]) <= blocks.buffer();
      if (goes) left[i] *= 1 - leaving[i];
    }
    return rows_of(left);
  }

  std::vector<std::shared_ptr<Blocks>> plans() const {
    return {std::make_shared<Blocks>(std::vector<Index>{}, leaving),
            std::make_shared<Blocks>(block, leaving), std::make_shared<Blocks>(block, leaving, 1)};
  }

  static Mixture law(const WindowLaws& laws, Index query) {
    Mixture found;
    laws.build({&query, 1}, 1, [&](Index, const Mixture& mixture, int) { found = mixture; });
    return found;
  }

  static Vector cdf(const Mixture& mixture) {
    Vector values(20);
    for (Index k = 0; k < length(values); ++k) {
      for (Index i = 0; i < mixture.size(); ++i) {
        values[k] += mixture.weights[i] * (mixture.centres[i] <= 0.05 * k);
      }
    }
    return values;
  }

  std::mt19937_64 rng{0};
  Table x{kRows, 2, rng}, y{kRows, 1, rng};
  Vector weight = Vector(kRows, 2.0), leaving;
  std::vector<Index> block;
  LpOptions options;
};

TEST_F(LeavingBlocks, LawsEqualRefits) {
  std::vector<Index> own = all_of(kRows);
  own[3] = -1;
  for (const auto& blocks : plans()) {
    const WindowLaws laws(rows_of(weight), x, options, {}, {blocks, own});
    for (Index query = 0; query < kRows; ++query) {
      const Mixture found = law(laws, query);
      const Mixture expected = law(WindowLaws(without(*blocks, own[query]), x, options), query);
      ASSERT_TRUE(all_near(cdf(found), cdf(expected), 1e-10));
      ASSERT_NEAR(found.effective_size, expected.effective_size, 1e-8);
    }
  }
}

TEST_F(LeavingBlocks, DensitiesEqualRefits) {
  options.degree = 0;
  const auto density = [&](const Rows& rows, Index query, const LeftOut& left_out) {
    Vector out(3);
    const double no_ties = 0;
    left_out_densities(rows, {x[query], 1, 2}, {y[query], 1, 1}, {&no_ties, 1, 1}, options, {0.2},
                       {Axis{}}, left_out, {&out[0], &out[1], &out[2]});
    return out;
  };
  for (const auto& blocks : plans()) {
    for (Index query = 0; query < kRows; query += 7) {
      ASSERT_TRUE(all_near(density(*rows_of(weight), query, {blocks, {query}}),
                           density(*without(*blocks, query), query, {}), 1e-12));
    }
  }
}

TEST_F(LeavingBlocks, EffectiveSizeRunsFromRowsToBlocks) {
  options = {{2.0, 2.0}, 0, Kernel::box, {}, Fallback::widen, {}};
  for (Index i = 0; i < kRows; ++i) block[i] = 10 * (i % kBlocks);
  for (const double correlation : {0.0, 0.3, 1.0}) {
    const auto blocks = std::make_shared<Blocks>(block, Vector(kRows, 1.0), 0, correlation);
    const double each = 2.0 * kRows / kBlocks, per_block = each / (1 + (each - 1) * correlation);
    const WindowLaws all(rows_of(weight), x, options, {}, {blocks, {}});
    const WindowLaws held_out(rows_of(weight), x, options, {}, {blocks, all_of(kRows)});
    EXPECT_NEAR(law(all, 0).effective_size, kBlocks * per_block, 1e-9);
    EXPECT_NEAR(law(held_out, 0).effective_size, (kBlocks - 1) * per_block, 1e-9);
  }
}

TEST_F(LeavingBlocks, BadArgumentsAreRefused) {
  using Refusal = std::invalid_argument;
  EXPECT_THROW(Blocks({0}, {1, 1}), Refusal);
  EXPECT_THROW(Blocks({-1}, {1}), Refusal);
  EXPECT_THROW(Blocks({0}, {1.5}), Refusal);
  EXPECT_THROW(Blocks({0}, {1}, -1), Refusal);
  EXPECT_THROW(Blocks({0}, {1}, 0, 2.0), Refusal);
  EXPECT_THROW(Blocks({}, {1}, 0, 0.5), Refusal);

  const auto blocks = plans()[1];
  const auto make = [&](const LeftOut& left_out, bool numbered = true) {
    return WindowLaws(rows_of(weight, numbered), {x[0], 1, 2}, options, {}, left_out);
  };
  EXPECT_THROW(make({nullptr, {0}}), Refusal);
  EXPECT_THROW(make({blocks, {0}}, false), Refusal);
  EXPECT_THROW(make({blocks, {0, 1}}), Refusal);
  EXPECT_THROW(make({blocks, {kRows}}), Refusal);
  EXPECT_THROW(make({blocks, {-2}}), Refusal);
  EXPECT_THROW(make({std::make_shared<Blocks>(std::vector<Index>{0}, Vector{1}), {0}}), Refusal);
}

}  // namespace
}  // namespace condist::testing
