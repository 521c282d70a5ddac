"""Saved models open anywhere and give the same answers, or are refused clearly."""

import copy
import io
import multiprocessing
import pickle
import pkgutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from fixtures.make_fixture import answers, reopened_answers
from models import ESTIMATORS, every_estimator, make, quantiles, run_python, wave
from numpy.testing import assert_allclose, assert_array_equal

from condist import Conformal, LocalPolynomialCDF, Synthesizer, _saving
from condist._base.native import available_instruction_sets

FIXTURES = Path(__file__).parents[1] / "fixtures"
X, Y = wave(150, 3)
X[:, 2] = X[:, 2].round()


@pytest.fixture(scope="module", params=ESTIMATORS)
def model(request):
    options = {"periods": {1: 1}, "categorical": [2], "y_bounds": (-9, None)}
    return make(request.param, **options).fit(X, Y, 1 + X[:, 1])


def reopen(model, state):
    opened = type(model).__new__(type(model))
    opened.__setstate__(state)
    return opened


def test_pickle_keeps_answers_and_attributes(model):
    opened = pickle.loads(pickle.dumps(model))
    assert answers(opened, X, Y) == answers(model, X, Y)
    assert opened.get_params() == model.get_params()
    assert vars(opened).keys() == vars(model).keys()


@pytest.mark.parametrize(("compress", "mmap_mode"), [(0, None), (3, None), (0, "r")])
def test_joblib(model, tmp_path, compress, mmap_mode):
    joblib.dump(model, tmp_path / "model", compress=compress)
    opened = joblib.load(tmp_path / "model", mmap_mode=mmap_mode)
    assert answers(opened, X, Y) == answers(model, X, Y)
    assert (opened.local_weights(X) != model.local_weights(X)).nnz == 0
    assert answers(pickle.loads(pickle.dumps(opened)), X, Y) == answers(model, X, Y)


class Named(LocalPolynomialCDF):
    def __init__(self, name):
        super().__init__(0.3)
        self.name = name


class NamedSynthesizer(Synthesizer):
    def __init__(self, name):
        super().__init__()
        self.name = name


class NamedConformal(Conformal):
    def __init__(self, name):
        super().__init__(Named(name).fit(X, Y))
        self.name = name


@pytest.mark.parametrize(
    "again", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
@pytest.mark.parametrize(
    "build",
    [
        lambda: Named("a").fit(X, Y),
        lambda: NamedSynthesizer("a").fit(pd.DataFrame({"shop": X[:, 2]})),
        lambda: NamedConformal("a").calibrate(X, Y),
    ],
)
def test_a_subclass_keeps_its_required_argument_and_attributes(build, again):
    saved = build()
    saved.notes_ = [1, 2]
    opened = again(saved)
    assert (type(opened), opened.name, opened.notes_) == (type(saved), "a", [1, 2])
    assert vars(opened).keys() == vars(saved).keys()
    assert answers(opened, X, Y) == answers(saved, X, Y)


def test_a_parameter_that_the_file_lacks_takes_its_default():
    state = Named("a").__getstate__()
    del state["parameters"]["degree"]
    assert reopen(Named("b"), state).degree == 1


@every_estimator
def test_an_unfitted_model_can_be_saved(estimator):
    opened = pickle.loads(pickle.dumps(make(estimator, y_period=7)))
    assert opened.y_period == 7 and not hasattr(opened, "n_features_in_")


@pytest.mark.parametrize("key", [slice(None), 3, slice(0)])
def test_a_distribution_can_be_saved(model, key):
    law = model.predict_distribution(X)[key]
    assert_array_equal(pickle.loads(pickle.dumps(law)).median(), law.median(), strict=True)


@every_estimator
def test_size_is_a_small_multiple_of_the_data_and_prediction_leaves_it(estimator):
    X, y = wave(3000, 5)
    model = make(estimator).fit(X, y)
    size = len(pickle.dumps(model))
    model.predict(X[:300], quantiles=[0.5])
    assert len(pickle.dumps(model)) == size < 3 * (X.nbytes + y.nbytes)


@pytest.mark.parametrize("kind", ["model", "law", "Conformal"])
def test_the_file_names_only_condist_and_arrays(model, kind):
    saved = {
        "model": model,
        "law": model.predict_distribution(X),
        "Conformal": Conformal(model).calibrate(X, Y),
    }[kind]
    modules = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(saved))).load()
    assert {name for name in modules if not name.startswith("numpy")} == {"condist"}


