"""`DistributionRegressor`, untuned, on laws that are known and tables that are awkward."""

import pickle

import numpy as np
import pandas as pd
import pytest
from models import LEVELS, make, quantiles, wave, wave_mean
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from condist import DistributionRegressor


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(X, y, **parameters):
    return make(DistributionRegressor, **parameters).fit(X, y)


def regret(law, truth):
    """The laws' expected quantile loss over the true laws' own: near the ratio of their CRPS."""
    levels = np.arange(0.025, 1, 0.05)
    y = truth.ppf(np.arange(0.005, 1, 0.01)[:, None, None])
    misses = y - law.quantiles(levels).T, y - truth.ppf(levels[:, None])
    found, best = (np.maximum(levels[:, None] * m, (levels[:, None] - 1) * m) for m in misses)
    return found.mean() / best.mean()


def wave_regret(model, clean, asked=None):
    law = model.predict_distribution(clean if asked is None else asked)
    return regret(law, stats.norm(wave_mean(clean), 0.3))


KNOWN = {
    "growing noise": lambda X: stats.norm(np.sin(6 * X[:, 0]), 0.1 + X[:, 1]),
    "interaction": lambda X: stats.norm(4 * np.sin(4 * X[:, 0] * X[:, 1]) + X[:, 2], 0.5),
    "skewed": lambda X: stats.lognorm(0.7, scale=np.exp(2 * X[:, 0])),
    "heavy tails": lambda X: stats.t(2, 5 * X[:, 0]),
    "changing shape": lambda X: stats.beta(0.7 + 4 * X[:, 0], 4.7 - 4 * X[:, 0]),
    "pure noise": lambda X: stats.expon(0 * X[:, 0]),
}


@pytest.mark.parametrize("name", KNOWN)
def test_score_and_coverage_are_near_the_truth(name, rng):
    X, new = rng.random((3000, 5)), rng.random((400, 5))
    law = fit(X, KNOWN[name](X).rvs(random_state=rng)).predict_distribution(new)
    truth = KNOWN[name](new)
    assert regret(law, truth) < 1.05
    for level in (0.5, 0.9, 0.98):
        low, high = law.interval(level)
        assert abs((truth.cdf(high) - truth.cdf(low)).mean() - level) < 0.03
    assert law.supported.mean() > 0.99


@pytest.mark.parametrize("tied", [False, True])
def test_two_modes_stay_apart(tied, rng):
    x = rng.integers(0, 11, 1500) / 10 if tied else rng.random(1500)
    y = rng.choice([-1, 1], 1500) * (1 + x) + 0.15 * rng.normal(size=1500)
    at = np.array([0.2, 0.5, 0.8])
    law = fit(x[:, None], y).predict_distribution(at[:, None])
    assert (law.cdf(0.6) - law.cdf(-0.6) < 0.03).all()
    for side in (-1 - at, 1 + at):
        assert_allclose(law.cdf(side + 0.45) - law.cdf(side - 0.45), 0.5, atol=0.13)


def test_dependence_follows_the_covariates(rng):
    X, (a, b) = rng.random((2000, 2)), rng.normal(size=(2, 2000))
    rho = np.where(X[:, 0] > 0.5, 0.9, -0.9)
    Y = np.column_stack([a + 3 * X[:, 1], 100 * (rho * a + np.sqrt(1 - rho**2) * b)])
    draws = fit(X, Y).predict_distribution([[0.2, 0.5], [0.8, 0.5]]).sample(4000, rng=0)
    assert_allclose([np.corrcoef(draws[:, i].T)[0, 1] for i in (0, 1)], [-0.9, 0.9], atol=0.2)
    assert_allclose(draws.std(axis=0), [[1, 100]] * 2, rtol=0.25)


def test_a_blank_seen_at_fit_is_information(rng):
    X, y = wave(1000, 2)
    blank = rng.random(1000) < 0.2
    X[blank, 1], y[blank] = np.nan, y[blank] + 3
    law = fit(X, y).predict_distribution([[0.25, np.nan], [0.25, 0.5]])
    assert_allclose(law.median(), np.sin(1.5) + np.array([3, 0]), atol=0.2)
    assert law.supported.all()


