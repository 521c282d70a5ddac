"""What every stage of training shares."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Recipe:
    """The parts of the method, so that bench/ablation.py can take them out one at a time."""

    response_warp: bool = True
    column_warp: bool = True
    jumps: bool = True
    pairs: bool = True
    trend: bool = True
    network: bool = True
    linear: bool = True
    quadratic: bool = True
    kriging: bool = True
    scale: bool = True
    shape_metric: bool = True
    pooling: bool = True
    calibration: bool = True
    balance: bool = True


@dataclass(frozen=True)
class Context:
    """`tick` reports a step of progress, and `effort` scales the steps and the rows that judge."""

    recipe: Recipe
    rng: np.random.Generator
    threads: int
    tick: Callable[[], object]
    effort: float = 1.0

    def scaled(self, count: int) -> int:
        return math.ceil(count * self.effort)
