"""`condist.load` gives back what `condist.save` took, or `save` says why it cannot."""

import copy
import datetime as dt
import json
import os
import pkgutil
import zipfile
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import polars.testing
import pytest
import sklearn
from fixtures.make_fixture import answers
from models import ESTIMATORS, every_estimator, make, run_python, wave
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import condist
from condist import Conformal, DistributionRegressor, LocalPolynomialCDF, Synthesizer, _saving
from condist._file import archive, fields

FIXTURES = Path(__file__).parents[1] / "fixtures"
X, Y = wave(120, 2)
FRAME = pd.DataFrame({"size": X[:, 0], "shop": np.where(X[:, 1] > 0.5, "süd", 'a"[{\\')})
BOTH = pd.DataFrame({"first": Y, "second": Y + X[:, 1]})
PARIS = ZoneInfo("Europe/Paris")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def again(path):
    def saved_and_loaded(model):
        condist.save(model, path)
        return condist.load(str(path))

    return saved_and_loaded


@pytest.fixture(scope="module", params=ESTIMATORS)
def model(request):
    return make(request.param, y_bounds=(-9, None)).fit(FRAME, BOTH, np.arange(120) % 3)


@pytest.fixture
def small():
    return LocalPolynomialCDF(0.3).fit(X, Y)


def test_an_estimator_keeps_its_answers_and_attributes(model, again):
    opened = again(model)
    assert answers(opened, FRAME[:5], BOTH[:5]) == answers(model, FRAME[:5], BOTH[:5])
    assert type(opened) is type(model) and opened.get_params() == model.get_params()
    assert vars(opened).keys() == vars(model).keys()
    assert opened.feature_names_in_.tolist() == ["size", "shop"]
    assert opened.holdout_ == model.holdout_
    assert (opened.local_weights(FRAME) != model.local_weights(FRAME)).nnz == 0


@pytest.mark.parametrize(
    "select",
    [
        lambda law: law[5:40:7],
        lambda law: law[3],
        lambda law: law[:0],
        lambda law: law[:4].marginal("second"),
        lambda law: law[:4].given({"first": 0.5}),
        lambda law: law[2].given({"first": [0.1, 0.5]}),
    ],
)
def test_a_law_keeps_its_draws(model, select, again):
    for law in map(select, [model.predict_distribution(FRAME), model.held_out_distribution()]):
        assert_array_equal(again(law).sample(3, rng=0), law.sample(3, rng=0), strict=True)


def test_a_conformal_keeps_the_fit_that_it_calibrated(small, again):
    conformal = Conformal(small)
    assert_array_equal(again(conformal).model.predict(X), small.predict(X))
    expected = conformal.calibrate(X, Y).predict_interval(X)
    small.fit(X, -Y)
    assert_array_equal(again(conformal).predict_interval(X), expected)


@pytest.mark.parametrize("kind", [*ESTIMATORS, Synthesizer])
def test_an_unfitted_model_keeps_its_parameters(kind, again):
    assert vars(again(kind(categorical=["shop"]))) == vars(kind(categorical=["shop"]))


NAMES = [
    *["", "type", "\ud800", 7, 2**70, 2.5, np.inf, True, None, b"x", Decimal("1.10")],
    *[("a", 1), ("a", (None, dt.date(2030, 1, 2))), frozenset({1, 2})],
    *[dt.date(2030, 1, 2), dt.time(3, 4, 5, 6), dt.timedelta(-1, 2, 3)],
    *[dt.datetime(2030, 10, 27, 2, 30, tzinfo=zone, fold=1) for zone in (None, dt.UTC, PARIS)],
    *[pd.Timestamp("2030-01-02 00:00:00.000000001", tz=zone) for zone in (None, PARIS)],
    *[pd.Timedelta(1), pd.Period("2030Q2"), pd.Interval(0, 1.5, "left"), pd.NA, pd.NaT],
]
PARAMETERS = [
    *[np.nan, [1, (2,)], {1}, {0: 24, "hour": dt.timedelta(1)}, {"type": 1}, {"record": "axis"}],
    *[np.float32(0.1), np.int64(3), np.bool_(True), np.str_("a"), np.timedelta64(24, "h")],
    *[np.datetime64("2030-01"), np.eye(2, 3).T, np.array([[None, 360]])],
]


@pytest.mark.parametrize("value", NAMES + PARAMETERS, ids=ascii)
def test_a_value_keeps_its_type(value, again):
    opened = again(LocalPolynomialCDF(categorical=value)).categorical
    assert type(opened) is type(value)
    assert opened == value if isinstance(value, frozenset) else repr(opened) == repr(value)


