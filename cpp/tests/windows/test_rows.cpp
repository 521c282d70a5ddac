#include <gtest/gtest.h>

#include <cmath>

#include "condist/rows.hpp"
#include "samples.hpp"

namespace condist::testing {
namespace {

TEST(RowsNear, AreThoseInAnyBox) {
  std::mt19937_64 rng(0);
  const Vector bandwidth{0.05, 0.1}, period{0, 0.7};
  for (const Index n : {1, 515, 40001}) {
    const Table x(n, 2, rng), queries(5, 2, rng);
    std::vector<Index> expected;
    for (Index i = 0; i < n; ++i) {
      bool near = false;
      for (Index query = 0; query < queries.rows(); ++query) {
        near |= std::abs(x[i][0] - queries[query][0]) <= bandwidth[0] &&
                std::abs(std::remainder(x[i][1] - queries[query][1], period[1])) <= bandwidth[1];
      }
      if (near) expected.push_back(i);
    }
    EXPECT_EQ(rows_near(x, queries, bandwidth, period, 2), expected);
  }
}

}  // namespace
}  // namespace condist::testing
