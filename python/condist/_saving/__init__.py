"""The saved form of a fit: builtins and NumPy arrays, with a version and a checksum.

A record is stored under its tag in `RECORDS`, with its fields by name. Its class can move or be
renamed freely. Changing a field, or what it means, needs a step in `migrations` and a new fixture.
"""

import pkgutil
import zlib
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from .migrations import STEPS, Record, each_record

FORMAT_VERSION = len(STEPS) + 1

#: Each tag's class, which is imported only when a file needs it.
RECORDS = {
    "schema": "condist._input.columns:Schema",
    "layout": "condist._input.table:Layout",
    "axis": "condist._input.response:Axis",
    "units": "condist._input.units:Units",
    "law": "condist._distribution.batch:Request",
    "moved law": "condist._distribution.moved.batch:MovedRequest",
    "given fit": "condist._distribution.given:GivenFit",
    "plan": "condist._holdout.plan:Plan",
    "knots": "condist._additive.curves:Knots",
    "curve": "condist._additive.curves:Curve",
    "windows": "condist._window_estimators.fit:Windows",
    "window fit": "condist._window_estimators.fit:WindowFit",
    "regressor fit": "condist._regressor.fit:RegressorFit",
    "chain fit": "condist._regressor.chain.fit:ChainFit",
    "link": "condist._regressor.chain.link:Link",
    "digest": "condist._regressor.chain.parents:Digest",
    "distance gate": "condist._regressor.model.gates:DistanceGate",
    "site gate": "condist._regressor.model.gates:SiteGate",
    "stored rows": "condist._regressor.model.law:StoredRows",
    "fitted law": "condist._regressor.model.law:FittedLaw",
    "parameters": "condist._regressor.model.law:Parameters",
    "extrapolation": "condist._regressor.model.extrapolation:Extrapolation",
    "transform": "condist._regressor.model.transform:Transform",
    "feature map": "condist._regressor.model.features:FeatureMap",
    "trend centre": "condist._regressor.model.centres:TrendCentre",
    "local centre": "condist._regressor.model.centres:LocalCentre",
    "network centre": "condist._regressor.model.network:NetworkCentre",
    "blend": "condist._regressor.model.centres:Blend",
    "pooled": "condist._regressor.model.pooled:Pooled",
    "mass": "condist._regressor.model.pooled:Mass",
    "shape": "condist._regressor.model.shape:Shape",
    "fillers": "condist._regressor.model.blanks:Fillers",
    "synthesizer fit": "condist._synthesis.fit:SynthesizerFit",
    "step": "condist._synthesis.fit:Step",
    "smooth step": "condist._synthesis.fit:Smooth",
    "form": "condist._synthesis.frames:Form",
    "field": "condist._synthesis.frames:Field",
    "dtype": "condist._synthesis.dtypes:Dtype",
    "formula": "condist._synthesis.relations:Formula",
    "tree": "condist._synthesis.tree:Tree",
    "tree feature": "condist._synthesis.tree:Feature",
    "grid": "condist._synthesis.values:Grid",
    "quantiles": "condist._synthesis.values:Quantiles",
    "calibration": "condist._conformal:Calibration",
}
_TAGS = {path: tag for tag, path in RECORDS.items()}


def store(fit: object) -> dict[str, Any]:
    plain = _flatten(fit)
    return {"format_version": FORMAT_VERSION, "fit": plain, "checksum": _checksum(plain)}


def restore(state: Any) -> Any:
    if not isinstance(state, dict) or not {"format_version", "fit", "checksum"} <= state.keys():
        raise ValueError("the saved model is incomplete or is not a condist model")
    check_version(state["format_version"])
    if _checksum(state["fit"]) != state["checksum"]:
        raise ValueError("the saved model is damaged: its contents do not match their checksum")
    return rebuild(state["fit"], state["format_version"])


def check_version(version: Any) -> None:
    if type(version) is not int or not 1 <= version <= FORMAT_VERSION:
        raise ValueError(
            f"the saved model has format version {version!r:.40}, but this condist reads up to "
            f"version {FORMAT_VERSION}; if the model is newer, upgrade condist"
        )


def rebuild(plain: Any, version: int) -> Any:
    try:
        for step in STEPS[version - 1 :]:
            plain = step(plain)
        return each_record(plain, _rebuild)
    except (KeyError, TypeError) as error:
        raise ValueError(f"the saved model has parts that this condist lacks: {error}") from None


def restore_estimator(kind: type, state: Any) -> tuple[Any, dict[str, Any]]:
    """Its fit, or None, and its parameters with any other attributes."""
    fit = restore(state)
    if not isinstance(state.get("parameters"), dict):
        raise ValueError("the saved model is incomplete: it has no parameters")
    # The defaults let a later release add parameters. A subclass's constructor must not run.
    base = next((base for base in kind.__mro__ if base.__module__ == "condist"), None)
    return fit, (vars(base()) if base else {}) | state["parameters"]


def tag_of(value: Any) -> str | None:
    """None for anything but a record."""
    return _TAGS.get(f"{type(value).__module__}:{type(value).__name__}")


def _flatten(value: Any) -> Any:
    if is_dataclass(value) and type(value).__module__.startswith("condist."):
        parts = {field.name: _flatten(getattr(value, field.name)) for field in fields(value)}
        return {"record": _TAGS[f"{type(value).__module__}:{type(value).__name__}"], **parts}
    if isinstance(value, tuple):
        return tuple(map(_flatten, value))
    return value.item() if isinstance(value, np.generic) else value


def _rebuild(record: Record) -> Any:
    return pkgutil.resolve_name(RECORDS[record.pop("record")])(**record)


def _checksum(value: Any, running: int = 0) -> int:
    if isinstance(value, dict):
        value = tuple(value.items())
    if isinstance(value, tuple):
        running = zlib.crc32(b"(%d" % len(value), running)
        for part in value:
            running = _checksum(part, running)
        return running
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        portable = np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
        running = _checksum((portable.dtype.str, portable.shape), running)
        return zlib.crc32(portable.reshape(-1).view(np.uint8).data, running)
    # Any other value is a column's name, whose repr may differ between processes or releases.
    is_plain = isinstance(value, str | int | float | None)
    return zlib.crc32(ascii(value).encode(), running) if is_plain else running
