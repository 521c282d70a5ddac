#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "condist/neighbours.hpp"
#include "samples.hpp"

namespace condist::testing {
namespace {

TEST(NeighbourIndex, FindsTheNearestRowsAmongTies) {
  std::mt19937_64 rng(3);
  for (const Index n : {1, 17, 1024, 1025, 5003}) {
    for (const double grid : {1e9, 3.0, 1e-9}) {
      Table points(n, 3, rng), query(1, 3, rng);
      for (double& value : points.values) value = std::round(grid * value) / grid;
      const auto distance = [&](Index i) {
        const double *const a = points[i], *const b = query[0];
        return std::hypot(a[0] - b[0], 2 * (a[1] - b[1]), 3 * (a[2] - b[2]));
      };
      const NeighbourIndex index(points, Vector(n, 1.0), points, {1, 2, 3}, 2);
      NeighbourIndex::Search search;
      index.find(query[0], 60, search);
      ASSERT_EQ(search.count, std::min<Index>(n, 60));
      Vector all, found;
      for (Index i = 0; i < n; ++i) all.push_back(distance(i));
      for (Index i = 0; i < search.count; ++i) {
        found.push_back(distance(index.given(search.position(i))));
      }
      std::sort(all.begin(), all.end());
      std::sort(found.begin(), found.end());
      for (Index i = 0; i < search.count; ++i) ASSERT_NEAR(found[i], all[i], 1e-5);
    }
  }
}

TEST(NeighbourIndex, NeverFindsARowWhoseBlockIsHeldOut) {
  std::mt19937_64 rng(5);
  constexpr Index n = 3001;
  const Table points(n, 2, rng);
  const Vector ones(n, 1.0);
  const auto each = all_of(n);
  std::vector<Index> block(n);
  for (Index i = 0; i < n; ++i) block[i] = static_cast<Index>(20 * points[i][0]);
  const auto exclusions =
      std::make_shared<Exclusions>(Exclusions::Rows{each, block, ones, {nullptr, n, 0}}, ones, 1);
  const NeighbourIndex index(points, ones, points, {1, 1}, 2, exclusions);
  NeighbourIndex::Search search;
  for (Index query = 0; query < 50; ++query) {
    const auto distance = [&](Index i) {
      return std::hypot(points[i][0] - points[query][0], points[i][1] - points[query][1]);
    };
    Vector allowed;
    for (Index i = 0; i < n; ++i) {
      if (std::abs(block[i] - block[query]) > 1) allowed.push_back(distance(i));
    }
    std::sort(allowed.begin(), allowed.end());
    index.find(points[query], 40, search, block[query]);
    ASSERT_EQ(search.count, 40);
    for (Index i = 0; i < search.count; ++i) {
      const Index row = index.given(search.position(i));
      EXPECT_GT(std::abs(block[row] - block[query]), 1);
      EXPECT_LE(distance(row), allowed[39] + 1e-6);
    }
  }
}

TEST(NeighbourIndex, NearestOthersMatchAScan) {
  std::mt19937_64 rng(6);
  const Table points(1500, 1, rng);
  const auto found = nearest_others(points, 2);
  for (Index i = 0; i < points.rows(); ++i) {
    double least = 1;
    for (Index k = 0; k < points.rows(); ++k) {
      if (k != i) least = std::min(least, std::abs(points[k][0] - points[i][0]));
    }
    ASSERT_NE(found[i], i);
    ASSERT_NEAR(std::abs(points[found[i]][0] - points[i][0]), least, 1e-6);
  }
}

TEST(NeighbourIndex, NearestOthersKeepToTheirClustersInManyDimensions) {
  constexpr Index clusters = 2000, size = 10, d = 20;
  std::mt19937_64 rng(7);
  const Table middles(clusters, d, rng), jitter(clusters * size, d, rng);
  Vector points(clusters * size * d);
  for (Index i = 0; i < length(points); ++i) {
    points[i] = middles[i / d / size][i % d] + 0.01 * jitter[i / d][i % d];
  }
  const auto found = nearest_others({points.data(), clusters * size, d}, 2);
  Index strays = 0;
  for (Index i = 0; i < length(found); ++i) {
    ASSERT_NE(found[i], i);
    strays += found[i] / size != i / size;
  }
  EXPECT_LT(strays, length(found) / 100);
}

}  // namespace
}  // namespace condist::testing
