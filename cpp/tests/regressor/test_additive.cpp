// The sparse sums against dense matrices of hat functions.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "assertions.hpp"
#include "condist/additive.hpp"
#include "condist/posterior.hpp"
#include "samples.hpp"

namespace condist::testing {
namespace {

// On the line, on a circle, of categories, and with a single knot.
const std::vector<Knots> kKnots{{0, {0.1, 0.25, 0.6, 0.9}, 0, false},
                                {1, {0, 0.1, 0.3, 0.4}, 0.4, false},
                                {2, {0, 1, 3}, 0, true},
                                {0, {0.5}, 0, false}};

Table rows_with_gaps(Index n, std::mt19937_64& rng) {
  Table x(n, 3, rng);
  for (Index i = 0; i < n; ++i) {
    double* const row = &x.values[3 * i];
    if (i % 5 == 0) row[0] = kKnots[0].at[rng() % 4];
    row[1] = 2 * row[1] - 1;
    row[2] = std::floor(6 * row[2]) - 1;
    if (i % 7 == 0) row[rng() % 3] = std::nan("");
  }
  return x;
}

double hat(const Knots& knots, Index slot, double value) {
  const Vector& at = knots.at;
  const Index last = length(at) - 1;
  if (knots.period > 0) value -= knots.period * std::floor(value / knots.period);
  if (std::isnan(value) || (knots.discrete && !std::count(at.begin(), at.end(), value))) {
    return slot > last;
  }
  if (slot > last) return 0;
  const Index other = value < at[slot] ? slot - 1 : slot + 1;
  if (other < 0 || other > last) return 1;
  return std::max(0.0, (value - at[other]) / (at[slot] - at[other]));
}

Table dense_design(const std::vector<Knots>& columns, const Table& x) {
  Vector values;
  for (Index i = 0; i < x.rows(); ++i) {
    for (const Knots& knots : columns) {
      for (Index slot = 0; slot < knots.slots(); ++slot) {
        values.push_back(hat(knots, slot, x[i][knots.column]));
      }
    }
  }
  return {values, length(values) / x.rows()};
}

Table transposed(const Table& a) {
  Table result(Vector(a.values.size()), a.rows());
  for (Index k = 0; k < length(a.values); ++k) result.values[k] = a[k % a.rows()][k / a.rows()];
  return result;
}

Table product(const Table& a, const Table& b) {
  Table result(Vector(a.rows() * b.cols), b.cols);
  for (Index k = 0; k < length(result.values); ++k) {
    for (Index j = 0; j < a.cols; ++j) result.values[k] += a[k / b.cols][j] * b[j][k % b.cols];
  }
  return result;
}

TEST(Curves, AddEachCurveToItsOutputs) {
  std::mt19937_64 rng(0);
  const Table x = rows_with_gaps(1300, rng);
  const std::vector<std::vector<Index>> outputs{{0, 2}, {2}, {3, 0}, {0}};
  constexpr Index width = 4;
  std::vector<Curve> curves;
  Vector expected(x.rows() * width);
  for (Index c = 0; c < length(kKnots); ++c) {
    const Table values(kKnots[c].slots(), length(outputs[c]), rng);
    curves.push_back({kKnots[c], outputs[c], values.values});
    const Table part = product(dense_design({kKnots[c]}, x), values);
    for (Index i = 0; i < x.rows(); ++i) {
      for (Index k = 0; k < part.cols; ++k) expected[i * width + outputs[c][k]] += part[i][k];
    }
  }
  Vector found(expected.size(), 99);
  Curves(curves, x.cols, width).apply(x, 2, found.data());
  EXPECT_TRUE(all_near(found, expected, 1e-13));
}

TEST(Curves, RefuseWhatDoesNotFit) {
  const Knots knots{0, {0, 1}, 0, false}, empty{0, {}, 0, false};
  const Vector values(3);
  EXPECT_THROW(Curves({{knots, {0}, values}}, 0, 1), std::invalid_argument);
  EXPECT_THROW(Curves({{knots, {1}, values}}, 1, 1), std::invalid_argument);
  EXPECT_THROW(Curves({{knots, {0}, Vector(2)}}, 1, 1), std::invalid_argument);
  EXPECT_THROW(Curves({{empty, {0}, Vector(1)}}, 1, 1), std::invalid_argument);
  const Curves curves({{knots, {0}, values}}, 1, 1);
  double out;
  EXPECT_THROW(curves.apply({values.data(), 1, 3}, 1, &out), std::invalid_argument);
}

// Z and its design, where the columns have these numbers of terms.
std::pair<Table, AdditiveDesign> designs(const Table& x, const std::vector<Index>& counts,
                                         std::mt19937_64& rng) {
  std::vector<ColumnTerms> columns;
  Vector by_term;
  for (Index c = 0; c < length(kKnots); ++c) {
    const Table values(kKnots[c].slots(), counts[c], rng);
    columns.push_back({kKnots[c], values.values});
    const Vector part = transposed(product(dense_design({kKnots[c]}, x), values)).values;
    by_term.insert(by_term.end(), part.begin(), part.end());
  }
  return {transposed({by_term, x.rows()}), AdditiveDesign(columns, x)};
}

TEST(AdditiveDesign, MatchesDenseProducts) {
  std::mt19937_64 rng(1);
  const Index n = 2000;
  const Table x = rows_with_gaps(n, rng);
  for (const auto& counts : {std::vector<Index>{4, 4, 1, 3}, {6, 5, 7, 5}, {6, 2, 9, 1}}) {
    const auto [z, design] = designs(x, counts, rng);
    ASSERT_EQ(design.rows(), n);
    ASSERT_EQ(design.terms(), z.cols);

    const Table weight(n, 1, rng), values(n, 2, rng), coefficients(z.cols, 3, rng);
    Table weighted = z;
    for (Index k = 0; k < length(z.values); ++k) weighted.values[k] *= weight.values[k / z.cols];
    Vector found(z.cols * z.cols, 99);
    design.gram(weight.values, 2, found.data());
    EXPECT_TRUE(all_near(found, product(transposed(z), weighted).values, 1e-9));

    found.assign(z.cols * values.cols, 99);
    design.project(values, 2, found.data());
    EXPECT_TRUE(all_near(found, product(transposed(z), values).values, 1e-9));

    const Table fitted = product(z, coefficients);
    found.assign(fitted.values.size(), 99);
    design.apply(coefficients, 2, found.data());
    EXPECT_TRUE(all_near(found, fitted.values, 1e-12));

    // For the covariance C C', the leverage is the squared length of each row of Z C.
    Vector leverage(n);
    for (Index k = 0; k < length(fitted.values); ++k) {
      leverage[k / fitted.cols] += fitted.values[k] * fitted.values[k];
    }
    found.assign(n, 99);
    design.leverage(product(coefficients, transposed(coefficients)), 2, found.data());
    EXPECT_TRUE(all_near(found, leverage, 1e-10));
  }
}

TEST(Posterior, InvertsThePrecisionOfTheLiveTerms) {
  std::mt19937_64 rng(2);
  for (const Index n : {1, 2, 17, 150}) {
    const Table root(2 * n, n, rng), means(n, 1, rng), moments(n, 2, rng);
    Table precision = product(transposed(root), root), products = precision;
    Vector variances(n), identity(n * n);
    for (Index a = 0; a < n; ++a) {
      identity[a * n + a] = a % 3 != 1;
      variances[a] = identity[a * n + a] * (1 + a);
      precision.values[a * n + a] += 1.0 / (1 + a);
      for (Index b = 0; b < n; ++b) {
        products.values[a * n + b] += 5 * means.values[a] * means.values[b];
        if (b % 3 == 1) precision.values[a * n + b] = 0;
      }
    }
    const Posterior posterior(products, means.values, 5, variances);
    Table covariance(Vector(n * n, 99), n);
    posterior.covariance(2, covariance.values.data());
    EXPECT_TRUE(all_near(product(covariance, precision).values, identity, 1e-9));

    Vector found(2 * n, 99), freedom(n);
    posterior.solve(moments, found.data());
    EXPECT_TRUE(all_near(found, product(covariance, moments).values, 1e-9));
    for (Index a = 0; a < n; ++a) freedom[a] = a % 3 == 1 ? 0 : 1 - covariance[a][a] / variances[a];
    EXPECT_TRUE(all_near(posterior.freedom(2), freedom, 1e-9));
  }
  EXPECT_TRUE(Posterior({}, {}, 1, {}).freedom(1).empty());
  EXPECT_THROW(Posterior(Table(2, 3, rng), {}, 1, {}), std::invalid_argument);
}

}  // namespace
}  // namespace condist::testing
