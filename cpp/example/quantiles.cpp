// Estimates three quantiles of y = 2x + uniform noise, and fails if they are far from the truth.
#include <cmath>
#include <condist/local_polynomial.hpp>
#include <cstdio>
#include <random>

int main() {
  constexpr condist::Index n = 100000;
  std::mt19937_64 rng(0);
  std::uniform_real_distribution<double> uniform;
  std::vector<double> x(n), y(n);
  for (condist::Index i = 0; i < n; ++i) {
    x[i] = uniform(rng);
    y[i] = 2 * x[i] + uniform(rng);
  }

  const condist::Rows rows({x.data(), n, 1}, {y.data(), n, 1}, {});
  condist::LpOptions options;
  options.bandwidth = {0.05};
  options.threads = 2;
  const double query = 0.5, levels[] = {0.25, 0.5, 0.75};
  double found[3];
  condist::lp_quantile(rows, {&query, 1, 1}, {levels, 1, 3}, options, found);

  bool close = true;
  for (int k = 0; k < 3; ++k) {
    const double truth = 2 * query + levels[k];
    std::printf("level %.2f: %.3f (truth %.3f)\n", levels[k], found[k], truth);
    close = close && std::abs(found[k] - truth) < 0.03;
  }
  return close ? 0 : 1;
}
