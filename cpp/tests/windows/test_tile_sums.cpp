// A batch shares its windows' sums, and a single query does not. They must agree.
#include <gtest/gtest.h>

#include <cmath>

#include "condist/local_polynomial.hpp"
#include "samples.hpp"
#include "windows/tile_sums.hpp"

namespace condist::testing {
namespace {

// Calls read(query, sums) for each query that its tile's sums can answer, and counts them.
template <class Read>
Index read_shared(const Rows& rows, Matrix queries, const LpOptions& options, Index answers,
                  Read read) {
  const MomentTable table(rows.numeric(), options.degree, answers == 0);
  const Boxes boxes(rows, queries, options.bandwidth);
  std::vector<Index> all = all_of(queries.rows);
  TileSums sums;
  Index count = 0;
  for_each_tile(boxes, all, 1, 1, [&](Span<Index> tile, const Columns& candidates, int) {
    if (!sums.sum(table, boxes, tile, candidates, answers)) return;
    for (Index t = 0; t < tile.size(); ++t) {
      if (!sums.solve(t)) continue;
      read(tile[t], sums);
      ++count;
    }
  });
  return count;
}

class SharedSums : public ::testing::TestWithParam<std::tuple<int, int, bool>> {};

TEST_P(SharedSums, AgreeWithSingleQueries) {
  const auto [d, degree, rounded] = GetParam();
  std::mt19937_64 rng(d + 10 * degree);
  Table x(3001, d, rng), y(3001, 1, rng), queries(403, d, rng), weight(3001, 1, rng);
  for (Index i = 0; i < x.rows(); ++i) y.values[i] += x[i][0];
  if (rounded) {
    for (Table* table : {&x, &y, &queries}) {
      for (double& value : table->values) value = std::round(20 * value) / 20;
    }
  }
  Rows::Options data;
  if (rounded) data.weight = weight.values;
  const Rows rows(x, y, data);
  LpOptions options;
  options.bandwidth.assign(d, 0.15 + 0.1 * d);
  options.degree = degree;
  options.threads = 2;

  const Vector levels{0.5, 0, 0.1, 0.9, 1};
  const Index k = length(levels);
  const auto answers = [&](Matrix at) {
    std::vector<Vector> found(4, Vector(at.rows * k));
    lp_quantile(rows, at, {levels.data(), 1, k}, options, found[0].data());
    lp_cdf(rows, at, levels, true, options, found[1].data());
    lp_cdf(rows, at, levels, false, options, found[2].data());
    lp_mean(rows, at, options, found[3].data());
    return found;
  };
  const auto together = answers(queries);
  for (Index query = 0; query < queries.rows(); query += 3) {
    const auto alone = answers({queries[query], 1, d});
    for (Index i = 0; i < 3 * k; ++i) {
      ASSERT_NEAR(together[i / k][query * k + i % k], alone[i / k][i % k], 1e-10);
    }
    ASSERT_NEAR(together[3][query], alone[3][0], 1e-10);
  }

  // The two routes round differently, so equality to the last bit shows which one the batch took.
  const Index means = read_shared(rows, queries, options, 0, [&](Index query, TileSums& sums) {
    EXPECT_EQ(together[3][query], sums.mean());
  });
  const Index cdfs = read_shared(rows, queries, options, k, [&](Index query, TileSums& sums) {
    for (Index i = 0; i < k; ++i) EXPECT_EQ(together[2][query * k + i], sums.cdf(levels[i], false));
  });
  EXPECT_GT(means, queries.rows() / 4);
  EXPECT_GT(cdfs, queries.rows() / 4);
}

INSTANTIATE_TEST_SUITE_P(Shapes, SharedSums,
                         ::testing::Combine(::testing::Range(1, 4), ::testing::Range(0, 3),
                                            ::testing::Bool()));

}  // namespace
}  // namespace condist::testing
