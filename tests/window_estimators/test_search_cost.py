"""Wide tables and tied rows cost few trials and few windows, and give the same choices."""

from unittest import mock

import numpy as np
import pytest
from models import every_window_estimator, make
from numpy.testing import assert_allclose
from scipy.stats import norm

from condist import KernelConditionalDensity, LocalPolynomialCDF
from condist._base.native import core
from condist._window_estimators import tied_queries
from condist._window_estimators.cross_validation import Scorer
from condist._window_estimators.tied_queries import TiedQueries

EFFECTS = {
    "on the spread": lambda x, noise: 2 * x[:, 70] + (0.05 + x[:, 90]) * noise,
    "only with another": lambda x, noise: (
        (x[:, 70] - 0.5) * (8 * x[:, 90] - 4) + 2 * x[:, 70] + 0.2 * noise
    ),
    "oscillating": lambda x, noise: 3 * x[:, 70] + np.sin(8 * np.pi * x[:, 90]) + 0.2 * noise,
}


@pytest.mark.parametrize("effect", EFFECTS)
def test_the_columns_that_matter_are_found_among_many(effect):
    rng = np.random.default_rng(0)
    x = rng.random((600, 300))
    model = make(KernelConditionalDensity).fit(x, EFFECTS[effect](x, rng.normal(size=600)))
    assert np.isfinite(model.bandwidth_[[70, 90]]).all() and np.isfinite(model.bandwidth_).sum() < 5


@every_window_estimator
def test_there_are_fewer_trials_than_columns(estimator):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 5, (200, 500))
    with mock.patch.object(Scorer, "score", autospec=True, side_effect=Scorer.score) as score:
        model = make(estimator, categorical=range(500))
        model.fit(x, x[:, 333] % 2 + 0.3 * rng.normal(size=200))
    assert model.bandwidth_[333] < 0.1 and score.call_count < 500


def test_interpolated_scores_match_the_normal_crps():
    rng = np.random.default_rng(0)
    keys, y = (rng.random((3000, 1)) < 0.4) * 1.0, rng.normal(size=(3000, 2))
    keys[:50], y[1000:1300, 0] = rng.random((50, 1)), 0.0
    exact = y * (2 * norm.cdf(y) - 1) + 2 * norm.pdf(y) - np.pi**-0.5 + keys
    leaving = np.where(np.arange(3000) == 77, 500.0, 1.0)
    tied = TiedQueries(keys, y, leaving)
    assert {*range(50), 77} <= set(tied.scored) and len(tied.scored) < 600
    assert np.abs(tied.fill(exact[tied.scored]) - exact).mean() < 1e-4


def test_tied_rows_are_asked_sparingly_and_choose_the_same_windows(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.random((1200, 1)) * (rng.random((1200, 1)) < 0.1)
    y = np.sin(6 * x[:, 0]) + 0.3 * rng.normal(size=1200)
    with mock.patch.object(core, "WindowLaws", wraps=core.WindowLaws) as laws:
        model = make(LocalPolynomialCDF).fit(x, y)
    assert max(len(call.args[1]) for call in laws.call_args_list) < 300
    monkeypatch.setattr(tied_queries, "_LEVELS", np.linspace(0, 1, len(x)))
    assert_allclose(model.bandwidth_, make(LocalPolynomialCDF).fit(x, y).bandwidth_)
