"""Whole tables: their form, their rules, and what is refused."""

import datetime as dt
import pickle
import pickletools
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from condist import Synthesizer


def orders(n=400):
    rng = np.random.default_rng(0)
    shop = rng.choice(["north", "east", "web"], n)
    price = np.round(np.exp(rng.normal(1 + (shop == "east"), 0.6)), 2)
    count = 1 + rng.poisson(3, n)
    placed = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D")
    postage = np.where(shop == "web", np.round(rng.gamma(4, 1, n), 1), 0.0)
    frame = pd.DataFrame({"shop": shop, "price": price, "count": count, "postage": postage})
    return frame.assign(
        goods=np.round(price * count, 2),
        paid=np.round(price + postage, 2),
        placed=placed,
        sent=(placed + pd.to_timedelta(rng.poisson(2, n), "D")).where(shop == "web"),
        gift=price > 5,
    )


@pytest.fixture(scope="module")
def model():
    return Synthesizer(n_jobs=1).fit(orders())


@pytest.fixture(scope="module")
def drawn(model):
    return model.sample(3000, rng=0)


def test_rows_keep_the_tables_rules(drawn):
    real = orders()
    assert drawn.dtypes.equals(real.dtypes)
    assert (drawn["sent"].isna() == (drawn["shop"] != "web")).all()
    assert ((drawn["postage"] > 0) == (drawn["shop"] == "web")).all()
    assert not (drawn["sent"] < drawn["placed"]).any()
    assert (drawn["placed"] == drawn["placed"].dt.normalize()).all()
    assert np.allclose(drawn["goods"], drawn["price"] * drawn["count"])
    assert np.allclose(drawn["paid"], drawn["price"] + drawn["postage"])
    for name, decimals in (("price", 2), ("postage", 1), ("paid", 2)):
        assert (drawn[name] == drawn[name].round(decimals)).all()
        assert drawn[name].between(real[name].min(), real[name].max()).all()


def test_rows_are_alike_but_new(drawn):
    real = orders()
    medians = [frame.groupby("shop")["price"].median() for frame in (real, drawn)]
    assert np.allclose(*medians, rtol=0.2)
    assert (drawn["gift"] == (drawn["price"] > 5)).mean() > 0.9
    assert len(drawn.merge(real)) < 0.01 * len(drawn)


def test_labels_have_no_order():
    rng = np.random.default_rng(0)
    side = rng.integers(0, 2, 300)
    label = np.where(side, "b", rng.choice(["a", "c"], 300))
    found = Synthesizer().fit(pd.DataFrame({"side": side, "label": label})).sample(500, rng=0)
    assert ((found["label"] == "b") == found["side"]).all()


def test_unrelated_labels_are_seldom_copied_together():
    """Trees that keep every split copy 4.5% of these rows."""
    real = pd.DataFrame(np.random.default_rng(0).integers(0, 4, (400, 9))).astype(str)
    found = Synthesizer().fit(real).sample(20_000, rng=0)
    assert len(found.merge(real)) < 0.025 * len(found)


def test_a_rule_that_no_one_column_shows_is_kept():
    first, second = np.random.default_rng(0).integers(0, 2, (2, 400))
    found = Synthesizer().fit(pd.DataFrame({"a": first, "b": second, "c": first ^ second}))
    rows = found.sample(500, rng=0)
    assert (rows["c"] == rows["a"] ^ rows["b"]).all()


def test_draws_repeat_and_survive_saving(model):
    expected, saved = model.sample(50, rng=3), pickle.dumps(model)
    assert_frame_equal(pickle.loads(saved).sample(50, rng=3), expected)
    assert_frame_equal(clone(model).set_params(n_jobs=2).fit(orders()).sample(50, rng=3), expected)
    assert not model.sample(50, rng=4).equals(expected)
    texts = {text for _, text, _ in pickletools.genops(saved) if isinstance(text, str)}
    assert not [
        text for text in texts if text.startswith(("condist.", "pandas", "sklearn")) and "." in text
    ]
    assert not pickle.loads(pickle.dumps(Synthesizer())).__sklearn_is_fitted__()