@pytest.mark.parametrize("share_at_fit", [0, 0.002, 0.2])
def test_a_blank_at_random_gives_the_law_without_its_column(share_at_fit, rng):
    X = rng.normal(size=(1500, 2))
    y = 2 * X[:, 0] + 2 * X[:, 1] + 0.2 * rng.normal(size=1500)
    X[: int(1500 * share_at_fit), 0] = np.nan
    at = np.linspace(-1, 1, 20)
    model = fit(X, y)
    law = model.predict_distribution(np.column_stack([np.full(20, np.nan), at]))
    assert regret(law, stats.norm(2 * at, 2)) < 1.06
    assert_allclose(model.local_weights([[np.nan, 0], [0, 0]]).sum(axis=1), 1)
    assert model.predict_distribution([[0, 0]]).standard_deviation() < 0.4


def test_an_empty_column_and_an_empty_row():
    X, y = wave(400, 3)
    X[:, 2] = X[0] = np.nan
    model = fit(X, y)
    assert wave_regret(model, wave(100, 3, seed=1)[0]) < 1.1
    assert_allclose(quantiles(model, X[:1])[0], np.quantile(y, LEVELS), atol=0.4)


def test_a_missing_response_is_counted():
    X, y = wave(30)
    y[[3, 7, 9]] = np.nan
    with pytest.raises(ValueError, match=r"\b3 (of|rows)"):
        fit(X, y)


@pytest.mark.parametrize("levels", [3, 20, 100])
def test_an_unseen_category_gets_the_pooled_law_and_a_flag(levels, rng):
    code, x = rng.integers(0, levels, 1500), rng.random(1500)
    rest = rng.permutation(np.linspace(-3, 3, levels))[code] + 0.3 * rng.normal(size=1500)
    model = fit(pd.DataFrame({"shop": [f"s{c}x" for c in code], "x": x}), 4 * x + rest)
    law = model.predict_distribution(pd.DataFrame({"shop": ["new", "s0x"], "x": 0.5}))
    assert law.supported.tolist() == [False, True]
    assert np.abs(law[0].cdf(2 + np.quantile(rest, LEVELS)) - LEVELS).max() < 0.1
    assert law[1].standard_deviation() < 0.6


@pytest.mark.parametrize("kind", ["floor", "cap", "interior"])
def test_atoms_are_found_and_hit_exactly(kind, rng):
    x, at = rng.random(3000), np.array([0.15, 0.5, 0.85])
    y = 4 * (x - 0.5) + rng.normal(size=3000)
    atom, mass = 0.1, stats.norm.cdf(0.1 - 4 * (at - 0.5))
    if kind == "interior":
        y, mass = np.where(rng.random(3000) < x, atom, y), at
    elif kind == "floor":
        y = np.maximum(y, atom)
    else:
        y, mass = np.minimum(y, atom), 1 - mass
    law = fit(x[:, None], y).predict_distribution(at[:, None])
    assert_allclose(law.pmf(atom), mass, atol=0.1)
    assert_array_equal(law.icdf(law.cdf(atom) - law.pmf(atom) / 2), atom)
    assert_array_equal(law.pmf(y[y != atom][:50, None]), 0)
    draws = law.sample(5000, rng=0)
    assert_allclose((draws == atom).mean(axis=0), law.pmf(atom), atol=0.025)
    assert (draws < atom).any() == (kind != "floor") and (draws > atom).any() == (kind != "cap")


def test_no_output_at_night(rng):
    hour = 24 * rng.random(2000)
    y = np.maximum(-np.cos(hour * np.pi / 12), 0) * rng.uniform(0.5, 1, 2000)
    law = fit(hour[:, None], y, periods={0: 24}).predict_distribution([[0], [23], [12]])
    assert_allclose(law.pmf(0), [1, 1, 0], atol=0.01)
    assert_array_equal(law[:2].quantiles(LEVELS), 0)


