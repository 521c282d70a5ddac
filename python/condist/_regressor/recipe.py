"""The parts of the method, so that bench/ablation.py can take them out one at a time."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    response_warp: bool = True
    column_warp: bool = True
    trend: bool = True
    linear: bool = True
    quadratic: bool = True
    kriging: bool = True
    scale: bool = True
    shape_metric: bool = True
    calibration: bool = True
