#include "condist/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <fstream>
#include <sstream>
#include <string>
#include <system_error>
#include <thread>

#include "base/simd.hpp"

#ifdef _OPENMP
#include <omp.h>
#endif
#ifndef _WIN32
#include <pthread.h>
#endif

namespace condist {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kPollInterval = std::chrono::milliseconds(50);
// Waking a sleeping thread takes tens of microseconds.
constexpr double kSmallJobNanoseconds = 1e5;
// How long the calling thread waits for its helpers before it starts to sleep.
constexpr auto kSpinTime = std::chrono::milliseconds(2);

struct Stopped {};

struct Job {
  std::atomic<Index> next{0};
  std::atomic<int> working{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error;

  void fail() {
    if (!failed.exchange(true)) error = std::current_exception();
  }
};

std::atomic<void (*)()> interrupt_check{nullptr};
std::atomic<int> core_budget{0};
std::atomic<int> busy_cores{0};
thread_local Job* current_job = nullptr;
thread_local bool is_helper = false;
thread_local Clock::time_point next_poll;

void work(Job& job, Index count, int worker, const std::function<void(Index, int)>& body) {
  Job* const outer = current_job;
  current_job = &job;
  if (worker > 0) is_helper = true;
  ++job.working;
  try {
    for (Index task; (task = job.next++) < count;) {
      checkpoint();
      body(task, worker);
    }
  } catch (...) {
    job.fail();
  }
  --job.working;
  if (worker == 0) {
    // Only the calling thread can see an interrupt, so it keeps looking until the others finish.
    const auto spin_until = Clock::now() + kSpinTime;
    try {
      while (job.working > 0) {
        checkpoint();
        if (Clock::now() < spin_until) {
          std::this_thread::yield();
        } else {
          std::this_thread::sleep_for(std::chrono::microseconds(200));
        }
      }
    } catch (...) {
      job.fail();
    }
  }
  current_job = outer;
}

#ifndef _WIN32
// A forked child would wait for ever on pool threads that it did not inherit. Any library that
// shares the OpenMP runtime may have started them, so the handlers are in place from loading.
[[maybe_unused]] const int fork_handlers = pthread_atfork(
    [] {
#ifdef _OPENMP
      omp_pause_resource_all(omp_pause_soft);
#endif
    },
    nullptr, [] { busy_cores = 0; });
#endif

#ifdef _OPENMP
// Whether Linux marks this process as forked and not since replaced by exec. See proc_pid_stat(5).
bool is_forked() {
  constexpr unsigned kForkedWithoutExec = 0x40;
  std::string status, skipped;
  std::getline(std::ifstream("/proc/self/stat"), status);
  std::istringstream after_name(status.substr(status.rfind(')') + 1));
  for (int field = 3; field < 9; ++field) after_name >> skipped;
  unsigned flags = 0;
  after_name >> flags;
  return (flags & kForkedWithoutExec) != 0;
}

// No handler ran at a fork that came before loading, so the runtime's pool cannot be trusted.
const bool loaded_after_fork = is_forked();
#endif

void run_team(int size, const std::function<void(int)>& member) {
#ifdef _OPENMP
  if (!loaded_after_fork) {
#pragma omp parallel num_threads(size)
    member(omp_get_thread_num());
    return;
  }
#endif
  std::vector<std::thread> helpers;
  helpers.reserve(size);
  try {
    for (int worker = 1; worker < size; ++worker) helpers.emplace_back(member, worker);
  } catch (const std::system_error&) {
    // The threads that did start take all the tasks.
  }
  member(0);
  for (auto& helper : helpers) helper.join();
}

}  // namespace

void parallel_for(Index count, int threads, const std::function<void(Index, int)>& body) {
  require(threads > 0, "threads must be positive");
  const int idle = core_budget > 0 ? std::max<int>(core_budget, threads) - busy_cores : threads;
  const int team = static_cast<int>(std::max<Index>(1, std::min<Index>({count, threads, idle})));
  Job job;
  const std::function<void(int)> member = [&](int worker) { work(job, count, worker, body); };
  busy_cores += team;
  if (team == 1) {
    member(0);
  } else {
    run_team(team, member);
  }
  busy_cores -= team;
  if (job.error) std::rethrow_exception(job.error);
}

void parallel_blocks(Index count, Index block, int threads,
                     const std::function<void(Index, Index, int)>& body) {
  parallel_for((count + block - 1) / block, threads, [&](Index task, int worker) {
    body(task * block, std::min(count, (task + 1) * block), worker);
  });
}

int threads_worth(double nanoseconds, int threads) {
  return nanoseconds < kSmallJobNanoseconds ? 1 : threads;
}

void checkpoint() {
  if (current_job && current_job->failed) throw Stopped{};
  const auto check = interrupt_check.load();
  if (is_helper || !check) return;
  const auto now = Clock::now();
  if (now < next_poll) return;
  next_poll = now + kPollInterval;
  check();
}

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

void set_core_budget(int cores) { core_budget = cores; }

int openmp_threads() {
#ifdef _OPENMP
  return omp_get_max_threads();
#else
  return 0;
#endif
}

const char* instruction_set() { return simd::kName; }

}  // namespace condist
