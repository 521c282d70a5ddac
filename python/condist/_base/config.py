"""How many threads to use, and a report of what is in use."""

import functools
import os
from numbers import Integral

from .binding import unbound
from .native import available_instruction_sets, core

# Each thread has its own work area, so an absurd request must not be taken at its word.
_MAX_THREADS_PER_CORE = 8


def _usable_cores() -> int:
    affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
    return _cores_within_quota(affinity, os.getpid())


@functools.lru_cache(maxsize=1)
def _cores_within_quota(affinity: int, process: int) -> int:
    """Reads the container's quota again only in a new process or under a new affinity."""
    import joblib

    with unbound():
        cores: int = joblib.cpu_count()
    core.set_core_budget(cores)
    return cores


def thread_count(n_jobs: int | None) -> int:
    """The number of threads that `n_jobs` stands for."""
    if n_jobs is not None:
        if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral):
            raise TypeError(f"n_jobs must be None or a whole number, not {n_jobs!r}")
        if n_jobs == 0:
            raise ValueError("n_jobs must not be 0; use None or -1 for all cores")
    cores = _usable_cores()
    if n_jobs is not None and n_jobs > 0:
        return min(int(n_jobs), _MAX_THREADS_PER_CORE * cores)
    requested = os.environ.get("OMP_NUM_THREADS", "")
    if limit := core.openmp_threads():
        default = limit if requested else min(limit, cores)
    else:
        default = int(requested) if requested.isdigit() else cores
    return max(1, default if n_jobs is None else default + 1 + int(n_jobs))


def show_config() -> None:
    """Print the version, the instruction set and the threads in use."""
    from importlib.metadata import version

    print(f"condist {version('condist')}")
    print(f"instruction set: {core.instruction_set}")
    print(f"available here:  {', '.join(available_instruction_sets())}")
    print(f"threading:       {'OpenMP' if core.openmp_threads() else 'std::thread'}")
    print(f"threads:         {thread_count(None)}")
    print(f"compiler:        {core.compiler}")
