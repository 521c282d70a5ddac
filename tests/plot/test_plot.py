import importlib
import itertools
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.text import Text
from models import make
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import condist
from condist import DistributionRegressor, KernelConditionalDensity, LocalPolynomialCDF, plot

RNG = np.random.default_rng(0)
COLUMNS = {"age": RNG.random(400), "group": RNG.choice(["a", "b", "c"], 400).tolist()}
X = pd.DataFrame(COLUMNS)
Y = pd.Series(4 * X.age + (X.group == "b") + RNG.normal(0, 0.3, 400), name="height")
LOSS = pd.Series((RNG.random(400) < 0.2 + X.age / 2) * RNG.gamma(3, 500, 400), name="loss")


def cell_edges(ax):
    return np.asarray(ax.collections[0].get_coordinates())[:, 0, 1]


def chances(ax):
    """The probability of each point mass that a heat map shows, by its label."""
    lines = [line for strip in ax.child_axes for line in strip.lines]
    return {line.get_label(): line.get_ydata() / 100 for line in lines}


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
    ax = plot.density(estimator().fit(X, y), X)
    mass = np.diff(cell_edges(ax)) @ np.asarray(ax.collections[0].get_array())
    np.testing.assert_allclose(mass + sum(chances(ax).values()), 1, atol=0.011)


@pytest.mark.parametrize("estimator", [DistributionRegressor, LocalPolynomialCDF])
@pytest.mark.parametrize("y", [LOSS, LOSS.round()], ids=["real", "whole"])
def test_a_point_mass_is_drawn_apart_from_the_colours(estimator, y):
    model = make(estimator).fit(X[["age"]], y)
    ax = plot.density(model, X[["age"]])
    ages = pd.DataFrame({"age": ax.child_axes[0].lines[0].get_xdata()})
    assert list(chances(ax)) == ["0"]
    np.testing.assert_allclose(chances(ax)["0"], model.predict_distribution(ages).pmf(0))
    assert ax.collections[0].get_array().max() < 0.005


def test_a_far_point_mass_does_not_squash_the_map():
    y = Y.clip(1).mask(np.arange(400) % 4 == 0, -999)
    ax = plot.density(LocalPolynomialCDF(0.3).fit(X[["age"]], y), X[["age"]])
    assert list(chances(ax)) == ["-999", "1"]
    assert ax.get_ylim()[0] > 0


@pytest.mark.parametrize(("y", "step"), [(Y > 2, 1), (Y.round(), 1), ((2 * Y).round() / 2, 0.5)])
def test_each_value_of_a_grid_gets_its_own_cell(y, step):
    ax = plot.density(LocalPolynomialCDF(0.3).fit(X[["age"]], y * 1.0), X[["age"]])
    assert not chances(ax)
    np.testing.assert_allclose(np.diff(cell_edges(ax)), step)
    np.testing.assert_allclose(cell_edges(ax) % step, step / 2)


def test_fan_draws_the_mean_if_asked(model):
    assert len(plot.fan(model, X).lines) == 1
    age, mean = plot.fan(model, X, at={"group": "a"}, mean=True).lines[1].get_data()
    np.testing.assert_allclose(mean, model.predict(pd.DataFrame({"age": age, "group": "a"})))


@pytest.mark.parametrize("draw", [plot.fan, plot.centiles])
def test_huge_responses_are_marked_at_the_edge(model, draw):
    y = Y.copy()
    y[:3] = 1e6, 1e9, -1e6
    ax = draw(model, X, y)
    assert np.ptp(ax.get_ylim()) < 10
    marks = {line.get_label(): line.get_xdata().tolist() for line in ax.lines}
    assert marks["2 above the chart"] == X.age[:2].tolist()
    assert marks["1 below the chart"] == [X.age[2]]


