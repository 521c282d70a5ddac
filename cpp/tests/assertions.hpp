#pragma once

#include <gtest/gtest.h>

#include <cmath>

#include "condist/array.hpp"

namespace condist::testing {

/// NaN matches only NaN.
inline ::testing::AssertionResult all_near(const Vector& found, const Vector& expected,
                                           double tolerance) {
  if (found.size() != expected.size()) return ::testing::AssertionFailure() << "the sizes differ";
  for (Index i = 0; i < length(found); ++i) {
    if (std::abs(found[i] - expected[i]) <= tolerance) continue;
    if (std::isnan(found[i]) && std::isnan(expected[i])) continue;
    return ::testing::AssertionFailure() << found[i] << " at " << i << " is not " << expected[i];
  }
  return ::testing::AssertionSuccess();
}

}  // namespace condist::testing
