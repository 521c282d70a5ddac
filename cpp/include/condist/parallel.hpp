// The library's only source of threads.
#pragma once

#include <functional>

#include "condist/array.hpp"

namespace condist {

/// Runs body(task, worker) for each task below `count`, with worker < threads.
/// The first exception stops the remaining tasks and is rethrown to the caller.
void parallel_for(Index count, int threads, const std::function<void(Index, int)>& body);

/// Runs body(first, last, worker) over blocks of at most `block` items.
void parallel_blocks(Index count, Index block, int threads,
                     const std::function<void(Index, Index, int)>& body);

/// `threads`, or 1 if a job of this estimated length would not repay waking them.
int threads_worth(double nanoseconds, int threads);

/// Lets a long task be stopped. Throws if the interrupt check or another task has.
void checkpoint();

/// Installs a function that the calling thread runs now and then, and that throws to stop a job.
void set_interrupt_check(void (*check)());

/// Jobs started from several threads at once share this many cores.
void set_core_budget(int cores);

/// The OpenMP runtime's current thread limit, or 0 in a build without OpenMP.
int openmp_threads();

/// The instruction set that this copy of the library was compiled for.
const char* instruction_set();

/// One object per worker, each on its own cache lines.
template <class T>
class PerWorker {
 public:
  explicit PerWorker(int threads) : slots_(threads) {}
  T& operator[](int worker) { return slots_[worker].value; }

 private:
  struct alignas(128) Slot {
    T value;
  };
  std::vector<Slot> slots_;
};

}  // namespace condist
