#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <optional>

#include "condist/groups.hpp"
#include "samples.hpp"

namespace condist::testing {
namespace {

TEST(Groups, MatchAnOrderedMapOfTheRows) {
  std::mt19937_64 rng(0);
  for (const Index n : {0, 1, 2, 33, 5000}) {
    for (const double levels : {1.0, 4.0, 1e9}) {
      Table x(n, 3, rng);
      for (double& value : x.values) {
        value = value < 0.1 ? std::nan("") : std::floor(value * levels) - 2;
      }
      // An empty optional equals another and comes first, as NaN must.
      std::map<std::vector<std::optional<double>>, std::vector<Index>> distinct;
      for (Index i = 0; i < n; ++i) {
        std::vector<std::optional<double>> key(x.cols);
        for (Index j = 0; j < x.cols; ++j) {
          if (!std::isnan(x[i][j])) key[j] = x[i][j];
        }
        distinct[key].push_back(i);
      }
      Groups expected{std::vector<Index>(n), {}};
      for (const auto& [key, rows] : distinct) {
        for (const Index i : rows) expected.of_row[i] = length(expected.first_row);
        expected.first_row.push_back(rows[0]);
      }
      const Groups found = group_rows(x);
      EXPECT_EQ(found.of_row, expected.of_row);
      EXPECT_EQ(found.first_row, expected.first_row);
    }
  }
}

TEST(Groups, BothZerosAreOneValue) {
  const double x[] = {0.0, 1, -0.0, -1};
  EXPECT_EQ(group_rows({x, 4, 1}).of_row, (std::vector<Index>{1, 2, 1, 0}));
}

TEST(Groups, RowsWithoutColumnsAreOneGroup) {
  const Groups found = group_rows({nullptr, 3, 0});
  EXPECT_EQ(found.of_row, std::vector<Index>(3, 0));
  EXPECT_EQ(found.first_row, std::vector<Index>{0});
}

}  // namespace
}  // namespace condist::testing
