// A batch shares its windows' sums, and a single query does not. They must agree.
#include <gtest/gtest.h>

#include <cmath>

#include "condist/local_polynomial.hpp"
#include "samples.hpp"

namespace condist::testing {
namespace {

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
}

INSTANTIATE_TEST_SUITE_P(Shapes, SharedSums,
                         ::testing::Combine(::testing::Range(1, 4), ::testing::Range(0, 3),
                                            ::testing::Bool()));

}  // namespace
}  // namespace condist::testing
