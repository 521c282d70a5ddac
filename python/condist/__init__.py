"""The whole distribution of Y given X: CDF, quantiles, density and draws from one fit."""

import importlib
from typing import TYPE_CHECKING, Any

from . import bandwidth
from ._base.config import show_config
from ._functions import (
    LocalWeights,
    SupportWarning,
    lp_cdf,
    lp_mean,
    lp_quantile,
    lp_sample,
    lp_weights,
    periodic_density,
)

if TYPE_CHECKING:
    from . import dask as dask
    from . import metrics
    from . import plot as plot
    from ._conformal import Conformal
    from ._distribution import Distribution
    from ._file import load, save
    from ._holdout import HoldOut
    from ._regressor import DistributionRegressor
    from ._synthesis import Synthesizer
    from ._window_estimators import KernelConditionalDensity, LocalPolynomialCDF

__all__ = [
    "Conformal",
    "Distribution",
    "DistributionRegressor",
    "HoldOut",
    "KernelConditionalDensity",
    "LocalPolynomialCDF",
    "LocalWeights",
    "SupportWarning",
    "Synthesizer",
    "bandwidth",
    "load",
    "lp_cdf",
    "lp_mean",
    "lp_quantile",
    "lp_sample",
    "lp_weights",
    "metrics",
    "periodic_density",
    "save",
    "show_config",
]

# These load on first use, so that the functions need neither scikit-learn nor any extra.
_SUBMODULES = ("dask", "metrics", "plot")
_HOMES = {
    "Conformal": "_conformal",
    "Distribution": "_distribution",
    "DistributionRegressor": "_regressor",
    "HoldOut": "_holdout",
    "KernelConditionalDensity": "_window_estimators",
    "LocalPolynomialCDF": "_window_estimators",
    "Synthesizer": "_synthesis",
    "load": "_file",
    "save": "_file",
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