WHOLE = {
    "counts": lambda x: stats.poisson(0.3 + 8 * x),
    "binary": lambda x: stats.bernoulli(0.05 + 0.9 * x),
    "negative": lambda x: stats.binom(12, 0.1 + 0.8 * x, loc=-9),
    "wide": lambda x: stats.poisson(1e5 * (1 + 0.02 * x)),
    "large": lambda x: stats.poisson(3 + 8 * x, loc=10**12),
}


@pytest.mark.parametrize("name", WHOLE)
def test_whole_numbers_stay_whole(name, rng):
    x, at = rng.random(1500), np.linspace(0.05, 0.95, 10)
    y = WHOLE[name](x).rvs(random_state=rng)
    law = fit(x[:, None], y).predict_distribution(at[:, None])
    draws = law.sample(2000, rng=0)
    for values in (draws, law.quantiles([0.001, *LEVELS, 0.999]), law.mode()):
        assert_array_equal(values, np.round(values))
    k = draws[:20]
    assert_allclose(law.pdf(k), law.pmf(k))
    assert_allclose(law.pmf(k), law.cdf(k) - law.cdf(k - 1), atol=1e-9)
    assert_array_equal(law.pmf(k + 0.5), 0)
    assert np.abs(law.cdf(k) - WHOLE[name](at).cdf(k)).mean() < 0.04
    assert (draws.min() < 0) == (name == "negative")
    assert (draws.max() == 1) == (name == "binary")


@pytest.mark.parametrize("n", [40, 1000])
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(("low", "high"), [(0, 1), (1, 4), (-1, 1)])
def test_a_rating_keeps_to_its_scale(low, high, tied, n, rng):
    X = rng.integers(0, 3, (n, 1)) if tied else rng.random((n, 1))
    law = fit(X, low + np.arange(n) % (high - low + 1)).predict_distribution(X[:10])
    assert (law.cdf(low - 1) + law.ccdf(high) < 1e-4).all()


def test_tails_reach_beyond_the_rows():
    X, y = wave(200)
    law = fit(X, y).predict_distribution([[0.26]])[0]
    far = law.icdf([0.99, 0.999, 0.9999, 0.99999])
    assert (np.diff(far) > 0.05).all() and y.max() < far[1] < 4
    assert np.isfinite(law.logpdf([-1e6, 1e6])).all()


def test_importances_tell_location_from_shape(rng):
    X = rng.random((2000, 4))
    model = fit(X, 3 * X[:, 2] + (0.1 + 1.5 * X[:, 1]) * rng.normal(size=2000))
    shares = model.feature_importances_, model.location_importances_, model.shape_importances_
    assert_allclose(np.sum(shares, axis=1), 1)
    assert shares[0][[0, 3]].sum() < 0.03 < shares[0][1]
    assert shares[1][2] > 0.9 and shares[2][1] > 0.8
    assert_array_equal(pickle.loads(pickle.dumps(model)).feature_importances_, shares[0])
    assert not hasattr(DistributionRegressor(), "feature_importances_")


def test_twenty_rows():
    regrets, covered = [], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X, new = rng.random((20, 3)), rng.random((100, 3))
        law = fit(X, rng.normal(5 * X[:, 0])).predict_distribution(new)
        truth = stats.norm(5 * new[:, 0])
        regrets.append(regret(law, truth))
        covered.append(np.diff(truth.cdf(law.interval(0.9)), axis=0))
    assert np.mean(regrets) < 1.35 and 0.83 < np.mean(covered) < 0.98


def test_two_hundred_columns():
    model = fit(*wave(600, 200))
    assert wave_regret(model, wave(200, 200, seed=1)[0]) < 1.2
    assert model.feature_importances_[0] > 0.9


def test_constant_and_duplicated_columns():
    def padded(X):
        return np.column_stack([np.full(len(X), 7), X, X, -2 * X])

    (X, y), new = wave(600, 2), wave(200, 2, seed=1)[0]
    model = fit(padded(X), y)
    assert wave_regret(model, new, padded(new)) < 1.05
    assert model.feature_importances_[0] == 0


