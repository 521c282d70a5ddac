"""Each step takes a record of one format version, whose parts are already migrated, to the next.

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


def _from_1(old: Record) -> Record:
    new: Record = old | {"record": _TAGS_OF_1[old["record"]]}
    if new["record"] == "shape":
        new["shift"], new["stretch"], new["scaling"] = new.pop("transports").T.copy()
    return _regressor_from_1(old) if new["record"] == "regressor fit" else new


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
    }
    rows = {name: old[name] for name in ("x", "y", "weight", "order", "centres")}
    return {
        "record": "regressor fit",
        "layout": old["layout"],
        "rows": {"record": "stored rows", **rows},
        "parameters": parameters,
    }


#: The step from version 1 comes first.
STEPS: tuple[Callable[[Record], Record], ...] = (_from_1,)
