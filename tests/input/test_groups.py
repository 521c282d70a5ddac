"""`groups` of every kind of label, its errors, and its way through scikit-learn."""

import datetime
import enum
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from models import every_estimator, make, quantiles, wave
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from condist import LocalPolynomialCDF

X, Y = wave(48)
# Equal rows of different groups are where the labels' own order could show.
X, Y = X.round(1), Y.round()
CODES = np.random.default_rng(0).permutation(48) % 6
DAYS = np.datetime64("2020-01-09") - CODES
Colour = enum.Enum("Colour", "red green blue cyan pink grey")


def named(*labels):
    return [labels[code] for code in CODES]


WORDS = named("z", "y", "a", "nan", "None", "é")
LABELS = {
    "list": CODES.tolist(),
    "tuple": tuple(WORDS),
    "reversed": -CODES,
    "column": CODES[:, None],
    "floats": named(0.5, np.inf, -np.inf, 0.0, 1e-300, 2.0),
    "beyond a double": np.uint64(2**63) + CODES.astype(np.uint64),
    "beyond 64 bits": [10**30 + code for code in CODES.tolist()],
    "text": np.array(WORDS),
    "bytes": [word.encode() for word in WORDS],
    "pairs": [(code % 2, code // 2) for code in CODES],
    "mixed": named(1, "1", (1,), frozenset([1]), Decimal("1.5"), datetime.date(1, 1, 1)),
    "enum": named(*Colour),
    "records": np.rec.fromarrays([CODES % 2, CODES // 2]),
    "nothing masked": np.ma.array(CODES),
    "days": DAYS,
    "durations": DAYS - DAYS[0],
    "pandas": pd.Series(WORDS, index=np.arange(48)[::-1]),
    "pandas nullable": pd.Series(CODES, dtype="Int64"),
    "pandas string": pd.Series(WORDS, dtype="string"),
    "pandas categorical": pd.Categorical(WORDS, categories=["unused", *sorted(set(WORDS))]),
    "pandas zoned": pd.Series(DAYS).dt.tz_localize("UTC"),
    "pandas periods": pd.DatetimeIndex(DAYS).to_period("D"),
    "pandas multi-index": pd.MultiIndex.from_arrays([CODES % 2, CODES // 2]),
    "pandas frame": pd.DataFrame({"site": WORDS}),
    "polars": pl.Series(CODES),
    "polars text": pl.Series(WORDS),
    "polars categorical": pl.Series(WORDS, dtype=pl.Categorical),
    "polars dates": pl.Series(DAYS),
    "polars frame": pl.DataFrame({"site": WORDS}),
}


@cache
def fitted(estimator):
    return make(estimator).fit(X, Y, groups=CODES)


def assert_same_fit(found, expected):
    assert found.holdout_ == expected.holdout_
    assert_array_equal(found.holdout_.blocks, expected.holdout_.blocks)
    assert_array_equal(quantiles(found, X), quantiles(expected, X))


@every_estimator
@pytest.mark.parametrize("kind", LABELS)
def test_labels_of_any_kind_give_the_same_fit(estimator, kind):
    assert_same_fit(make(estimator).fit(X, Y, groups=LABELS[kind]), fitted(estimator))


def ending_in(label, labels=WORDS):
    return [*labels[:-1], label]


BLANK = {
    "None": ending_in(None),
    "NaN among text": ending_in(np.nan),
    "NaN": np.array(ending_in(np.nan, CODES)),
    "empty": ending_in(""),
    "spaces": np.array(ending_in("  ")),
    "in a pair": ending_in(("a", None)),
    "NaT": np.append(DAYS[:-1], np.datetime64("NaT")),
    "masked": np.ma.array(CODES, mask=np.arange(48) == 47),
    "pandas NA": pd.Series(ending_in(None), dtype="string"),
    "pandas nullable": pd.Series(ending_in(None, CODES), dtype="Int64"),
    "pandas categorical": pd.Categorical(ending_in(None)),
    "pandas NaT": pd.Series(ending_in(None, DAYS), dtype="M8[ns]").dt.tz_localize("UTC"),
    "polars": pl.Series(ending_in(None, CODES.tolist())),
    "polars categorical": pl.Series(ending_in(None), dtype=pl.Categorical),
}


@pytest.mark.parametrize("kind", BLANK)
def test_a_blank_label_is_located(kind):
    with pytest.raises(ValueError, match="blank label in 1 of 48 rows, first at row 47"):
        LocalPolynomialCDF().fit(X, Y, groups=BLANK[kind])


@every_estimator
def test_bad_groups_are_named_and_leave_the_old_fit(estimator):
    model = make(estimator).fit(X, Y, groups=CODES)
    for groups, error, message in [
        (CODES[1:], ValueError, r"groups must have shape \(48,\)"),
        ([], ValueError, r"groups must have shape \(48,\)"),
        (np.c_[CODES, CODES], ValueError, r"groups must have shape \(48,\)"),
        (BLANK["None"], ValueError, "groups has a blank label"),
        (["a"] * 48, ValueError, "groups has a single group"),
        ("site", TypeError, "groups must hold one label per row"),
        (6, TypeError, "groups must hold one label per row"),
        (dict(enumerate(CODES)), TypeError, "groups must hold one label per row"),
        (set(range(48)), TypeError, "groups must hold one label per row"),
        ([[code] for code in CODES], TypeError, "groups must hold hashable labels"),
    ]:
        with pytest.raises(error, match=message):
            model.fit(X, -Y, groups=groups)
    with pytest.raises(ValueError, match="single group among the rows with weight"):
        model.fit(X, -Y, 1.0 * (CODES == 0), CODES)
    assert_same_fit(model, fitted(estimator))


def piped(estimator):
    return Pipeline([("scale", StandardScaler()), ("law", make(estimator))])


def searched(model):
    return GridSearchCV(model, {}, cv=GroupKFold(2), error_score="raise")


def group_count(model):
    return model.holdout_.n_blocks if model.holdout_.kind == "groups" else None


@every_estimator
def test_without_routing_groups_are_addressed_to_the_step(estimator):
    assert group_count(piped(estimator).fit(X, Y, law__groups=WORDS)[-1]) == 6
    search = searched(piped(estimator)).fit(X, Y, groups=WORDS, law__groups=WORDS)
    assert group_count(search.best_estimator_[-1]) == 6
    shared = {"cv": GroupKFold(2), "return_estimator": True, "error_score": "raise"}
    found = cross_validate(make(estimator), X, Y, groups=WORDS, params={"groups": WORDS}, **shared)
    assert list(map(group_count, found["estimator"])) == [3, 3]


@every_estimator
def test_without_routing_a_search_keeps_groups_for_its_splitter(estimator):
    assert group_count(searched(make(estimator)).fit(X, Y, groups=WORDS).best_estimator_) is None


@every_estimator
def test_with_routing_groups_arrive_unasked(estimator):
    with sklearn.config_context(enable_metadata_routing=True):
        assert group_count(piped(estimator).fit(X, Y, groups=WORDS)[-1]) == 6
        search = searched(make(estimator)).fit(X, Y, groups=WORDS)
        assert_same_fit(search.best_estimator_, fitted(estimator))
        search = searched(piped(estimator)).fit(X, Y, groups=pd.Series(WORDS))
        assert group_count(search.best_estimator_[-1]) == 6
        shared = {"cv": GroupKFold(2), "return_estimator": True, "error_score": "raise"}
        found = cross_validate(piped(estimator), X, Y, params={"groups": WORDS}, **shared)
        assert [group_count(model[-1]) for model in found["estimator"]] == [3, 3]
        assert group_count(piped(estimator).fit(X, Y)[-1]) is None


@every_estimator
def test_with_routing_groups_can_be_declined(estimator):
    with sklearn.config_context(enable_metadata_routing=True):
        search = searched(make(estimator).set_fit_request(groups=False)).fit(X, Y, groups=WORDS)
    assert group_count(search.best_estimator_) is None
