"""The cores of a process whose OpenMP threads are bound, as by OMP_PROC_BIND.

A GNU runtime binds the thread that loads it to one core. That thread's affinity then understates
the process's, both to a count of the cores and to any runtime that is loaded later.
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager

_BINDING_VARIABLES = "OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"


@contextmanager
def unbound() -> Iterator[None]:
    """Lets this thread use every core that OpenMP may bind to, and then restores its affinity."""
    if not hasattr(os, "sched_setaffinity") or not any(map(os.environ.get, _BINDING_VARIABLES)):
        yield
        return
    affinity = os.sched_getaffinity(0)
    os.sched_setaffinity(0, affinity | _cores_of_places())
    try:
        yield
    finally:
        os.sched_setaffinity(0, affinity)


def _cores_of_places() -> set[int]:
    from threadpoolctl import threadpool_info

    cores: set[int] = set()
    for path in (found["filepath"] for found in threadpool_info() if found["prefix"] == "libgomp"):
        runtime = ctypes.CDLL(path)
        for place in range(runtime.omp_get_num_places()):
            numbers = (ctypes.c_int * runtime.omp_get_place_num_procs(place))()
            runtime.omp_get_place_proc_ids(place, numbers)
            cores.update(numbers)
    return cores
