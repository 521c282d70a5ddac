"""What the networks add to the regressor, and where they must stay out of it."""

import numpy as np
import pytest
from models import make
from scipy.stats import norm

from condist import DistributionRegressor
from condist._regressor.model.network import NetworkCentre


def network_share(model):
    blend = model._fitted().fitted_laws[0].parameters.blend
    pairs = zip(blend.centres, blend.shares, strict=True)
    return sum(share for centre, share in pairs if isinstance(centre, NetworkCentre))


def interacting(x):
    return np.tanh(x[:, :5].sum(axis=1) * x[:, 5:].sum(axis=1) / 5)


def test_a_smooth_interaction_of_ten_columns():
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=(2, 2000, 10))
    model = make(DistributionRegressor).fit(x, interacting(x) + 0.1 * rng.normal(size=2000))
    law = model.predict_distribution(new)
    assert network_share(model) > 0.8
    assert np.abs(law.mean() - interacting(new)).mean() < 0.05
    low, high = law.interval(0.9)
    covered = np.diff(norm.cdf([low, high], interacting(new), 0.1), axis=0).mean()
    assert covered == pytest.approx(0.9, abs=0.03)


def test_an_interaction_of_more_columns_than_neighbours_are_found_in():
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=(2, 3000, 40))

    def truth(rows):
        return np.abs(rows.sum(axis=1)) / 6

    model = make(DistributionRegressor).fit(x, truth(x) + 0.1 * rng.normal(size=3000))
    assert np.abs(model.predict(new) - truth(new)).mean() < 0.06


@pytest.mark.parametrize("categorical", [None, list(range(50))])
def test_columns_that_act_only_in_pairs_are_found_among_many(categorical):
    rng = np.random.default_rng(0)
    x, new = rng.choice([-1.0, 1.0], (2, 500, 50))

    def truth(rows):
        return rows[:, 7] * rows[:, 31] + rows[:, 12] * rows[:, 44]

    y = truth(x) + 0.3 * rng.normal(size=500)
    model = make(DistributionRegressor, categorical=categorical).fit(x, y)
    assert np.abs(model.predict(new) - truth(new)).mean() < 0.25


def test_a_threshold_within_one_level():
    rng = np.random.default_rng(0)
    x, new = (np.column_stack([rng.random((n, 3)), rng.random(n) < 0.2]) for n in (1000, 2000))

    def truth(rows):
        return rows[:, 0] + 4 * rows[:, 3] * (rows[:, 1] > 0.6)

    # A tenth of the rows have a large extra cost, which must not blur the step.
    y = truth(x) + 0.05 * rng.normal(size=1000) + 3 * rng.random(1000) * (rng.random(1000) < 0.1)
    model = make(DistributionRegressor).fit(x, y)
    asked = new[(new[:, 3] == 1) & (np.abs(new[:, 1] - 0.6) > 0.05)]
    assert np.abs(model.predict_distribution(asked).median() - truth(asked)).mean() < 0.1


def test_skewed_noise_alone_earns_no_share():
    rng = np.random.default_rng(0)
    x = rng.random((3000, 2))
    y = np.sin(6 * x[:, 0]) + 4 * x[:, 1] + 0.3 * rng.exponential(size=3000)
    assert network_share(make(DistributionRegressor).fit(x, y)) < 0.05


def test_a_few_groups_of_pure_noise_earn_no_share():
    shares, groups = [], np.arange(400) // 10
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x, y = rng.random((40, 3))[groups], rng.normal(size=40)[groups] + rng.normal(size=400) / 10
        shares.append(network_share(make(DistributionRegressor).fit(x, y, groups=groups)))
    assert np.mean(shares) < 0.15


def test_small_counts_keep_a_light_tail():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 3))
    y = np.floor(np.exp(0.3 * x[:, 0] + 0.2 * x[:, 1] * x[:, 2] + 0.3 * rng.normal(size=600)))
    law = make(DistributionRegressor).fit(x, y).predict_distribution(x[:200] / 2)
    assert np.median(law.icdf(0.9999)) < 3 * y.max()


def test_hundreds_of_categories_keep_the_dense_solve_small():
    from condist._additive.model import Additive

    rng, sizes = np.random.default_rng(0), []
    x = np.column_stack([rng.random(1000), rng.integers(0, 30, (1000, 100))])
    weighted = Additive.weighted
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            Additive, "weighted", lambda a, w: sizes.append(len(a.group)) or weighted(a, w)
        )
        model = make(DistributionRegressor, categorical=range(1, 101))
        model.fit(x, 3 * x[:, 0] + 0.3 * rng.normal(size=1000))
    assert 0 < max(sizes) < 400
    assert model.feature_importances_[0] > 0.9
