// Giving up the GIL and taking it back, on threads that may outlive the interpreter.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <thread>
#include <utility>

namespace condist::bindings {

/// Makes a call into Python's C API that may wait for the GIL.
///
/// At exit, Python before 3.14 ends a daemon thread in such a call by unwinding its stack, which
/// aborts the process at the first destructor or `catch (...)`. The thread sleeps here instead
/// until the process ends, as it does in later versions.
template <class Call>
auto or_sleep_at_exit(Call call) {
  try {
    return call();
  } catch (...) {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

/// The calling thread's state while it is without the GIL, and null while it holds it.
inline thread_local PyThreadState* released_state = nullptr;

/// Holds the GIL, or does not, until the end of the scope.
class GilScope {
 public:
  explicit GilScope(bool held) : was_held_(!released_state) { hold(held); }
  ~GilScope() { hold(was_held_); }
  GilScope(const GilScope&) = delete;
  GilScope& operator=(const GilScope&) = delete;

 private:
  static void hold(bool wanted) {
    if (wanted && released_state) {
      or_sleep_at_exit([] { PyEval_RestoreThread(std::exchange(released_state, nullptr)); });
    } else if (!wanted && !released_state) {
      released_state = PyEval_SaveThread();
    }
  }

  bool was_held_;
};

/// Runs `job` without the GIL.
template <class Job>
auto unlocked(Job job) {
  const GilScope scope(false);
  return job();
}

/// Runs `job` with the GIL, on a thread that came from Python.
template <class Job>
auto locked(Job job) {
  const GilScope scope(true);
  return job();
}

}  // namespace condist::bindings
