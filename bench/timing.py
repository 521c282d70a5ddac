"""Times calls in this process."""

import time
from collections.abc import Callable
from typing import Any

Call = Callable[[], Any]


def timed(call: Call) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def race(*calls: Call, budget: float, pause: float = 0.0) -> list[tuple[float, Any]]:
    """Each call's best time and first result. They take turns, each until it has used `budget`.

    The pause lets another library's idle threads stop spinning.
    """
    best: dict[int, tuple[float, Any]] = {}
    spent = [0.0] * len(calls)
    while pending := [k for k in range(len(calls)) if k not in best or spent[k] < budget]:
        for k in pending:
            if pause:
                time.sleep(pause)
            seconds, result = timed(calls[k])
            least, first = best.get(k, (seconds, result))
            best[k] = min(least, seconds), first
            spent[k] += seconds + pause
    return list(best.values())


def best_time(call: Call, budget: float) -> float:
    return race(call, budget=budget)[0][0]
