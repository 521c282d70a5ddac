#pragma once

namespace condist {

/// The answer for a query whose window fails its test.
enum class Fallback {
  widen,  ///< Grow the window until it passes, and lower the degree if none does.
  zero,   ///< A point mass at 0, or a density of 0.
  nan,
};

}  // namespace condist
