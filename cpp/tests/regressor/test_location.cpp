#include <gtest/gtest.h>

#include "condist/location.hpp"
#include "samples.hpp"

namespace condist::testing {
namespace {

TEST(Location, GradientsMatchFiniteDifferences) {
  std::mt19937_64 rng(4);
  const Table points(300, 3, rng), values(300, 2, rng);
  const Vector ones(300, 1.0);
  const auto each = all_of(300);
  const auto exclusions =
      std::make_shared<Exclusions>(Exclusions::Rows{each, each, ones, values}, ones, 0);
  const NeighbourIndex index(points, ones, values, {1, 1, 1}, 1, exclusions);
  const std::vector<Index> version(20);
  const HeldOutQueries held_out{{each.data(), 20}, version};
  for (const bool kriging : {false, true}) {
    const Index curved = kriging ? 0 : 2;
    const Metric metric{{1, 1.2, 0.8}, 1.5, 0.1};
    LocalRegression fit{metric, 37, 3, curved, Vector(kriging ? 3 : 6, 0.5), kriging};
    const auto gradient = [&] {
      return location_gradient(index, fit, {points[0], 20, 3}, held_out, {values[0], 20, 2},
                               {ones.data(), 20}, 0.1, 2);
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

TEST(Location, HoldingOutABlockEqualsRemovingItsRowsFromTiedPoints) {
  std::mt19937_64 rng(7);
  constexpr Index sites = 30, blocks = 4;
  const Table points(sites, 2, rng), values(sites * blocks, 1, rng);
  std::vector<Index> point, block;
  Vector all(sites), others(sites);
  for (Index i = 0; i < sites * blocks; ++i) {
    point.push_back(i / blocks);
    block.push_back(i % blocks);
    all[i / blocks] += values[i][0] / blocks;
    others[i / blocks] += (i % blocks != 2) * values[i][0] / (blocks - 1);
  }
  const Vector leaving(sites * blocks, 1.0), whole(sites, blocks), left(sites, blocks - 1);
  const auto exclusions =
      std::make_shared<Exclusions>(Exclusions::Rows{point, block, leaving, values}, whole, 0);
  const Metric metric{{1, 1}, 1, 0.1};
  const LocalRegression fit{metric, 12, 2, 0, {0.5, 0.5}};
  const auto predict = [&](const NeighbourIndex& index, const HeldOutQueries& held_out) {
    Vector fitted(sites), variance(sites), nearest(sites);
    predict_location(index, fit, points, held_out, 1,
                     {fitted.data(), variance.data(), nearest.data()});
    return fitted;
  };
  const std::vector<Index> asked(sites, 2), version(sites);
  const Vector found =
      predict({points, whole, {all.data(), sites, 1}, {1, 1}, 1, exclusions}, {asked, version});
  const Vector expected = predict({points, left, {others.data(), sites, 1}, {1, 1}, 1}, {});
  for (Index i = 0; i < sites; ++i) EXPECT_NEAR(found[i], expected[i], 1e-6);
}

TEST(Location, ASingularFitAnswersWithTheMean) {
  std::mt19937_64 rng(8);
  const Table points(20, 1, rng);
  const Vector ones(20, 1.0), sevens(20, 7.0);
  const NeighbourIndex index(points, ones, {sevens.data(), 20, 1}, {1}, 1);
  // A negative ridge leaves no factorisation.
  const Metric metric{{1}, 1, 0};
  const LocalRegression fit{metric, 10, 1, 0, {-1e6}};
  double fitted = 0, variance = 0, nearest = 0;
  predict_location(index, fit, {points[0], 1, 1}, {}, 1, {&fitted, &variance, &nearest});
  EXPECT_NEAR(fitted, 7, 1e-12);
  EXPECT_NEAR(variance, 0.1, 1e-12);
}

}  // namespace
}  // namespace condist::testing