@pytest.mark.parametrize("sequence", [pd.Index, pd.Series, pl.Series, np.array])
def test_names_in_any_sequence_still_name_columns(sequence, again):
    opened = again(LocalPolynomialCDF(0.3, categorical=sequence(["shop"])))
    assert list(opened.fit(FRAME, Y).categorical) == ["shop"]


@pytest.mark.parametrize("kind", [np.random.default_rng, np.random.RandomState])
def test_a_generator_goes_on_where_it_was(kind, again):
    rng = kind(5)
    rng.standard_normal(3)
    opened = again(DistributionRegressor(random_state=rng)).random_state
    assert_array_equal(opened.standard_normal(4), rng.standard_normal(4))


def test_metadata_requests_are_kept(small, again):
    with sklearn.config_context(enable_metadata_routing=True):
        small.set_fit_request(sample_weight="weight").set_score_request(sample_weight=False)
    assert repr(again(small).get_metadata_routing()) == repr(small.get_metadata_routing())


LABELS = [
    ["a", None, "c"],
    [2**62 + 1, 2**62 + 2, -1],
    [0.1, np.nan, -2.5],
    [True, False, None],
    [dt.date(2030, 1, day) for day in (1, 2, 3)],
    [dt.timedelta(hours=hours) for hours in (1, 2, 3)],
    pd.cut([1, 5, 9], 3).tolist(),
]


@pytest.mark.parametrize("labels", LABELS, ids=str)
def test_each_category_keeps_its_mean(labels, again):
    column = pd.DataFrame({"kind": pd.Series(labels * 10, dtype=object)})
    model = DistributionRegressor(categorical=["kind"]).fit(column, [0.0, 10, 20] * 10 + Y[:30])
    assert_array_equal(again(model).predict(column[:3]), model.predict(column[:3]))
    assert_allclose(model.predict(column[:3]), [0, 10, 20], atol=2)


def test_a_synthesizer_keeps_names_and_dtypes(again):
    days = pd.to_datetime(["2030-01-01", "2030-02-01", None])
    columns = [
        *[pd.Series(labels, dtype=object) for labels in LABELS[:6]],
        *[pd.Series([1, 0, 1], dtype=t) for t in ("uint8", "Int64", "boolean", "int32[pyarrow]")],
        *[pd.Series(["a", "b", None], dtype=t) for t in ("str", "string", "category")],
        *map(pd.Series, [days, days.tz_localize(PARIS), days.to_period("W"), days - days[0]]),
        pd.Series(days.tz_localize(dt.timezone(dt.timedelta(hours=-3)))),
        *[pd.Series(days).astype(f"{t}[pyarrow]") for t in ("date32", "timestamp[us, tz=UTC]")],
        *map(pd.Series, [pd.cut([1, 5, 9], 3), pd.cut(days, 2)]),
    ]
    names = [name for name in NAMES if name is not pd.NA and name is not None]
    frame = pd.concat([pd.concat(columns, axis=1)] * 4, ignore_index=True)
    frame.columns = pd.Index([*names[:2], *names[3:], "last"][: len(columns)], dtype=object)
    model = Synthesizer().fit(frame)
    pd.testing.assert_frame_equal(again(model).sample(20, rng=0), model.sample(20, rng=0))


def test_a_synthesizer_keeps_polars_dtypes(again):
    numbers = [pl.UInt8, pl.Float32, pl.Decimal(6, 2), pl.Boolean, pl.Date, pl.Time]
    numbers += [pl.Datetime("ms", "Europe/Paris"), pl.Duration("us")]
    columns = [pl.Series([0, 1, None] * 4).cast(dtype) for dtype in numbers]
    for dtype in pl.String, pl.Categorical, pl.Enum(["b", "a"]):
        columns.append(pl.Series(["a", "b", None] * 4, dtype=dtype))
    model = Synthesizer().fit(pl.DataFrame([*columns, pl.Series([None] * 12)]))
    polars.testing.assert_frame_equal(again(model).sample(20, rng=0), model.sample(20, rng=0))


class Mine(LocalPolynomialCDF):
    pass


@dataclass(frozen=True)
class Label:
    text: str


