#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/sort.hpp"
#include "samples.hpp"

namespace condist::testing {
namespace {

TEST(Sorter, MatchesAStableSortOnAwkwardKeys) {
  double (*const shapes[])(double) = {
      [](double u) { return u; },
      [](double) { return 3.0; },
      [](double u) { return std::floor(5 * u); },
      [](double u) { return u < 0.5 ? 0.0 : -0.0; },
      [](double u) { return 1e9 + 1e-5 * u; },
      [](double u) { return std::exp(1400 * (u - 0.5)); },
      [](double u) { return (2 * u - 1) * 1.7e308; },
      [](double u) { return u * 1e-320; },
      [](double u) { return std::tan(3.14 * (u - 0.5)); },
      [](double u) { return std::floor(100 * u); },
  };
  std::mt19937_64 rng(0);
  Sorter sorter;
  for (const auto& shape : shapes) {
    for (const Index n : {0, 1, 24, 25, 301, 20000, 2048, 1000}) {
      Vector keys = Table(n, 1, rng).values;
      for (double& key : keys) key = shape(key);
      std::vector<Index> expected(n), found;
      std::iota(expected.begin(), expected.end(), 0);
      std::stable_sort(expected.begin(), expected.end(),
                       [&](Index a, Index b) { return keys[a] < keys[b]; });
      for (const Keyed& item : sorter.sort(n, [&](Index i) { return keys[i]; })) {
        ASSERT_EQ(item.key, keys[item.index]);
        found.push_back(item.index);
      }
      ASSERT_EQ(found, expected) << "shape " << &shape - shapes;
    }
  }
}

TEST(Sorter, LosesNoItemToANaN) {
  std::mt19937_64 rng(0);
  Vector keys = Table(300, 1, rng).values;
  keys[7] = keys[150] = std::nan("");
  Sorter sorter;
  std::vector<Index> found;
  for (const Keyed& item : sorter.sort(300, [&](Index i) { return keys[i]; })) {
    found.push_back(item.index);
  }
  std::sort(found.begin(), found.end());
  EXPECT_EQ(found, all_of(300));
}

}  // namespace
}  // namespace condist::testing
