"""Thresholds are found where they are, and nowhere else."""

import numpy as np
import pytest
from models import make
from numpy.testing import assert_allclose

from condist import DistributionRegressor


def sample(truth, n=1200, noise=0.2):
    rng = np.random.default_rng(0)
    x = rng.random((n, 4))
    return x, truth(x) + noise * rng.normal(size=n)


def along_first(values):
    return np.column_stack([values, np.full((len(values), 3), 0.8)])


@pytest.mark.parametrize(
    ("truth", "edges"),
    [
        (lambda x: 3 * (x[:, 0] > 0.4) * (x[:, 1] > 0.6) + x[:, 2], [0.4]),
        (lambda x: 2 * (abs(x[:, 0] - 0.5) < 0.2) * (1 + x[:, 1]), [0.3, 0.7]),
        (lambda x: 3 * (x[:, 0] > 0.92) + x[:, 1] * x[:, 2], [0.92]),
    ],
    ids=["in a part of the rows", "two in a column", "near an end"],
)
def test_a_jump_is_sharp(truth, edges):
    model = make(DistributionRegressor).fit(*sample(truth))
    asked = along_first(np.add.outer(edges, [-0.012, 0.012]).ravel())
    assert_allclose(model.predict(asked), truth(asked), atol=0.3)


def test_a_steep_curve_gets_no_jump():
    def truth(x):
        return 2 * np.tanh(12 * (x[:, 0] - 0.5)) * x[:, 1]

    asked = along_first(np.linspace(0, 1, 1001))
    curve = make(DistributionRegressor).fit(*sample(truth)).predict(asked)
    assert np.diff(curve).max() < 2 * np.diff(truth(asked)).max()


def test_units_and_blanks_do_not_hide_a_jump():
    x, y = sample(lambda x: 3 * (x[:, 0] > 0.4) * (x[:, 1] > 0.6) + x[:, 2])
    x[::9, 0] = np.nan
    model = make(DistributionRegressor).fit(5 - 1e-6 * x, 1e8 * y)
    found = model.predict(5 - 1e-6 * along_first([0.385, 0.415])) / 1e8
    assert_allclose(found, [0.8, 3.8], atol=0.3)
