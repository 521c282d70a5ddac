#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "condist/location.hpp"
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

TEST(Location, GradientsMatchFiniteDifferences) {
  std::mt19937_64 rng(4);
  const Table points(300, 3, rng), values(300, 2, rng);
  const Vector ones(300, 1.0);
  const NeighbourIndex index(points, ones, values, {1, 1, 1}, 1);
  const auto own = all_of(20);
  for (const bool kriging : {false, true}) {
    const Index curved = kriging ? 0 : 2;
    const Metric metric{{1, 1.2, 0.8}, 1.5, 0.1};
    LocalRegression fit{metric, 37, 3, curved, Vector(kriging ? 3 : 6, 0.5), kriging};
    const auto gradient = [&] {
      const Span<double> weight{ones.data(), 20};
      return location_gradient(index, fit, {points[0], 20, 3}, {own, weight, {values[0], 20, 2}},
                               weight, 0.1, 2);
    };
    const Gradient found = gradient();
    const auto expect_slope = [&](double& parameter, double slope) {
      parameter += 1e-6;
      const double above = gradient().loss;
      parameter -= 2e-6;
      EXPECT_NEAR((above - gradient().loss) / 2e-6, slope, 1e-6);
      parameter += 1e-6;
    };
    expect_slope(fit.metric.decay, found.decay);
    expect_slope(fit.metric.spike, found.spike);
    expect_slope(fit.ridge.back(), found.other.back());
    expect_slope(fit.metric.matrix[1], 2 * fit.metric.matrix[1] * found.form[1]);
  }
}

}  // namespace
}  // namespace condist::testing