def test_a_thousand_levels(rng):
    effect, code, x = rng.normal(size=1000), np.arange(6000) % 1000, rng.random(6000)
    mean = effect[code] + 2 * x
    model = fit(np.column_stack([code, x]), rng.normal(mean, 0.5), categorical=[0])
    law = model.predict_distribution(np.column_stack([code[:500], np.full(500, 0.5)]))
    truth = stats.norm(effect[:500] + 1, 0.5)
    # Six rows a level leave an error that alone costs a factor of 1.08.
    assert regret(law, truth) < 1.13
    assert abs(np.diff(truth.cdf(law.interval(0.9)), axis=0).mean() - 0.9) < 0.04


@pytest.mark.parametrize("size", [1e3, 1e12])
@pytest.mark.parametrize("where", ["X", "y"])
def test_wild_outliers_spoil_nothing_else(where, size):
    X, y = wave(1000, 2)
    (X[:, 0] if where == "X" else y)[:3] = size * np.array([1, -2, 3])
    assert wave_regret(fit(X, y), wave(200, 2, seed=1)[0]) < 1.06


def test_cauchy_covariates_and_noise(rng):
    X, new = rng.standard_cauchy((1500, 2)), rng.standard_cauchy((200, 2))
    law = fit(X, 3 * np.arctan(X[:, 0]) + rng.standard_cauchy(1500)).predict_distribution(new)
    levels = stats.cauchy(3 * np.arctan(new[:, :1])).cdf(law.quantiles(LEVELS))
    assert np.abs(levels - LEVELS).mean() < 0.04


def test_far_queries_and_holes_are_flagged_and_wide(rng):
    X = rng.random((1000, 2))
    X[:500] += 10
    y = X.sum(axis=1) + 0.1 * rng.normal(size=1000)
    queries = [[0.5, 0.5], [10.5, 10.5], [5.5, 5.5], [0.5, 10.5], [100, 100], [-1e300, 1e300]]
    law = fit(X, y).predict_distribution(queries)
    assert law.supported.tolist() == [True, True, False, False, False, False]
    low, high = law.interval(0.9)
    truth = np.sum(queries, axis=1)
    assert ((low < truth) & (truth < high)).all()
    assert (high - low)[2:].min() > 3 * (high - low)[:2].max()


def test_one_seed_gives_one_result_on_any_threads(rng):
    X, y = wave(1500, 4)
    X[:, 3], X[::9, 1] = rng.integers(0, 60, 1500), np.nan
    models = [fit(X, y, categorical=[3], n_jobs=n, random_state=5) for n in (1, 2)]
    assert_array_equal(*(quantiles(model, X) for model in models))
    assert_array_equal(*(model.shape_importances_ for model in models))
    other = fit(X, y, categorical=[3], random_state=6)
    assert (quantiles(other, X) != quantiles(models[0], X)).any()


def test_verbose_shows_a_bar_and_changes_nothing(capsys):
    X, y = wave(60)
    quiet = fit(X, y)
    assert capsys.readouterr() == ("", "")
    assert_array_equal(quantiles(fit(X, y, verbose=True), X), quantiles(quiet, X))
    assert "100%" in capsys.readouterr().err


def test_intervals_cover_beside_a_row_and_in_a_gap():
    rng = np.random.default_rng(0)
    x, new = rng.random((2, 1500, 2))

    def rough(rows):
        return np.sin(25 * rows[:, 0]) * np.sin(25 * rows[:, 1])

    law = make(DistributionRegressor).fit(x, rough(x)).predict_distribution(new)
    gap = np.linalg.norm(new[:, None] - x, axis=2).min(axis=1)
    low, high = law.interval(0.9)
    covered = (low <= rough(new)) & (rough(new) <= high)
    for part in (gap < np.quantile(gap, 0.2), gap > np.quantile(gap, 0.8)):
        assert 0.85 < covered[part].mean() < 0.97
