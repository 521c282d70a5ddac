"""The public objects as plain data, by way of the states that they give to pickle."""

import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._saving import FORMAT_VERSION, rebuild, store, tag_of
from .fields import check_fields, records_in
from .rules import check_rules
from .trial import try_fit, try_law, try_synthesizer

#: The only classes that a file can name, with the records that each one's fit may be.
_ESTIMATORS = {
    "LocalPolynomialCDF": ("window fit",),
    "KernelConditionalDensity": ("window fit",),
    "DistributionRegressor": ("regressor fit", "chain fit"),
}
_CLASSES = _ESTIMATORS | {
    "Synthesizer": ("synthesizer fit",),
    "Conformal": ("calibration",),
    "Distribution": ("law", "moved law"),
}
_ROUTED = ("fit", "predict", "score")


@contextmanager
def blaming(subject: str, *passing: type[Exception]) -> Iterator[None]:
    """Turns whatever bad data raises into a ValueError. The machine's own failures pass."""
    try:
        with np.errstate(all="ignore"):
            yield
    except Exception as error:
        if isinstance(error, (MemoryError, ImportError, *passing)):
            raise
        cause = error if isinstance(error, ValueError) else repr(error)
        raise ValueError(f"{subject}: {cause}") from error


def describe(model: Any) -> dict[str, Any]:
    name = _name_among(_CLASSES, model, "model")
    state = model.__getstate__()
    found = {"class": name, "fit": state["fit"]}
    if name == "Conformal":
        _name_among(_ESTIMATORS, state["model"], "a Conformal's model")
        _refuse_attributes(name, state["attributes"])
        found["model"] = describe(state["model"])
    elif name != "Distribution":
        found["parameters"] = model.get_params(deep=False)
        _refuse_attributes(name, state["parameters"].keys() - found["parameters"])
        found["requests"] = _requests(model)
    # What `load` would refuse must not take the place of a good file.
    with blaming(f"cannot save this {name}, which pickle may still hold"):
        _checked_fit(found, FORMAT_VERSION)
        _try(name, model)
    return found


def build(saved: Any, version: int) -> Any:
    name, fit = saved["class"], _checked_fit(saved, version)
    kind = pkgutil.resolve_name(f"condist:{name}")
    model, state = kind.__new__(kind), store(fit)
    if name == "Distribution":
        model.__setstate__(state)
    elif name == "Conformal":
        if saved["model"]["class"] not in _ESTIMATORS:
            raise ValueError("a Conformal must hold an estimator")
        inner = build(saved["model"], version)
        if fit and fit.probes.shape[1] != getattr(inner, "n_outputs_", 0):
            raise ValueError("the calibration does not match its model's fit")
        model.__setstate__(state | {"model": inner})
    else:
        # The constructor takes only parameters, so no method or fitted attribute can be shadowed.
        model.__setstate__(state | {"parameters": vars(kind(**saved["parameters"]))})
        _set_requests(model, saved["requests"])
    _try(name, model)
    return model


def _try(name: str, model: Any) -> None:
    if name == "Distribution":
        try_law(model)
    elif fit := vars(model).get("_fit"):
        (try_fit if name in _ESTIMATORS else try_synthesizer)(fit, model.n_jobs)


def _checked_fit(saved: Any, version: int) -> Any:
    if (name := saved["class"]) not in _CLASSES:
        raise ValueError(f"there is no class called {name!r:.40} among those that can be saved")
    fit = rebuild(saved["fit"], version)
    if tag_of(fit) not in _CLASSES[name] and (fit is not None or name == "Distribution"):
        raise ValueError(f"the fit is not that of a {name}")
    records = list(records_in(fit))
    check_fields(records)
    check_rules(records)
    return fit


def _name_among(names: dict[str, Any], model: Any, subject: str) -> str:
    kind = type(model)
    if kind.__module__ == "condist" and kind.__name__ in names:
        return kind.__name__
    if any(base.__module__ == "condist" and base.__name__ in names for base in kind.__mro__):
        advice = "A subclass needs its own code to load, so save it with pickle."
    elif hasattr(model, "steps"):
        advice = "Save a Pipeline with pickle, or transform X first and use its last step alone."
    elif hasattr(model, "best_estimator_"):
        advice = "Use the search's best_estimator_ in its place, or save it with pickle."
    else:
        advice = "The call is save(model, path), and other objects need pickle."
    raise TypeError(f"{subject} must be one of {', '.join(names)}, not {kind.__name__}. {advice}")


def _refuse_attributes(name: str, attributes: Any) -> None:
    """Private ones are scikit-learn's own bookkeeping."""
    if public := sorted(key for key in attributes if not key.startswith("_")):
        raise TypeError(
            f"cannot save the attributes {public}, which were added to this {name}. Delete them, "
            "or save with pickle."
        )


def _requests(model: Any) -> dict[str, Any]:
    """What `set_fit_request` and its kin were told."""
    if not hasattr(model, "_metadata_request"):
        return {}
    routing = model.get_metadata_routing()
    return {method: dict(getattr(routing, method).requests) for method in _ROUTED}


def _set_requests(model: Any, requests: dict[str, Any]) -> None:
    from sklearn import config_context

    with config_context(enable_metadata_routing=True):
        for method in _ROUTED:
            if requests.get(method):
                getattr(model, f"set_{method}_request")(**requests[method])
