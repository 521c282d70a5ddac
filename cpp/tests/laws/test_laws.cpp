#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "condist/mixed_laws.hpp"
#include "condist/shape.hpp"
#include "condist/window_laws.hpp"
#include "samples.hpp"

namespace condist::testing {
namespace {

Vector read_all(const Laws& laws, Quantity quantity, const Vector& arguments, Index rows = 1) {
  const Index each = length(arguments) / rows;
  Vector out(laws.size() * each);
  read(laws, all_of(laws.size()), 0, quantity, {arguments.data(), rows, each}, 2, out.data());
  return out;
}

// Checks each quantity of the first coordinate against a fine grid of its quantiles.
void expect_one_law(const Laws& laws) {
  constexpr Index count = 4000;
  Vector levels(count);
  for (Index k = 0; k < count; ++k) levels[k] = (k + 0.5) / count;
  const Index m = laws.size();
  const Vector quantiles = read_all(laws, Quantity::icdf, levels);
  const Vector cdf = read_all(laws, Quantity::cdf, quantiles, m);
  const Vector ccdf = read_all(laws, Quantity::ccdf, quantiles, m);
  const Vector pmf = read_all(laws, Quantity::pmf, quantiles, m);
  const Vector draws = read_all(laws, Quantity::draw, levels);
  const Vector means = read_all(laws, Quantity::mean, {0});
  const Vector variances = read_all(laws, Quantity::variance, {0});
  const Vector crps = read_all(laws, Quantity::crps, {0.4});
  const Vector modes = read_all(laws, Quantity::mode, {0});
  const auto regions = highest_density_regions(laws, all_of(m), 0, 0.8, 2);
  const Vector at_least = read_all(laws, Quantity::reversed_cdf, quantiles, m);
  const Vector from_above = read_all(laws, Quantity::iccdf, ccdf, m);
  const Vector counts = read_all(laws, Quantity::node_count, {0});
  const Vector each(static_cast<Index>(*std::max_element(counts.begin(), counts.end())));
  const Vector nodes = read_all(laws, Quantity::node, each);
  const Vector weights = read_all(laws, Quantity::node_weight, each);
  for (Index law = 0; law < m; ++law) {
    double mean = 0, square = 0, pinball = 0, drawn_below = 0, inside = 0;
    for (Index k = 0, i = law * count; k < count; ++k, ++i) {
      const double y = quantiles[i];
      ASSERT_GE(cdf[i], levels[k] - 1e-9);
      ASSERT_LE(cdf[i] - pmf[i], levels[k] + 1e-9);
      ASSERT_NEAR(cdf[i] + ccdf[i], 1, 1e-9);
      ASSERT_NEAR(at_least[i], ccdf[i] + pmf[i], 1e-9);
      ASSERT_NEAR(from_above[i], y, 1e-6);
      mean += y / count;
      square += y * y / count;
      pinball += 2 * ((y > 0.4) - levels[k]) * (y - 0.4) / count;
      drawn_below += draws[i] <= quantiles[law * count + count / 3];
      for (Index end = 0; end < length(regions[law]); end += 2) {
        const double low = regions[law][end], high = regions[law][end + 1];
        inside += low <= high ? y >= low && y <= high : y >= low || y <= high;
      }
    }
    EXPECT_NEAR(drawn_below / count, cdf[law * count + count / 3], 0.02);
    EXPECT_GE(inside / count, 0.79);
    EXPECT_TRUE(std::isfinite(modes[law]));
    if (laws.axes()[0].period > 0) continue;
    EXPECT_NEAR(means[law], mean, 2e-3);
    const Index first = law * length(each);
    EXPECT_NEAR(
        std::inner_product(&nodes[first], &nodes[first] + each.size(), &weights[first], 0.0),
        means[law], 1e-5);
    EXPECT_NEAR(read_all(laws, Quantity::upper_mean, {0})[law], means[law], 1e-5);
    EXPECT_NEAR(variances[law], square - mean * mean, 0.03 * variances[law]);
    EXPECT_NEAR(crps[law], pinball, 2e-3);
  }
}

void expect_round_trip(const Laws& laws) {
  const Vector uniforms{0.2, 0.7, 0.95, 0.03};
  Vector points(4 * laws.size()), back(points.size());
  const auto all = all_of(laws.size());
  read_joint(laws, all, JointQuantity::from_uniform, {uniforms.data(), 1, 4}, 2, points.data());
  read_joint(laws, all, JointQuantity::to_uniform, {points.data(), laws.size(), 4}, 2, back.data());
  for (Index i = 0; i < length(back); ++i) EXPECT_NEAR(back[i], uniforms[i % 4], 1e-9);
}

TEST(Laws, WindowsGiveOneLawOnEveryAxis) {
  std::mt19937_64 rng(1);
  for (const Axis axis : {Axis{}, Axis{0, 0, 1, 0, 1}, Axis{1}}) {
    for (const Index q : {1, 2}) {
      const Table x(q == 1 ? 3000 : 300, 1, rng), y(x.rows(), q, rng), queries(3, 1, rng);
      const auto rows = std::make_shared<Rows>(x, y, Rows::Options{});
      for (const double width : {0.0, 0.1}) {
        LpOptions options;
        options.bandwidth = {0.4};
        options.degree = width == 0;
        options.kernel = q == 1 ? Kernel::epanechnikov : Kernel::triweight;
        const Smoothing smoothing{Vector(width > 0 ? q : 0, width), width / 10};
        const Laws laws(std::make_shared<WindowLaws>(rows, queries, options, smoothing),
                        std::vector<Axis>(q, axis), options.kernel, 1 << 20);
        expect_one_law(laws);
        if (q == 2 && width > 0) expect_round_trip(laws);
      }
    }
  }
}

// With an atom at 0.
std::shared_ptr<Pooled> normal_errors(const Axis& axis, double local_share) {
  auto pooled = std::make_shared<Pooled>();
  for (double z = -Pooled::kEdge; z <= Pooled::kEdge; z += Pooled::kStep)
    pooled->errors.push_back(z);
  for (double z = 0; z < 8; z += Pooled::kStep) pooled->upper_tail.push_back(z);
  pooled->lower_tail = pooled->upper_tail;
  pooled->local_share = local_share;
  pooled->axis = axis;
  pooled->masses = {{{0}, {0}, {1}, local_share}};
  return pooled;
}

TEST(Laws, PooledNormalErrorsGiveTheNormalLawFarIntoBothTails) {
  const Vector zero{0}, one{1}, never{-30};
  const Matrix origin{zero.data(), 1, 1};
  const auto donors = std::make_shared<Donors>(
      Positions{origin, origin, origin}, DonorWeights{one, one}, Responses{origin, origin, origin},
      std::vector<Transform>{{0, 1, {0, 1}, Axis{}, 0, 1}}, one, 1);
  const Metric metric{one, 1, 0};
  Shape shape{metric, 1, {{}}};
  shape.pooled = normal_errors(Axis{}, 0);
  const Positions at{origin, origin, origin, {}, zero, {never.data(), 1, 1}};
  const Laws laws(std::make_shared<ShapeLaws>(donors, shape, at, Circumstances{}), {Axis{}},
                  Kernel::epanechnikov, 0);
  for (const double z : {0.5, 2.0, 4.0, 8.0}) {
    const double expected = std::erfc(z / std::sqrt(2.0)) / 2;
    EXPECT_NEAR(read_all(laws, Quantity::ccdf, {z})[0] / expected, 1, 0.002 + 0.004 * z * z);
    EXPECT_NEAR(read_all(laws, Quantity::cdf, {-z})[0] / expected, 1, 0.002 + 0.004 * z * z);
  }
}

TEST(Laws, ShapesGiveOneLawWithAtomsAndWholeNumbers) {
  std::mt19937_64 rng(2);
  for (const bool whole : {false, true}) {
    const Table points(1500, 3, rng), centre(1500, 1, rng), log_scale(1500, 1, rng);
    const Table queries(4, 3, rng), asked(4, 1, rng);
    Table transformed(1500, 1, rng), y = transformed, is_atom = transformed;
    const double most = whole ? 6 : 1;
    for (Index i = 0; i < y.rows(); ++i) {
      is_atom.values[i] = i % 4 == 0;
      y.values[i] = most * (transformed.values[i] *= i % 4 != 0);
    }
    const Metric metric{{1, 2, 0.5}, 1, 0.01, 1};
    Shape shape{metric, 101, {{0.5, 0, 0.5}}, 5, 1};
    const Axis axis{0, -kInfinity, kInfinity, 0, kInfinity, whole};
    const Vector ones(1500, 1.0);
    const auto donors = std::make_shared<Donors>(
        Positions{points, centre, log_scale}, DonorWeights{ones, ones},
        Responses{y, transformed, is_atom},
        std::vector<Transform>{{0, 1, {0, most}, axis, 1e-3, 0.3}}, shape.metric.matrix, 2);
    const Vector small(4, -2.0), skew(4, 0.05);
    const Positions at{queries, asked, {small.data(), 4, 1}, {}, skew, asked};
    const auto local = std::make_shared<ShapeLaws>(donors, shape, at, Circumstances{});
    shape.pooled = normal_errors(axis, 0.5);
    const auto pooled =
        std::make_shared<ShapeLaws>(donors, shape, at, Circumstances{{}, {}, skew, skew});
    const MixedLaws::Terms terms{{0, 1, 2, 5}, {0, 4, 1, 2, 7}, {1, 1, 0.2, 0.3, 0.5}};
    const std::vector<std::shared_ptr<const LawSource>> sources{local, pooled};
    expect_one_law(
        Laws(std::make_shared<MixedLaws>(sources, terms), {axis}, Kernel::epanechnikov, 0));
  }
}

}  // namespace
}  // namespace condist::testing
