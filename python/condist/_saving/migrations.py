"""Each step takes a saved fit from one format version to the next.

Steps work on plain data alone, so that they outlive the classes. None refits anything: the
guarantee of a `Conformal` rests on its fit.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

Record: TypeAlias = dict[str, Any]

_TAGS_OF_1 = {
    "Schema": "schema",
    "Layout": "layout",
    "Axis": "axis",
    "Knots": "knots",
    "Curve": "curve",
    "Windows": "windows",
    "WindowFit": "window fit",
    "AdaptiveFit": "regressor fit",
    "Warp": "transform",
    "FeatureMap": "feature map",
    "Member": "local centre",
    "Shape": "shape",
    "Calibration": "calibration",
}


def each_record(value: Any, change: Callable[[Record], Any]) -> Any:
    """Replace every record by its change, the innermost first."""
    if isinstance(value, dict):
        return change({name: each_record(part, change) for name, part in value.items()})
    return tuple(each_record(part, change) for part in value) if isinstance(value, tuple) else value


def _from_1(saved: Any) -> Any:
    saved = each_record(saved, _record_from_1)
    if not isinstance(saved, tuple):
        return saved
    fields = zip(("fit", "x", "coordinate", "n_jobs"), saved, strict=True)
    return {"record": "law", "own": None, **dict(fields)}


def _record_from_1(old: Record) -> Record:
    new: Record = old | {"record": _TAGS_OF_1[old["record"]]}
    if new["record"] == "layout":
        new["weightless"] = np.empty((0, len(old["low"])))
    elif new["record"] == "shape":
        new["shift"], new["stretch"], new["scaling"] = new.pop("transports").T.copy()
        new["twin_rows"], new["pooled"] = np.inf, None
    elif new["record"] == "feature map":
        # No skew, no logits, and no variance from the trend.
        new["widths"] = (*old["widths"], 1, 0, 1)
        new["offsets"] = np.append(old["offsets"], [0.0, -np.inf])
    elif new["record"] == "window fit":
        new["plan"] = _plan_from_1(old["weight"])
    return _regressor_from_1(old) if new["record"] == "regressor fit" else new


def _plan_from_1(weight: Any) -> Record:
    return {
        "record": "plan",
        "kind": "rows",
        "reason": "The model was saved in format 1, whose fits always held out single rows.",
        "block": np.arange(len(weight), dtype=np.int32),
        "leaving": 1 / np.maximum(weight, 1),
        "buffer": 0,
        "among_rows": True,
        "correlation": 0.0,
    }


def _regressor_from_1(old: Record) -> Record:
    local = old["members"]
    is_category = [levels is not None for levels in old["layout"]["schema"]["levels"]]
    blend = {
        "record": "blend",
        "centres": ({"record": "trend centre"}, *local),
        "shares": tuple(old["shares"].tolist()),
        "distance_scales": (0.0, *(1 / (len(local) * old["reaches"])).tolist()),
    }
    fillers = {
        "record": "fillers",
        "typical_rows": old["stand_ins"],
        "columns": old["pooled"],
        "least_known": np.where(is_category, 0.0, -np.inf),
    }
    parameters = {
        "record": "parameters",
        "transforms": old["warps"],
        "features": old["features"],
        "blend": blend,
        "shape": old["shape"],
        "fillers": fillers,
        "extrapolation": None,
    }
    rows = {name: old[name] for name in ("x", "y", "weight", "order")}
    return {
        "record": "regressor fit",
        "layout": old["layout"],
        "plan": _plan_from_1(old["weight"][np.argsort(old["order"])]),
        "rows": {"record": "stored rows", **rows},
        "near": {
            "record": "fitted law",
            "parameters": parameters,
            "centres": old["centres"],
            "log_scales": np.zeros(len(old["centres"])),
        },
        "far": None,
        "gate": None,
        "units": None,
    }


#: The step from version 1 comes first.
STEPS: tuple[Callable[[Any], Any], ...] = (_from_1,)
