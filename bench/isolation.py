"""Runs a job in a process of its own, for its peak memory, its environment or a time limit."""

import multiprocessing
import re
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

_PRELOADED = ["condist._regressor", "condist._window_estimators", "pandas", "scipy.sparse"]


def _serve(pipe: Connection, job: Callable[[], Any]) -> None:
    try:
        pipe.send((job(), None))
    except Exception as error:
        pipe.send((None, error))


def isolated(job: Callable[[], Any], limit: float, fresh: bool = False) -> Any:
    """The job's result. Unless `fresh`, the process starts with the slow imports already made."""
    if fresh or "forkserver" not in multiprocessing.get_all_start_methods():
        context = multiprocessing.get_context("spawn")
    else:
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_PRELOADED)
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(theirs, job))
    process.start()
    theirs.close()
    try:
        if not ours.poll(limit):
            raise TimeoutError(f"stopped after {limit:g} s")
        result, error = ours.recv()
    except EOFError:
        raise ChildProcessError("the process died") from None
    finally:
        process.kill()
        process.join()
        ours.close()
    if error is not None:
        raise error
    return result


def peak_memory(reset: bool = False) -> float:
    """This process's most resident bytes, or NaN off Linux. A reset makes that the present size."""
    # getrusage cannot be reset, and starts from the parent's peak.
    try:
        if reset:
            Path("/proc/self/clear_refs").write_text("5")
        status = Path("/proc/self/status").read_text()
    except OSError:
        return float("nan")
    return 1024 * float(re.findall(r"VmHWM:\s*(\d+)", status)[0])
