"""What must hold within a record, where neither the core nor a trial query would find it out."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._base import checks as check
from .._input.frames import DATES, DURATIONS, NUMBERS, TEXT, TIMES
from .._saving import tag_of

# Far above what any fit has. With it, and with selections that repeat nothing, a short list in a
# file cannot multiply the memory that its rows take without bound.
_MOST_COPIES = 256


def check_rules(records: list[Any]) -> None:
    """`records` have fields of the right types, and the innermost come first."""
    for record in records:
        tag = tag_of(record)
        if tag in _RULES and not _RULES[tag](record):
            raise ValueError(f"a {tag!r} has shapes, indices or values that do not fit together")


def _within(values: Any, low: Any, end: float) -> bool:
    """Whether all lie in [low, end)."""
    return bool(np.all((low <= values) & (values < end)))


def _is_permutation(values: Any) -> bool:
    return np.array_equal(np.sort(values), np.arange(len(values)))


def _is_selection(values: Any) -> bool:
    return np.unique(values).shape == values.shape


def _ascends(values: Any) -> bool:
    return values.ndim == 1 and bool((values[:-1] <= values[1:]).all())


def _schema(schema: Any) -> bool:
    parts = schema.periods, schema.levels, schema.kinds if schema.names is None else schema.names
    return (
        all(len(part) == len(schema.kinds) for part in parts)
        and all(period is None or 0 < period < np.inf for period in schema.periods)
        and set().union(*schema.kinds) <= {NUMBERS, TEXT, DATES, DURATIONS, TIMES}
    )


def _layout(layout: Any) -> bool:
    width, given, weight = len(layout.schema.kinds), layout.distinct_row, layout.given_weight
    return (
        layout.low.shape == layout.high.shape == (width,)
        and given.ndim == 1
        and _within(given, -1, len(given))
        and (weight is None or (weight.shape == given.shape and _within(weight, 0, np.inf)))
    )


def _plan(plan: Any) -> bool:
    return (
        plan.block.shape == plan.leaving.shape == (len(plan.block),)
        and _within(plan.block, 0, np.inf)
        and _within(plan.leaving, 0, np.nextafter(1, 2))
        and 0 <= plan.correlation <= 1
        and plan.buffer >= 0
    )


def _stored_rows(rows: Any) -> bool:
    return (
        _is_permutation(rows.order)
        and rows.weight.shape == rows.y.shape[:-1] == rows.order.shape
        and _within(rows.weight, 0, np.inf)
        and _within(np.abs(rows.y), 0, np.inf)
    )


def _window_fit(fit: Any) -> bool:
    return (
        fit.y.shape == (len(fit.x), len(fit.axes))
        and all(_within(np.abs(part), 0, 2 * check.MAX_MAGNITUDE) for part in (fit.x, fit.y))
        and _within(fit.weight, 0, np.inf)
        and (fit.plan.has_blocks or fit.plan.buffer == fit.plan.correlation == 0)
    )


def _feature_map(features: Any) -> bool:
    width = sum(map(abs, features.widths))
    return features.offsets.shape == (width,) and width <= _MOST_COPIES * (features.columns + 4)


def _law(law: Any) -> bool:
    queries, q = law.x.shape[:-1], len(law.fit.axes)
    return (
        law.x.shape[-1:] == law.fit.layout.low.shape
        and len(queries) <= 1
        and (law.own is None or law.own.shape == (queries or (1,)))
        and (law.own is None or _within(law.own, -1, law.fit.layout.distinct_row.max() + 1))
        and (q > 1 if law.coordinate is None else 0 <= law.coordinate < q)
    )


def _calibration(calibration: Any) -> bool:
    interval, region = calibration.interval_scores, calibration.region_scores
    return (
        _ascends(interval)
        and _ascends(region)
        and len(interval) == len(region)
        and calibration.probes.ndim == 2
        and len(check.probabilities(calibration.probes, "probes")) > 0
    )


def _tree(tree: Any) -> bool:
    """Children come after their parent, so every descent ends."""
    nodes = len(tree.children)
    inner, sizes = tree.children[:, 0] >= 0, np.diff(tree.starts)
    width = 1 + sum(1 if f.codes is None else f.codes.shape[1] for f in tree.features)
    return (
        tree.children.shape == (nodes, 2)
        and _is_selection(np.array([feature.column for feature in tree.features]))
        and tree.split.shape == tree.threshold.shape == sizes.shape == (nodes,)
        and _within(tree.children[inner].T, np.flatnonzero(inner) + 1, nodes)
        and _within(tree.split[inner], 0, width)
        and tree.values.ndim == 1
        and _within(tree.starts, 0, len(tree.values) + 1)
        and bool((sizes[~inner] > 0).all())
    )


def _synthesizer_fit(fit: Any) -> bool:
    from .._regressor.chain.fit import MOST_COORDINATES

    width = len(fit.form.fields)
    if not (
        fit.rows.shape[1:] == (width,)
        and _is_permutation([step.column for step in fit.steps])
        and len(fit.steps) == width <= MOST_COORDINATES
        and fit.orders.shape[1:] == (2,)
        and _within(fit.orders, 0, width)
    ):
        return False
    for step in fit.steps:
        labels = fit.form.fields[step.column].labels
        codes = step.tree.values if step.tree else np.empty(0)
        if labels is not None and not _within(codes[~np.isnan(codes)], 0, len(labels)):
            return False
    return True


_RULES: dict[str | None, Callable[[Any], bool]] = {
    "schema": _schema,
    "layout": _layout,
    "plan": _plan,
    "stored rows": _stored_rows,
    "window fit": _window_fit,
    "regressor fit": lambda fit: len(fit.fitted_laws) == (2 if fit.gate else 1),
    "feature map": _feature_map,
    "blend": lambda blend: len(blend.centres) <= _MOST_COPIES,
    "local centre": lambda centre: _is_selection(centre.coordinates),
    "shape": lambda shape: _is_selection(shape.coordinates),
    "link": lambda link: _is_selection(link.inputs),
    "digest": lambda digest: _is_selection(digest.columns),
    "law": _law,
    "given fit": lambda given: 0 < given.known < len(given.fit.axes),
    "calibration": _calibration,
    "tree": _tree,
    "tree feature": lambda feature: feature.codes is None or feature.codes[0].size <= _MOST_COPIES,
    "formula": lambda formula: _is_selection(formula.terms),
    "grid": lambda grid: 0 <= grid.decimals <= 300,
    "form": lambda form: form.is_known(),
    "synthesizer fit": _synthesizer_fit,
}