@pytest.mark.parametrize("instruction_set", available_instruction_sets())
def test_models_open_under_every_instruction_set(instruction_set, tmp_path):
    models = [make(estimator).fit(X, Y) for estimator in ESTIMATORS]
    (tmp_path / "models").write_bytes(pickle.dumps((models, X)))
    script = """
        import pickle, sys, numpy
        models, X = pickle.load(open(sys.argv[1] + "/models", "rb"))
        numpy.save(sys.argv[1] + "/crps", [m.predict_distribution(X).crps(0.1) for m in models])
    """
    run_python(script, tmp_path, CONDIST_ISA=instruction_set)
    expected = [model.predict_distribution(X).crps(0.1) for model in models]
    assert_allclose(np.load(tmp_path / "crps.npy"), expected, rtol=1e-6)


def test_a_truncated_file_is_refused(model):
    saved = pickle.dumps(model)
    for size in range(0, len(saved), 97):
        with pytest.raises((pickle.UnpicklingError, EOFError)):
            pickle.loads(saved[:size])


@pytest.mark.parametrize("missing", ["format_version", "fit", "checksum", "parameters"])
def test_an_incomplete_state_is_refused(model, missing):
    state = model.__getstate__()
    del state[missing]
    with pytest.raises(ValueError, match="incomplete"):
        reopen(model, state)


def test_a_newer_format_is_refused(model):
    with pytest.raises(ValueError, match="upgrade condist"):
        reopen(model, model.__getstate__() | {"format_version": _saving.FORMAT_VERSION + 1})


def test_an_unknown_record_is_refused(model):
    state = _saving.store({"record": "Future"}) | {"parameters": {}}
    with pytest.raises(ValueError, match="parts that this condist lacks"):
        reopen(model, state)


def arrays_in(value):
    if isinstance(value, tuple):
        for part in value:
            yield from arrays_in(part)
    elif isinstance(value, dict):
        for name, part in value.items():
            if isinstance(part, np.ndarray) and part.size:
                yield value, name
            yield from arrays_in(part)


@pytest.mark.parametrize(
    "damage", [lambda a: a[:-1], lambda a: (a == 0).astype(a.dtype), lambda a: a[None]]
)
def test_an_inconsistent_state_is_refused(model, damage):
    state = copy.deepcopy(model.__getstate__())
    places = list(arrays_in(state["fit"]))
    assert len(places) > 5
    for record, name in places:
        whole, record[name] = record[name], damage(record[name])
        with pytest.raises(ValueError, match="damaged"):
            reopen(model, state)
        record[name] = whole
    assert_array_equal(quantiles(reopen(model, state), X), quantiles(model, X))


@pytest.mark.parametrize("version", range(1, _saving.FORMAT_VERSION + 1))
def test_every_released_format_opens_in_a_new_process(version):
    cases = pickle.loads((FIXTURES / f"format_{version}.pickle").read_bytes())
    # Each case gets a process that has never imported condist.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["sklearn.base", "scipy.optimize", "pytest"])
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as processes:
        for name, found in zip(cases, processes.map(reopened_answers, cases.values()), strict=True):
            expected = cases[name]["answers"]
            for answer in expected:
                assert_allclose(
                    found[answer], expected[answer], 1e-6, 1e-9, err_msg=f"{name}: {answer}"
                )


@pytest.mark.parametrize("tag", _saving.RECORDS)
def test_every_tag_names_its_class(tag):
    record = pkgutil.resolve_name(_saving.RECORDS[tag])
    assert f"{record.__module__}:{record.__name__}" == _saving.RECORDS[tag]
