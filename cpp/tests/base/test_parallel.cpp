#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "condist/parallel.hpp"

namespace condist {
namespace {

class Parallel : public ::testing::TestWithParam<int> {};

TEST_P(Parallel, BlocksCoverEachItemOnce) {
  for (const Index count : {0, 1, 7, 8, 1001}) {
    std::vector<int> visits(count);
    parallel_blocks(count, 7, GetParam(), [&](Index first, Index last, int worker) {
      EXPECT_LT(worker, GetParam());
      for (Index i = first; i < last; ++i) ++visits[i];
    });
    EXPECT_EQ(visits, std::vector<int>(count, 1));
  }
}

TEST_P(Parallel, TheFirstExceptionStopsTheOtherTasksAndComesOut) {
  std::atomic<int> started{0};
  const auto body = [&](Index, int) {
    // The last thread to start throws while the others are inside their tasks.
    if (++started == GetParam()) throw std::domain_error("failed");
    for (;; std::this_thread::yield()) checkpoint();
  };
  EXPECT_THROW(parallel_for(1000, GetParam(), body), std::domain_error);
  EXPECT_EQ(started, GetParam());

  std::atomic<Index> sum{0};
  parallel_for(100, GetParam(), [&](Index task, int) { sum += task; });
  EXPECT_EQ(sum, 4950);
}

TEST_P(Parallel, ANestedExceptionComesOut) {
  const auto inner = [](Index task, int) {
    if (task == 3) throw std::bad_alloc();
  };
  const auto outer = [&](Index, int) { parallel_for(5, 2, inner); };
  EXPECT_THROW(parallel_for(8, GetParam(), outer), std::bad_alloc);
}

TEST_P(Parallel, TheCallingThreadPollsForInterrupts) {
  static const auto caller = std::this_thread::get_id();
  set_interrupt_check([] {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    throw std::runtime_error("interrupted");
  });
  const auto endless = [](Index, int) {
    for (;; std::this_thread::yield()) checkpoint();
  };
  EXPECT_THROW(parallel_for(8, GetParam(), endless), std::runtime_error);
  set_interrupt_check(nullptr);
}

INSTANTIATE_TEST_SUITE_P(Threads, Parallel, ::testing::Values(1, 2, 5));

}  // namespace
}  // namespace condist
