"""Fits a `Synthesizer`. Its constants were chosen with bench/draws.py."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._base.checks import Floats, Indices
from .._base.native import core
from .._holdout import Plan
from .._input.columns import Schema
from .._input.frames import NUMBERS
from .._input.response import Axis, spread
from .._input.table import Layout, Table
from .._regressor.chain.fit import brief
from .._regressor.chain.link import Link, train_link
from .._regressor.training.context import Context
from .fit import ORDINARY, Smooth, Step, SynthesizerFit, draw_scores, scales_of
from .frames import Form
from .relations import Formula, find_formulas, find_orders
from .tree import fit_tree
from .values import Grid, Quantiles, find_grid, normal_scores

# Numbers with no more values than these are drawn by a tree.
_FEW_VALUES = 16
# A value with this share of the rows, and far more than its neighbours, is a case of its own.
_SPECIAL_SHARE, _SPECIAL_EXCESS = 0.03, 5
# A column that an earlier one determines in this share of the rows is looked up by a tree.
_DETERMINED = 0.7
# A column is drawn as its gap from one that bounds it, if that leaves this share of its spread.
_NARROWER = 0.3
_TRIAL_ROWS = 8000


class _Rows:
    """Real or trial rows. `known` has a constant, then the columns so far, as links see them."""

    def __init__(self, values: Floats) -> None:
        self.values, self.known = values, np.zeros((len(values), 1 + values.shape[1]))


@dataclass(frozen=True)
class _Facts:
    """About the whole table. `levels` is 0 for numbers, and `copy_of` is a row's first copy."""

    levels: Indices
    formulas: dict[int, Formula]
    orders: Indices
    copy_of: Indices


def train_table(
    form: Form, rows: Floats, context: Context, tick: Callable[[], object]
) -> SynthesizerFit:
    """Trial rows are drawn as the steps are fitted, to see what each link will really be asked."""
    rows = rows[context.rng.permutation(len(rows))]
    grids = list(map(find_grid, rows.T))
    rows = np.column_stack([grid.nearest(c) for grid, c in zip(grids, rows.T, strict=True)])
    facts, scales = _find_facts(form, rows, grids), scales_of(form, rows)
    count = min(max(4 * len(rows), 1000), _TRIAL_ROWS)
    real, trial = _Rows(rows), _Rows(np.full((count, len(grids)), np.nan))
    steps: list[Step] = []
    for place, j in enumerate(_drawing_order(rows, facts.levels, facts.formulas), 1):
        step, before = Step(j, grids[j], facts.formulas.get(j)), [step.column for step in steps]
        levels, y = facts.levels, rows[:, j]
        if not step.formula and (levels[j] or _is_looked_up(rows[:, before], y)):
            step = replace(step, tree=fit_tree(rows, before, levels, y, ordered=not levels[j]))
        if step.formula or step.tree:
            drawn = step.cases(trial.values, context.rng.random(count))
        else:
            step, drawn = _smooth_step(step, before, real, trial, facts, brief(context))
        trial.values[:, j] = drawn
        for part in (real, trial):
            part.known[:, place] = scales[j](part.values[:, j])
        steps.append(step)
        tick()
    return SynthesizerFit(form, rows, tuple(steps), facts.orders)


def _find_facts(form: Form, rows: Floats, grids: list[Grid]) -> _Facts:
    levels = np.array([0 if f.labels is None else max(len(f.labels), 1) for f in form.fields])
    numbers = np.flatnonzero(levels == 0).tolist()
    group, first = core.group_rows(np.nan_to_num(rows, nan=np.finfo(float).max))
    orders = find_orders(rows, numbers, [field.kind for field in form.fields])
    return _Facts(levels, find_formulas(rows, numbers, grids), orders, first[group])


