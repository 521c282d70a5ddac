import copy
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import config_context
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from condist import KernelConditionalDensity, LocalPolynomialCDF, metrics

RNG = np.random.default_rng(0)
X = RNG.random((200, 1))
Y = 3 * X[:, 0] + RNG.normal(0, 0.3, 200)
LOSSES = [metrics.crps, metrics.log_score, metrics.pinball, metrics.coverage, metrics.energy]
SCORERS = {
    "crps": metrics.crps_scorer,
    "log": metrics.log_scorer,
    "energy": metrics.energy_scorer,
    "pinball": metrics.pinball_scorer([0.1, 0.9]),
}


@pytest.fixture(scope="module")
def law():
    return KernelConditionalDensity(0.2).fit(X, Y).predict_distribution(X)


def equal_atoms(values, rows=1, **options):
    model = LocalPolynomialCDF(1.0, degree=0, **options).fit(np.zeros((len(values), 1)), values)
    return model.predict_distribution(np.zeros((rows, 1)))


def test_values_worked_by_hand():
    coin = equal_atoms([0.0, 2.0])
    assert metrics.crps(coin, [0]) == pytest.approx(0.5)
    assert metrics.energy(coin, [0]) == pytest.approx(0.5)
    assert metrics.log_score(coin, [2]) == pytest.approx(np.log(2))
    assert metrics.log_score(coin, [1]) == np.inf
    assert metrics.pinball(coin, [1], [0.25, 0.9]) == pytest.approx((0.25 + 0.1) / 2)
    assert metrics.coverage(equal_atoms([0.0, 2.0], 4), [0, 1, 2, 3]) == 0.75


def test_pinball_matches_scikit_learn(law):
    expected = mean_pinball_loss(Y, law.icdf(0.8), alpha=0.8)
    assert metrics.pinball(law, Y, 0.8) == pytest.approx(expected)


def test_coverage_crosses_the_seam():
    law = equal_atoms([350.0, 0.0, 10.0], 4, y_period=360)
    assert metrics.coverage(law, [355, -5, 365, 180]) == 0.75


def test_energy_matches_the_double_sum_on_the_cylinder():
    rng = np.random.default_rng(1)
    atoms, y = rng.uniform(0, 360, (6, 2)), np.array([[355.0, 100.0]])

    def embed(p):
        turn = np.exp(1j * np.radians(p[:, 0])) * 180 / np.pi
        return np.column_stack([turn.real, turn.imag, p[:, 1]])

    a, b = embed(atoms), embed(y)
    exact = np.linalg.norm(a - b, axis=1).mean() - np.linalg.norm(a - a[:, None], axis=2).mean() / 2
    law = equal_atoms(atoms, y_period=[360, None])
    assert metrics.energy(law, y, draws=100_000) == pytest.approx(exact, rel=0.015)
    assert metrics.energy(law[0], y[0]) == pytest.approx(metrics.energy(law, y - [360, 0]))


def test_energy_works_in_blocks():
    rows, draws = 4000, 1000
    law, y = equal_atoms([10.0, 350.0], rows, y_period=360), np.zeros(rows)
    tracemalloc.start()
    score = metrics.energy(law, y, draws=draws)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score == pytest.approx(5, rel=0.01)
    assert peak < 1.5 * 8 * rows * draws  # unblocked, it holds six such arrays


@pytest.mark.parametrize("loss", LOSSES)
def test_any_container_of_y_and_weights_as_repeats(law, loss):
    for y in Y[:, None], list(Y), pd.Series(Y), pd.DataFrame({"y": Y}), pl.DataFrame({"y": Y}):
        assert loss(law, y) == loss(law, Y)
    counts = np.arange(len(Y)) % 3
    rows = np.repeat(np.arange(len(Y)), counts)
    assert loss(law, Y, sample_weight=counts) == pytest.approx(loss(law[rows], Y[rows]))
    assert loss(law[3], Y[3]) == loss(law[3:4], Y[3:4])


