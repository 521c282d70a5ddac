#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "condist/local_polynomial.hpp"
#include "samples.hpp"

namespace condist::testing {
namespace {

using Exact = std::vector<long double>;

void add_monomials(const Exact& u, Index first, int degree, long double product, Exact& out) {
  out.push_back(product);
  for (Index j = first; degree > 0 && j < length(u); ++j) {
    add_monomials(u, j, degree - 1, product * u[j], out);
  }
}

// Weighted least squares by Gauss-Jordan elimination, sharing no code with the library.
Vector direct_weights(const Table& x, const double* query, const Rows::Options& data,
                      const LpOptions& options) {
  std::map<Index, std::pair<long double, Exact>> window;
  for (Index i = 0; i < x.rows(); ++i) {
    long double k = data.weight.empty() ? 1 : data.weight[i];
    Exact u(x.cols);
    for (Index j = 0; j < x.cols; ++j) {
      const double gap = x[i][j] - query[j], period = data.period[j];
      u[j] = (period > 0 ? std::remainder(gap, period) : gap) / options.bandwidth[j];
      k *= std::abs(u[j]) <= 1;
      for (int p = 0; p < static_cast<int>(options.kernel); ++p) k *= 1 - u[j] * u[j];
    }
    if (k == 0) continue;
    window[i].first = k;
    add_monomials(u, 0, options.degree, 1, window[i].second);
  }
  const Index terms = length(window.begin()->second.second);
  std::vector<Exact> system(terms, Exact(terms + 1));
  system[0][terms] = 1;
  for (const auto& [i, row] : window) {
    const auto& [k, v] = row;
    for (Index a = 0; a < terms; ++a) {
      for (Index b = 0; b < terms; ++b) system[a][b] += k * v[a] * v[b];
    }
  }
  for (Index pivot = 0; pivot < terms; ++pivot) {
    for (Index a = 0; a < terms; ++a) {
      const long double ratio = a == pivot ? 0 : system[a][pivot] / system[pivot][pivot];
      for (Index b = 0; b <= terms; ++b) system[a][b] -= ratio * system[pivot][b];
    }
  }
  Vector weights(x.rows());
  for (const auto& [i, row] : window) {
    const auto& [k, v] = row;
    for (Index a = 0; a < terms; ++a) weights[i] += k * v[a] * system[a][terms] / system[a][a];
  }
  return weights;
}

class LpSweep : public ::testing::TestWithParam<std::tuple<int, int, int>> {};

TEST_P(LpSweep, MatchesDirectSums) {
  const auto [d, degree, power] = GetParam();
  std::mt19937_64 rng(100 * d + 10 * degree + power);
  const Index n = 900 + rng() % 64, m = 40;
  Table x(n, d, rng), y(n, 1, rng), queries(m, d, rng), weight(n, 1, rng), t(7, 1, rng);
  for (double& value : y.values) value = std::round(200 * value) / 200;
  for (double& value : queries.values) value = 0.1 + 0.8 * value;

  Rows::Options data;
  for (int j = 0; j < d; ++j) data.period.push_back(rng() % 2);
  if (rng() % 2) data.weight = weight.values;
  data.numbered = true;
  LpOptions options;
  options.bandwidth.assign(d, 0.13 * d);
  options.degree = degree;
  options.kernel = static_cast<Kernel>(power);
  options.threshold = 0;
  options.threads = 3;

  const Rows rows(x, y, data, options.threads);
  Vector means(m), raw(m * 7), cdf(m * 7), quantiles(m * 7);
  const SparseWeights sparse = lp_weights(rows, queries, options);
  EXPECT_EQ(lp_mean(rows, queries, options, means.data()), Flags(m, 1));
  lp_cdf(rows, queries, t.values, false, options, raw.data());
  lp_cdf(rows, queries, t.values, true, options, cdf.data());
  lp_quantile(rows, queries, {t.values.data(), 1, 7}, options, quantiles.data());

  for (Index q = 0; q < m; ++q) {
    const Vector expected = direct_weights(x, queries[q], data, options);
    Vector found(n);
    for (Index k = sparse.starts[q]; k < sparse.starts[q + 1]; ++k) {
      found[sparse.positions[k]] = sparse.weights[k];
    }
    std::map<double, double> masses;
    double mean = 0;
    for (Index i = 0; i < n; ++i) {
      ASSERT_NEAR(found[i], expected[i], 1e-9);
      if (expected[i] != 0) masses[y[i][0]] += expected[i];
      mean += expected[i] * y[i][0];
    }
    ASSERT_NEAR(means[q], mean, 1e-9);
    for (Index k = 0; k < 7; ++k) {
      double sum = 0, sum_at = 0, peak = 0, crossing = 2;
      for (const auto& [value, mass] : masses) {
        sum += mass;
        if (value <= t[k][0]) peak = std::max(peak, sum_at = sum);
        if (sum >= t[k][0]) crossing = std::min(crossing, value);
      }
      ASSERT_NEAR(raw[q * 7 + k], sum_at, 1e-9);
      ASSERT_NEAR(cdf[q * 7 + k], std::min(peak, 1.0), 1e-9);
      ASSERT_EQ(quantiles[q * 7 + k], crossing);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, LpSweep,
                         ::testing::Combine(::testing::Range(1, 5), ::testing::Range(0, 4),
                                            ::testing::Range(0, 4)));

TEST(Lp, EveryTableSizeGivesItsMedian) {
  LpOptions options;
  options.bandwidth = {1};
  for (Index n = 1; n < 140; ++n) {
    Vector x(n, 0.5), y(n);
    for (Index i = 0; i < n; ++i) y[i] = n - i;
    const Rows rows({x.data(), n, 1}, {y.data(), n, 1}, {});
    const double half = 0.5;
    double median = 0;
    lp_quantile(rows, {&half, 1, 1}, {&half, 1, 1}, options, &median);
    ASSERT_EQ(median, (n + 1) / 2);
  }
}

TEST(Lp, FailedWindowsFollowTheFallback) {
  const double x[] = {0, 1, 2, 3}, y[] = {5, 7, 9, 11}, query = 1.5;
  const Rows rows({x, 4, 1}, {y, 4, 1}, {});
  LpOptions options;
  options.bandwidth = {0.01};
  const auto mean = [&](Fallback fallback) {
    options.fallback = fallback;
    double out = -1;
    EXPECT_EQ(lp_mean(rows, {&query, 1, 1}, options, &out), Flags{0});
    return out;
  };
  EXPECT_NEAR(mean(Fallback::widen), 8, 1e-12);
  EXPECT_EQ(mean(Fallback::zero), 0);
  EXPECT_TRUE(std::isnan(mean(Fallback::nan)));
}

TEST(Lp, RefusesBadArguments) {
  const double x[] = {0, 1}, nan = std::nan("");
  EXPECT_THROW(Rows({x, 0, 1}, {x, 0, 1}, {}), std::invalid_argument);
  EXPECT_THROW(Rows({x, 2, 1}, {x, 1, 1}, {}), std::invalid_argument);
  Rows::Options data;
  data.numbered = true;
  const Rows rows({x, 2, 1}, {x, 2, 1}, data);
  LpOptions options;
  double out[2];
  EXPECT_THROW(lp_mean(rows, {x, 2, 1}, options, out), std::invalid_argument);
  options.bandwidth = {2};
  EXPECT_THROW(lp_mean(rows, {x, 1, 2}, options, out), std::invalid_argument);
  EXPECT_THROW(lp_mean(rows, {&nan, 1, 1}, options, out), std::invalid_argument);
  EXPECT_THROW(lp_weights(rows, {x, 2, 1}, options, 1), std::length_error);
  options.degree = kMaxDegree + 1;
  EXPECT_THROW(lp_mean(rows, {x, 2, 1}, options, out), std::invalid_argument);
}

}  // namespace
}  // namespace condist::testing