def _smooth_step(
    step: Step, before: list[int], real: _Rows, trial: _Rows, facts: _Facts, context: Context
) -> tuple[Step, Floats]:
    """The step, and its trial draws. A tree says which rows are blank or have a special value."""
    rows, rng, seen = real.values, context.rng, slice(1 + len(before))
    y, base = rows[:, step.column], _base(rows, step.column, before, facts.orders)
    y = y if base is None else _gaps(y, rows[:, base])
    ordinary = ~(np.isnan(y) | np.isin(y, _special_values(y)))
    if not ordinary.all():
        cases = np.where(ordinary, ORDINARY, y)
        step = replace(step, tree=fit_tree(rows, before, facts.levels, cases, ordered=False))
    known, y = real.known[ordinary, seen], y[ordinary]
    link = _train_link(
        known, facts.levels[before], normal_scores(y, rng), facts.copy_of[ordinary], context
    )
    cases = step.cases(trial.values, rng.random(len(trial.values)))
    asked = trial.known[cases == ORDINARY, seen]
    scores = draw_scores(link.in_use(known), asked, rng.random(len(asked)), context.threads)
    step = replace(step, smooth=Smooth(link, ordinary, base, Quantiles.of(y, scores)))
    return step, step.values(trial.values, cases, scores)


def _drawing_order(rows: Floats, levels: Indices, formulas: dict[int, Formula]) -> list[int]:
    """Labels and few-valued numbers first, since a link can use them better than a tree uses it."""
    distinct = np.array([len(np.unique(column)) for column in rows.T])
    by_tree = (levels > 0) | (distinct <= _FEW_VALUES)
    free = [j for j in np.lexsort([-distinct * by_tree, ~by_tree]).tolist() if j not in formulas]
    order: list[int] = []
    for j in free:
        order.append(j)
        order += [k for k, f in formulas.items() if k not in order and set(f.terms) <= set(order)]
    return order


def _is_looked_up(earlier: Floats, y: Floats) -> bool:
    """Whether it has few values, or rows that share an earlier column's value share its value."""
    if len(np.unique(y)) <= _FEW_VALUES:
        return True
    commonest = np.unique(y, return_counts=True)[1].max() / len(y)
    for column in earlier.T:
        order = np.argsort(column, kind="stable")
        pairs = np.diff(column[order]) == 0
        agree = (np.diff(y[order]) == 0)[pairs]
        if pairs.mean() > 0.5 and agree.mean() > commonest + _DETERMINED * (1 - commonest):
            return True
    return False


def _special_values(y: Floats) -> Floats:
    """Such as the zero of an amount, or a code for "unknown"."""
    values, counts = np.unique(y[~np.isnan(y)], return_counts=True)
    if len(values) == 1:
        return values[:0]
    common = np.flatnonzero(counts >= max(_SPECIAL_SHARE * len(y), 5)).tolist()
    around = {k: np.delete(counts[max(k - 3, 0) : k + 4], min(k, 3)) for k in common}
    return values[[k for k in common if counts[k] > _SPECIAL_EXCESS * np.median(around[k])]]


def _gaps(y: Floats, base: Floats) -> Floats:
    """Without the rounding that would tell equal gaps apart."""
    gaps, size = y - base, np.nanmax(np.abs(y))
    return np.round(gaps, 13 - int(np.ceil(np.log10(size)))) if 1e-100 < size < 1e13 else gaps


def _base(rows: Floats, j: int, before: list[int], orders: Indices) -> int | None:
    """The earlier column that bounds this one closely, as a start date does an end date."""
    present = rows[~np.isnan(rows[:, j])]
    y, weight = present[:, j], np.ones(len(present))
    bounds = {int(k) for pair in orders if j in pair for k in pair}.intersection(before)
    spreads = {
        k: spread(y - present[:, k], weight)
        for k in sorted(bounds)
        if not np.isnan(present[:, k]).any()
    }
    best = min(spreads, key=spreads.__getitem__, default=None)
    return best if best is not None and spreads[best] < _NARROWER * spread(y, weight) else None


def _train_link(
    known: Floats, levels: Indices, y: Floats, copy_of: Indices, context: Context
) -> Link:
    """Copies of a row are held out together, or the link would learn to repeat rows."""
    n, width = known.shape
    labels = (None, *(tuple(map(float, range(k + 1))) if k else None for k in levels.tolist()))
    schema = Schema(None, (None,) * width, labels, ((NUMBERS,),) * width)
    unlimited, each = np.full(width, np.inf), np.arange(n, dtype=np.int32)
    layout = Layout(schema, None, (), -unlimited, unlimited, each, None, known[:0], tied=False)
    groups = np.unique(copy_of, return_inverse=True)[1]
    table = Table(layout, (Axis(),), known, y[:, None], np.ones(n), groups)
    plan = Plan.of_groups(table, groups)
    return train_link(table, 1, replace(plan, buffer=0), context)
