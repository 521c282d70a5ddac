"""The whole distribution of Y given X: CDF, quantiles, density and draws from one fit."""

from . import bandwidth
from ._config import show_config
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

__all__ = [
    "LocalWeights",
    "SupportWarning",
    "bandwidth",
    "lp_cdf",
    "lp_mean",
    "lp_quantile",
    "lp_sample",
    "lp_weights",
    "periodic_density",
    "show_config",
]