def test_pandas_dtypes_come_back():
    k = np.random.default_rng(0).integers(0, 12, 60)
    gaps, day = pd.Series(k).where(k > 1), pd.Timestamp("2021-03-01") + pd.to_timedelta(k, "D")
    frame = pd.DataFrame(
        {
            0: k.astype(np.uint8),
            "single": (k / 10).astype(np.float32),
            "nullable": gaps.astype("Int32"),
            "flag": (gaps > 5).astype("boolean").where(k > 1),
            "object flag": (gaps > 5).astype(object).where(k > 1, None),
            "text": pd.Series(np.array(list("abc"))[k % 3], dtype="string").where(k > 1),
            "ordered": pd.Categorical(k % 3, [2, 0, 1, 7], ordered=True),
            "bins": pd.cut(gaps, 3),
            "zoned": day.tz_localize("Europe/Paris").where(k > 1),
            "seconds": day.astype("datetime64[s]"),
            "day labels": pd.Categorical(day),
            "period": day.to_period("W"),
            "date": day.date,
            "time": [dt.time(hour, 30) for hour in k],
            "wait": pd.to_timedelta(gaps, "min"),
            "decimal": [Decimal(int(value)) / 4 for value in k],
            "blank": np.nan,
            "nothing": None,
            "constant": "x",
        }
    )
    model = pickle.loads(pickle.dumps(Synthesizer().fit(frame)))
    assert model.sample(0).dtypes.equals(frame.dtypes)
    found = model.sample(200, rng=0)
    assert found.dtypes.equals(frame.dtypes)
    for name in frame:
        assert set(found[name].dropna()) <= set(frame[name].dropna()), name
        assert found[name].isna().any() == frame[name].isna().any(), name


def test_polars_dtypes_come_back():
    k = pl.Series(np.random.default_rng(0).integers(0, 12, 60))
    gaps = k.replace(0, None)
    text = gaps.replace_strict(dict(enumerate("abc" * 4)))
    frame = pl.DataFrame(
        {
            "small": gaps.cast(pl.Int8),
            "single": (gaps / 10).cast(pl.Float32),
            "flag": gaps > 5,
            "text": text,
            "category": text.cast(pl.Categorical),
            "enum": text.cast(pl.Enum(list("cbaz"))),
            "date": gaps.cast(pl.Date),
            "zoned": (gaps * 10**9).cast(pl.Datetime("ms", "Asia/Tokyo")),
            "wait": (gaps * 10**9).cast(pl.Duration("ns")),
            "time": (gaps * 10**12).cast(pl.Time),
            "decimal": (gaps / 10 + 0.07).round(2).cast(pl.Decimal(8, 2)),
            "nothing": [None] * 60,
        }
    )
    model = pickle.loads(pickle.dumps(Synthesizer().fit(frame)))
    found = model.sample(200, rng=0)
    assert found.schema == model.sample(0).schema == frame.schema
    for name in frame.columns:
        assert set(found[name]) <= set(frame[name]), name


@pytest.mark.parametrize("rows", [1, 3, 20])
def test_a_few_rows_are_enough(rows):
    frame = orders(rows)
    assert Synthesizer().fit(frame).sample(30, rng=0).dtypes.equals(frame.dtypes)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("who", [f"Person {chr(65 + k % 26)}{chr(97 + k // 26)}" for k in range(120)]),
        ("contact", [f"user{k % 10}@example.org" for k in range(120)]),
        ("customerId", [f"C{k % 30}" for k in range(120)]),
    ],
)
def test_identifiers_are_refused_unless_listed(name, cells):
    for dtype in (object, "category"):
        frame = pd.DataFrame({name: pd.Series(cells, dtype=dtype)})
        with pytest.raises(ValueError, match=f"'{name}'.*names or identifiers") as refusal:
            Synthesizer().fit(frame)
        assert cells[0] not in str(refusal.value)
    assert Synthesizer(categorical=[name]).fit(frame).sample(5)[name].isin(cells).all()


@pytest.mark.parametrize(
    ("frame", "error", "message"),
    [
        (np.ones((5, 2)), TypeError, "frame must be a pandas or polars"),
        (pd.DataFrame({"a": []}), ValueError, "at least one row"),
        (pd.DataFrame(np.ones((2, 257))), ValueError, "limit of 256"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ValueError, "same name"),
        (pd.DataFrame({"a": [1, np.inf]}), ValueError, "infinity.*'a'"),
        (pd.DataFrame({"a": ["2020-01-02", "2020-01-03"]}), ValueError, "looks like dates"),
        (pl.DataFrame({"a": [[1], [2]]}), TypeError, "column 'a'"),
    ],
)
def test_a_bad_frame_leaves_the_old_fit(model, frame, error, message):
    before = model.sample(3, rng=0)
    with pytest.raises(error, match=message):
        model.fit(frame)
    assert_frame_equal(model.sample(3, rng=0), before)


def test_bad_arguments(model):
    with pytest.raises(NotFittedError):
        Synthesizer().sample(1)
    with pytest.raises(ValueError, match="`categorical` refers to 'size'"):
        Synthesizer(categorical=["size"]).fit(orders(5))
    for n, error in ((-1, ValueError), (2.5, TypeError), (10**12, ValueError)):
        with pytest.raises(error, match=r"^n "):
            model.sample(n)


def test_progress_is_shown(capsys):
    pytest.importorskip("tqdm")
    Synthesizer(verbose=True).fit(orders(10)).sample(3)
    shown = capsys.readouterr().err
    assert "Synthesizer.fit: 100%" in shown
    assert "Synthesizer.sample: 100%" in shown