def test_an_impossible_row_of_no_weight_does_not_count():
    score = metrics.log_score(equal_atoms([0.0, 2.0], 2), [1, 2], sample_weight=[0, 1])
    assert score == pytest.approx(np.log(2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda law: metrics.crps(law, Y[:5]), "y must have shape"),
        (lambda law: metrics.crps(law, Y * np.nan), "y must be finite"),
        (lambda law: metrics.crps(law[:0], []), "at least one row"),
        (lambda law: metrics.crps(Y, law), "law must"),
        (lambda law: metrics.crps(law, Y, sample_weight=-Y), "sample_weight"),
        (lambda law: metrics.pinball(law, Y, 95), "levels"),
        (lambda law: metrics.pinball_scorer(1), "levels"),
        (lambda law: metrics.pinball(equal_atoms([1, 2], y_period=4), [1]), "periodic"),
        (lambda law: metrics.coverage(law, Y, "0.9"), "level"),
        (lambda law: metrics.energy(law, Y, draws=1), "draws"),
        (lambda law: metrics.crps_scorer(Ridge().fit(X, Y), X, Y), "model must"),
    ],
)
def test_bad_input_is_named(law, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(law)


@pytest.mark.parametrize("scorer", SCORERS.values(), ids=SCORERS)
def test_scorers_choose_well_through_pipelines_and_searches(scorer):
    inner = make_pipeline(StandardScaler(), KernelConditionalDensity(bandwidth_y=0.3))
    pipeline = Pipeline([("skip", "passthrough"), ("inner", inner)])
    name = "inner__kernelconditionaldensity__bandwidth"
    search = GridSearchCV(pipeline, {name: [50.0, 0.4]}, scoring=scorer, cv=2, error_score="raise")
    assert search.fit(X, Y).best_params_ == {name: 0.4}
    scaled = StandardScaler().fit_transform(X)
    bare = KernelConditionalDensity(0.4, bandwidth_y=0.3).fit(scaled, Y)
    assert pickle.loads(pickle.dumps(scorer))(search, X, Y) == pytest.approx(
        scorer(bare, scaled, Y)
    )


def test_cross_val_score_is_minus_the_loss():
    model = LocalPolynomialCDF(0.3)
    expected = [
        -metrics.crps(model.fit(X[a], Y[a]).predict_distribution(X[b]), Y[b])
        for a, b in KFold(2).split(X)
    ]
    assert cross_val_score(model, X, Y, scoring=metrics.crps_scorer, cv=2) == pytest.approx(
        expected
    )


def test_a_weighted_search_takes_several_scorers():
    grid = {"bandwidth": [5.0, 0.2]}
    search = GridSearchCV(KernelConditionalDensity(), grid, scoring=SCORERS, refit="log", cv=2)
    assert search.fit(X, Y, sample_weight=1 + X[:, 0]).best_params_ == {"bandwidth": 0.2}


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_response_columns_are_matched_by_name(frame):
    y = np.column_stack([Y, -Y])
    model = KernelConditionalDensity(0.3).fit(X, frame({"a": Y, "b": -Y}))
    law, shuffled = model.predict_distribution(X), frame({"b": -Y, "other": 0 * Y, "a": Y})
    assert metrics.log_score(law, shuffled) == metrics.log_score(law, y)
    assert metrics.crps(law.marginal("b"), shuffled) == metrics.crps(law.marginal(1), -Y)
    with pytest.raises(ValueError, match=r"y lacks .*\['a'\]"):
        metrics.log_score(law, frame({"b": -Y, "A": Y}))
    with pytest.raises(ValueError, match=r"y lacks .*\['a'\]"):
        metrics.crps(law.marginal("a"), frame({"b": -Y}))
    row = pd.Series({"b": -Y[0], "a": Y[0]})
    assert metrics.log_score(law[0], row) == metrics.log_score(law[0], y[0])


@pytest.mark.parametrize("scoring", ["crps", "pinball", "several"])
def test_scorers_take_routed_weights(scoring):
    weight, folds = np.where(X[:, 0] > 0.5, 0.01, 1.0), KFold(2)
    scorer = copy.copy(SCORERS["crps" if scoring == "several" else scoring])

    def scores(**metadata):
        model = LocalPolynomialCDF(0.3).set_fit_request(sample_weight=False)
        given = {"score": scorer, "again": scorer} if scoring == "several" else scorer
        return cross_validate(model, X, Y, scoring=given, cv=folds, params=metadata)["test_score"]

    fitted = [(LocalPolynomialCDF(0.3).fit(X[a], Y[a]), b) for a, b in folds.split(X)]
    weighted = [scorer(model, X[b], Y[b], sample_weight=weight[b]) for model, b in fitted]
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        scorer.set_score_request(sample_weight=True)
    with config_context(enable_metadata_routing=True):
        with pytest.raises(UnsetMetadataPassedError, match="sample_weight"):
            scores(sample_weight=weight)
        scorer.set_score_request(sample_weight=True)
        assert scores(sample_weight=weight) == pytest.approx(weighted)
        assert scores() != pytest.approx(weighted)
        scorer.set_score_request(sample_weight="exposure")
        assert scores(exposure=weight) == pytest.approx(weighted)
