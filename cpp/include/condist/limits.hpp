// The largest polynomial basis that any estimator takes.
#pragma once

#include "condist/array.hpp"

namespace condist {

constexpr int kMaxDegree = 20;
/// An eigen solve of this order takes about a tenth of a second.
constexpr Index kMaxTerms = 500;

}  // namespace condist
