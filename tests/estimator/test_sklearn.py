"""The estimators keep scikit-learn's conventions."""

import inspect
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from models import ESTIMATORS, WINDOWED, every_estimator, make, wave, wave_mean
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from condist import DistributionRegressor, KernelConditionalDensity, LocalPolynomialCDF


def excused(model):
    if type(model) in WINDOWED:
        return {}
    return {"check_sample_weight_equivalence_on_dense_data": "training samples rows at random"}


@parametrize_with_checks([make(e) for e in ESTIMATORS], expected_failed_checks=excused)
def test_scikit_learn_check(estimator, check):
    check(estimator)


@every_estimator
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(estimator.__name__, make(estimator))


@every_estimator
def test_a_refit_on_an_array_forgets_the_names(estimator):
    X, y = wave(30)
    model = make(estimator).fit(pd.DataFrame(X, columns=["a"]), y)
    assert model.feature_names_in_.tolist() == ["a"]
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@every_estimator
@pytest.mark.parametrize("method", ["predict", "predict_distribution", "local_weights"])
def test_an_unfitted_model_says_so(estimator, method):
    with pytest.raises(NotFittedError, match="call fit"):
        getattr(estimator(), method)([[0.0]])


@every_estimator
def test_pipeline_passes_quantiles_on(estimator):
    X, y = wave(300)
    pipeline = make_pipeline(StandardScaler(), make(estimator)).fit(X, y)
    median = pipeline.predict(X, quantiles=[0.1, 0.5])[:, 1]
    assert np.abs(median - wave_mean(X)).mean() < 0.1
    assert cross_val_score(pipeline, X, y, cv=2).min() > 0.7


@pytest.mark.parametrize(
    ("estimator", "scorer"),
    [
        (LocalPolynomialCDF, lambda model, X, y: -model.predict_distribution(X).crps(y).mean()),
        (
            KernelConditionalDensity,
            lambda model, X, y: model.predict_distribution(X).logpdf(y).sum(),
        ),
    ],
)
def test_grid_search_finds_the_sensible_bandwidth(estimator, scorer):
    search = GridSearchCV(make(estimator), {"bandwidth": [0.002, 0.2, 5.0]}, scoring=scorer, cv=3)
    assert search.fit(*wave(300)).best_params_ == {"bandwidth": 0.2}


def test_score_matches_response_columns_by_name():
    X, y = wave(100)
    both = pd.DataFrame({"a": y, "b": -y})
    model = LocalPolynomialCDF(0.2).fit(X, both)
    assert model.score(X, both[["b", "a"]]) == pytest.approx(model.score(X, both.to_numpy()))


def test_showing_a_model_does_not_compute_its_importances():
    model = make(DistributionRegressor).fit(*wave(60, 2))
    with mock.patch("condist._regressor.importances") as importances:
        repr(model), estimator_html_repr(model), estimator_html_repr(make_pipeline(model))
        shown = dict(inspect.getmembers(model))
    assert not importances.called and {"holdout_", "n_features_in_", "predict"} <= set(shown)
    assert model.feature_importances_.sum() == pytest.approx(1)