def test_bands_of_no_width_leave_room_for_the_usual_losses():
    y = np.append(np.zeros(394), [1, 2, 3, 4, 5, 1e6])
    ax = plot.fan(LocalPolynomialCDF(9.0, degree=0).fit(X[["age"]], y), X[["age"]], y)
    assert 5 < ax.get_ylim()[1] < 10


def test_centiles_draws_and_names_the_models_quantiles(model):
    ax = plot.centiles(model, X, at={"group": "b"})
    names = "0.4th 2nd 9th 25th 50th 75th 91st 98th 99.6th"
    assert [text.get_text() for text in ax.texts] == names.split()
    queries = pd.DataFrame({"age": ax.lines[0].get_xdata(), "group": "b"})
    levels = [float(name[:-2]) / 100 for name in names.split()]
    curves = np.transpose([line.get_ydata() for line in ax.lines])
    np.testing.assert_allclose(curves, model.predict(queries, quantiles=levels))
    ax = plot.centiles(model, X, levels=[0.13, 0.03, 0.001])
    assert [text.get_text() for text in ax.texts] == ["0.1th", "3rd", "13th"]


@pytest.mark.parametrize("limits", [{}, {"ylim": (-50, 50)}, {"ylim": (9, 0)}, {"xlim": (0, 0.3)}])
def test_centile_labels_stay_apart_and_beside_the_chart(model, limits):
    ax = plot.centiles(model, X)
    ax.set(**limits)
    ax.figure.set_size_inches(4, 2.5)
    ax.figure.canvas.draw()
    boxes = [Text.get_window_extent(text) for text in ax.texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(ax.bbox.x1 < box.x0 < box.x1 < ax.figure.bbox.x1 for box in boxes)
    assert (boxes[0].y0 > boxes[-1].y0) == ax.yaxis_inverted()


def test_centiles_are_fine_where_the_rows_crowd():
    age = 20 * X[["age"]] ** 4
    drawn = plot.centiles(KernelConditionalDensity(1.0).fit(age, Y), age).lines[0].get_xdata()
    assert (drawn < 0.1).sum() > 50
    assert np.diff(drawn).max() < 0.05


@pytest.mark.parametrize("draw", [plot.fan, plot.centiles])
def test_rows_with_no_date_are_left_out(draw):
    dated = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=400)})
    dated.loc[:9, "day"] = pd.NaT
    ax = draw(make(DistributionRegressor).fit(dated, Y), dated, Y)
    ax.figure.canvas.draw()
    assert len(ax.collections[-1].get_offsets()) == 390


def test_an_angle_turns_polar_unless_given_plain_axes():
    model = KernelConditionalDensity(y_period=360).fit(X, 40 * Y - 90)
    assert plot.density(model, X).name == "polar"
    assert plot.density(model, X, ax=plt.figure().add_subplot()).get_ylim() == (0, 360)
    for line in plot.fan(model, X, mean=True).lines:
        assert np.abs(np.diff(line.get_ydata())).max() < 30
    with pytest.raises(ValueError, match="must not be an angle"):
        plot.centiles(model, X)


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


BAD = [{"along": "weight"}, {"at": {5: 1}}, {"at": 3}, {"levels": 90}, {"response": 1}, {"ax": 1}]
BAD_FOR_CENTILES = [{"along": "group"}, {"levels": []}, {"levels": [0.5, 1]}]


@pytest.mark.parametrize(
    ("draw", "options"),
    [
        *((plot.fan, options) for options in [*BAD, {"mean": "yes"}]),
        *((plot.centiles, options) for options in BAD + BAD_FOR_CENTILES),
    ],
)
def test_bad_input_is_named_before_a_figure_opens(model, draw, options):
    with pytest.raises((TypeError, ValueError), match=f"{next(iter(options))} must"):
        draw(model, X, **options)
    assert not plt.get_fignums()


def test_missing_matplotlib_is_explained(monkeypatch):
    monkeypatch.delitem(sys.modules, "condist.plot")
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        importlib.import_module("condist.plot")
