import importlib
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import condist
from condist import KernelConditionalDensity, LocalPolynomialCDF, plot

RNG = np.random.default_rng(0)
COLUMNS = {"age": RNG.random(400), "group": RNG.choice(["a", "b", "c"], 400).tolist()}
X = pd.DataFrame(COLUMNS)
Y = pd.Series(4 * X.age + (X.group == "b") + RNG.normal(0, 0.3, 400), name="height")


@pytest.fixture(autouse=True)
def _no_windows():
    plt.switch_backend("Agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def model():
    return KernelConditionalDensity().fit(X, Y)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_fan_draws_the_models_median(model, frame):
    ax = plt.subplot()
    assert plot.fan(model, frame(COLUMNS), Y, along="age", at={"group": "b"}, ax=ax) is ax
    age, median = ax.lines[0].get_data()
    law = model.predict_distribution(pd.DataFrame({"age": age, "group": "b"}))
    np.testing.assert_allclose(median, law.median())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("age", "height")


@pytest.mark.parametrize("draw", [plot.fan, plot.density])
def test_categories_dates_pipelines_and_vectors(model, draw):
    labels = draw(model, X, along="group").get_xticklabels()
    assert [label.get_text() for label in labels] == ["a", "b", "c"]
    dated = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=400)})
    ax = draw(KernelConditionalDensity("rate").fit(dated, Y), dated)
    assert np.ptp(ax.get_xlim()) == pytest.approx(399, abs=3)
    piped = make_pipeline(StandardScaler(), KernelConditionalDensity(0.5))
    piped.fit(X[["age"]], pd.DataFrame({"up": Y, "down": -Y}))
    ax = draw(piped, X[["age"]], response="down")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("age", "down")
    assert np.mean(ax.get_ylim()) < -1


@pytest.mark.parametrize("estimator", [KernelConditionalDensity, LocalPolynomialCDF])
@pytest.mark.parametrize(
    "y", [Y, Y.round(), Y.clip(1), Y * 0], ids=["real", "whole", "atom", "flat"]
)
def test_each_column_of_the_heat_map_holds_the_whole_law(estimator, y):
    mesh = plot.density(estimator().fit(X, y), X).collections[0]
    mass = np.diff(np.asarray(mesh.get_coordinates())[:, 0, 1]) @ np.asarray(mesh.get_array())
    np.testing.assert_allclose(mass, 1, atol=0.011)


def test_an_angle_turns_polar_unless_given_plain_axes():
    model = KernelConditionalDensity(y_period=360).fit(X, 40 * Y - 90)
    assert plot.density(model, X).name == "polar"
    assert plot.density(model, X, ax=plt.figure().add_subplot()).get_ylim() == (0, 360)
    assert np.abs(np.diff(plot.fan(model, X).lines[0].get_ydata())).max() < 30


def test_calibration_is_flat_at_atoms_and_shows_a_misfit():
    zeros, y = np.zeros((4000, 1)), np.arange(4000) % 2
    coin = LocalPolynomialCDF(1.0).fit(zeros, y)

    def bars(y):
        return [bar.get_height() for bar in plot.calibration(coin, zeros, y, rng=0).containers[0]]

    np.testing.assert_allclose(bars(y), 1, atol=0.15)
    np.testing.assert_allclose(bars(0 * y), [2] * 5 + [0] * 5, atol=0.3)


@pytest.mark.parametrize("name", ["DistributionRegressor", "LocalPolynomialCDF"])
def test_relevance_puts_the_signal_first(name):
    table = pd.DataFrame({"noise": np.random.default_rng(1).random(400), "age": X.age})
    ax = plot.relevance(getattr(condist, name)().fit(table, np.sin(2 * Y)))
    assert [label.get_text() for label in ax.get_yticklabels()] == ["age", "noise"]


@pytest.mark.parametrize(
    "options",
    [{"along": "weight"}, {"at": {5: 1}}, {"at": 3}, {"levels": 90}, {"response": 1}, {"ax": 1}],
)
def test_bad_input_is_named_before_a_figure_opens(model, options):
    with pytest.raises((TypeError, ValueError), match=f"{next(iter(options))} must"):
        plot.fan(model, X, **options)
    assert not plt.get_fignums()


def test_missing_matplotlib_is_explained(monkeypatch):
    monkeypatch.delitem(sys.modules, "condist.plot")
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        importlib.import_module("condist.plot")
