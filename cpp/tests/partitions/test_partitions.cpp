// The drivers, over uneven partitions, against the functions on the whole table.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "assertions.hpp"
#include "condist/partitions.hpp"
#include "samples.hpp"

namespace condist::testing {
namespace {

using partitions::Ask;
using partitions::Reply;
using partitions::Request;

class Split {
 public:
  Split(Matrix x, Matrix y, const Rows::Options& options)
      : x_(x), y_(y), options_(options), cuts_{0, 1, x.rows / 3, x.rows / 3, x.rows} {
    totals_ = part(0, 1, false, nullptr).totals();
    for (Index k = 2; k < length(cuts_); ++k) {
      if (cuts_[k - 1] == cuts_[k]) continue;
      totals_.merge(part(cuts_[k - 1], cuts_[k], false, nullptr).totals());
    }
  }

  Rows whole() const { return part(0, 0, false, &totals_); }

  template <class Respond>
  Ask ask(Respond respond) const {
    return [this, respond](const Request& request) {
      Reply all;
      for (Index k = 1; k < length(cuts_); ++k) {
        const bool sorted = partitions::needs_ranks(request);
        const Reply reply = respond(part(cuts_[k - 1], cuts_[k], sorted, &totals_), request);
        all.sums.resize(reply.sums.size());
        all.minima.resize(reply.minima.size(), INFINITY);
        for (Index i = 0; i < length(all.sums); ++i) all.sums[i] += reply.sums[i];
        for (Index i = 0; i < length(all.minima); ++i) {
          all.minima[i] = std::min(all.minima[i], reply.minima[i]);
        }
      }
      return all;
    };
  }

 private:
  Rows part(Index first, Index last, bool sorted, const Totals* totals) const {
    Rows::Options options = options_;
    if (!options.weight.empty()) options.weight = {options.weight.data + first, last - first};
    options.sorted = sorted;
    options.whole = totals;
    return {{x_[first], last - first, x_.cols}, {y_[first], last - first, y_.cols}, options};
  }

  Matrix x_, y_;
  Rows::Options options_;
  std::vector<Index> cuts_;
  Totals totals_;
};

class Partitions : public ::testing::TestWithParam<std::tuple<int, bool, Fallback>> {
 protected:
  Partitions() {
    for (Index i = 0; i < x.rows(); ++i) {
      y.values[i] += x[i][0];
      if (tied) y.values[i] = std::round(10 * y.values[i]) / 10;
    }
    queries.values[0] = 3;  // Its window is empty.
    data.period = {0, 1};
    if (tied) data.weight = weight.values;
  }

  const int order = std::get<0>(GetParam());  // The degree, or the kernel's power.
  const bool tied = std::get<1>(GetParam());
  const Fallback fallback = std::get<2>(GetParam());
  static constexpr Index m = 20;
  std::mt19937_64 rng{7};
  Table x{900, 2, rng}, y{900, 1, rng}, weight{900, 1, rng}, queries{m, 2, rng};
  Rows::Options data;
};

TEST_P(Partitions, LocalPolynomialsAgree) {
  const Rows rows(x, y, data);
  const Split split(x, y, data);
  const Rows whole = split.whole();
  LpOptions options;
  options.bandwidth = {0.25, 0.2};
  options.degree = order;
  options.kernel = tied ? Kernel::biweight : Kernel::box;
  options.fallback = fallback;
  options.threads = 2;
  const Ask ask = split.ask([&](const Rows& part, const Request& request) {
    return partitions::lp_reply(part, queries, options, request);
  });

  Vector found(m), expected(m);
  const Flags valid = lp_mean(rows, queries, options, expected.data());
  EXPECT_FALSE(valid[0]);
  EXPECT_GT(std::count(valid.begin(), valid.end(), 1), m / 2);
  EXPECT_EQ(partitions::lp_mean(whole, queries, 1, options, ask, found.data()), valid);
  EXPECT_TRUE(all_near(found, expected, 1e-9));

  const Vector at{0.5, 0, 0.1, 0.9, 1};
  found.resize(m * at.size());
  expected.resize(found.size());
  for (const bool monotone : {true, false}) {
    lp_cdf(rows, queries, at, monotone, options, expected.data());
    EXPECT_EQ(partitions::lp_cdf(whole, queries, at, monotone, options, ask, found.data()), valid);
    EXPECT_TRUE(all_near(found, expected, 1e-9));
  }
  lp_quantile(rows, queries, {at.data(), 1, length(at)}, options, expected.data());
  EXPECT_EQ(partitions::lp_quantile(whole, queries, at, options, ask, found.data()), valid);
  EXPECT_TRUE(all_near(found, expected, 0));
}

TEST_P(Partitions, DensitiesAgree) {
  data.period_y = {tied ? 1.5 : 0};
  const Split split(x, y, data);
  const Table points(m, 1, rng);
  DensityOptions options;
  options.bandwidth_x = {0.25, 0.2};
  options.bandwidth_y = {0.23};
  options.kernel = static_cast<Kernel>(order);
  options.fallback = fallback;
  const Ask ask = split.ask([&](const Rows& part, const Request& request) {
    return partitions::density_reply(part, queries, points, options, request);
  });
  for (const bool grid : {false, true}) {
    options.grid = grid;
    Vector found(grid ? m * m : m), expected(found.size());
    const Flags valid = periodic_density({x, y, data}, queries, points, options, expected.data());
    EXPECT_EQ(
        partitions::periodic_density(split.whole(), queries, points, options, ask, found.data()),
        valid);
    EXPECT_TRUE(all_near(found, expected, 1e-9));
  }
}

INSTANTIATE_TEST_SUITE_P(All, Partitions,
                         ::testing::Combine(::testing::Range(0, 3), ::testing::Bool(),
                                            ::testing::Values(Fallback::widen, Fallback::zero,
                                                              Fallback::nan)));

TEST(PartitionMessages, AreRefusedIfCutShort) {
  std::mt19937_64 rng(0);
  const Table x(50, 1, rng), query(1, 1, rng);
  const Split split(x, x, {});
  LpOptions options;
  options.bandwidth = {0.3};
  const Ask short_request = split.ask([&](const Rows& part, const Request& request) {
    return partitions::lp_reply(part, query, options, {request.data(), length(request) - 1});
  });
  const Ask no_reply = [](const Request&) { return Reply{}; };
  for (const Ask& ask : {short_request, no_reply}) {
    double mean;
    EXPECT_THROW(partitions::lp_mean(split.whole(), query, 0, options, ask, &mean),
                 std::invalid_argument);
  }
}

}  // namespace
}  // namespace condist::testing
