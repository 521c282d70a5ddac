// A tile's queries share one frame for their candidates, and a single query has none.
#include <gtest/gtest.h>

#include "assertions.hpp"
#include "samples.hpp"
#include "windows/kernel_sums.hpp"

namespace condist::testing {
namespace {

TEST(KernelSums, ASharedFrameChangesOnlyTheRounding) {
  std::mt19937_64 rng(0);
  const Index m = 40;
  const Table x(2000, 2, rng), y(2000, 1, rng), queries(m, 2, rng), at(m, 1, rng);
  const Rows rows(x, y, {});
  DensityOptions options;
  options.bandwidth_x = {0.3, 0.45};
  options.bandwidth_y = {0.2};
  const Boxes boxes(rows, queries, options.bandwidth_x);
  const DensityPoints points(rows, at, options);
  for (const Kernel kernel : {Kernel::epanechnikov, Kernel::biweight, Kernel::triweight}) {
    options.kernel = kernel;
    KernelSums together, alone;
    together.compute(boxes, all_of(m), rows.columns(), points, options);
    Vector denominators, numerators;
    for (Index query = 0; query < m; ++query) {
      alone.compute(boxes, {&query, 1}, rows.columns(), points, options);
      denominators.push_back(alone.denominators[0]);
      numerators.push_back(alone.numerators[0]);
    }
    EXPECT_TRUE(all_near(together.denominators, denominators, 1e-10));
    EXPECT_TRUE(all_near(together.numerators, numerators, 1e-10));
    // The candidates are the same, so only the frame can change a last bit.
    EXPECT_NE(together.numerators, numerators);
  }
}

}  // namespace
}  // namespace condist::testing
