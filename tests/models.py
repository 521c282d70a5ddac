"""The estimators and small tables that the tests of fitted models share."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import condist
from condist import DistributionRegressor, KernelConditionalDensity, LocalPolynomialCDF

WINDOWED = [LocalPolynomialCDF, KernelConditionalDensity]
SMOOTH = [KernelConditionalDensity, DistributionRegressor]
ESTIMATORS = [LocalPolynomialCDF, *SMOOTH]
KERNELS = ["box", "epanechnikov", "biweight", "triweight"]
LEVELS = np.array([0.05, 0.3, 0.5, 0.7, 0.95])

every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS)
every_smooth_estimator = pytest.mark.parametrize("estimator", SMOOTH)
every_window_estimator = pytest.mark.parametrize("estimator", WINDOWED)


def make(estimator, **parameters):
    """A seeded estimator on one thread, which suits tables this small."""
    seed = {"random_state": 0} if "random_state" in estimator().get_params() else {}
    return estimator(**{"n_jobs": 1, **seed, **parameters})


def wave(n, d=1, seed=0):
    """A normal response of mean `wave_mean` and deviation 0.3. Only the first column matters."""
    rng = np.random.default_rng(seed)
    X = rng.random((n, d))
    return X, wave_mean(X) + 0.3 * rng.standard_normal(n)


def wave_mean(X):
    return np.sin(6 * X[:, 0])


def quantiles(model, X):
    return model.predict(X, quantiles=LEVELS)


def run_python(script, *arguments, **environment):
    """Run a script in a new interpreter that can import these helpers, and return its output."""
    paths = [str(Path(condist.__file__).parents[1]), str(Path(__file__).parent)]
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)} | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