def with_note(model):
    model.note = "mine"
    return model


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda model: Mine(), "subclass.*pickle"),
        (lambda model: Conformal(Mine()), "Conformal's model.*subclass"),
        (lambda model: Conformal(make_pipeline(StandardScaler(), model)), "Pipeline with pickle"),
        (lambda model: Conformal(GridSearchCV(model, {}, cv=2).fit(X, Y)), "best_estimator_"),
        (lambda model: "model.condist", r"save\(model, path\)"),
        (lambda model: with_note(model), r"attributes \['note'\]"),
        (lambda model: with_note(Conformal(model)), r"attributes \['note'\]"),
        (lambda model: model.set_params(kernel=len), "in model.parameters.kernel.*pickle"),
        (lambda model: Synthesizer().fit(pd.DataFrame({Label("a"): [1, 2]})), "Label.*name"),
    ],
)
def test_what_only_pickle_holds_is_refused(small, build, message, path):
    with pytest.raises(TypeError, match=message):
        condist.save(build(small), path)
    assert not list(path.parent.iterdir())


def test_what_would_not_load_is_not_saved(small, path, monkeypatch):
    broken = copy.copy(small)
    broken._adopt(replace(small._fit, y=small._fit.y[1:]))
    with pytest.raises(ValueError, match="cannot save"):
        condist.save(broken, path)
    with pytest.raises(ValueError, match="nested deeper"):
        condist.save(LocalPolynomialCDF(json.loads("[" * 60 + "]" * 60)), path)
    monkeypatch.setattr(archive, "MAX_JSON_BYTES", 100)
    with pytest.raises(ValueError, match="more than the limit"):
        condist.save(small, path)
    assert not path.exists()


@pytest.mark.parametrize("failure", [OSError("No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", ["numpy.save", "os.fsync"])
def test_a_failed_save_leaves_the_old_file(small, path, monkeypatch, step, failure):
    def fail(*arguments, **options):
        raise failure

    path.write_bytes(b"old")
    monkeypatch.setattr(step, fail)
    with pytest.raises(type(failure)):
        condist.save(small, path)
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == b"old"


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_saving_keeps_a_link_and_a_private_mode(small, path):
    path.touch(0o600)
    (link := path.with_name("link")).symlink_to(path)
    condist.save(small, link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert_array_equal(condist.load(path).predict(X), small.predict(X))


def test_a_path_must_name_a_file(small, path):
    for call in condist.load, lambda path: condist.save(small, path):
        with pytest.raises(TypeError, match="path must be"):
            call(3)
        with pytest.raises(ValueError, match="ordinary file"):
            call(path.parent)
        with pytest.raises(FileNotFoundError):
            call(path / "absent")


@every_estimator
def test_the_file_is_a_small_multiple_of_the_data_and_repeats(estimator, path):
    X, y = wave(3000, 5)
    condist.save(make(estimator).fit(X, y), path)
    first = path.read_bytes()
    condist.save(condist.load(path), path)
    assert path.read_bytes() == first and len(first) < 3 * (X.nbytes + y.nbytes)


def test_loading_unpickles_nothing_and_importing_needs_no_scikit_learn(small, path):
    condist.save(small.predict_distribution(X), path)
    script = """
        import sys, condist
        condist.save, condist.load
        assert "sklearn" not in sys.modules
        sys.addaudithook(lambda event, _: event == "pickle.find_class" and sys.exit(event))
        print(condist.load(sys.argv[1]).mean()[0])
    """
    assert float(run_python(script, path)) == small.predict(X)[0]


@pytest.mark.parametrize("version", range(2, _saving.FORMAT_VERSION + 1))
def test_every_released_file_opens(version, path):
    with zipfile.ZipFile(FIXTURES / f"format_{version}.zip") as files:
        for name, case in json.loads(files.read("cases.json")).items():
            path.write_bytes(files.read(name))
            found = answers(condist.load(path), case["queries"], case["y"])
            for answer, expected in case["answers"].items():
                assert_allclose(found[answer], expected, 1e-6, 1e-9, err_msg=f"{name}: {answer}")


@pytest.mark.parametrize("tag", _saving.RECORDS)
def test_every_annotation_is_one_that_loading_can_check(tag):
    def leaves(hint):
        parts = () if hint in fields._DTYPES else getattr(hint, "__args__", ())
        return [leaf for part in parts if part is not ... for leaf in leaves(part)] or [hint]

    for name, hint in fields._hints(pkgutil.resolve_name(_saving.RECORDS[tag])).items():
        for leaf in leaves(hint):
            is_record = f"{leaf.__module__}:{leaf.__name__}" in _saving.RECORDS.values()
            is_plain = leaf in (*fields._DTYPES, *fields._SCALARS, fields.Any)
            assert is_plain or is_record or getattr(leaf, "_is_protocol", False), name
