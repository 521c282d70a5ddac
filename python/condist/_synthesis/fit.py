"""A fitted `Synthesizer`: a step per column, in the order in which they are drawn."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._base.checks import Flags, Floats, Indices
from .._base.native import core
from .._regressor.chain.link import Link, LinkInUse
from .._regressor.progress import silent
from .frames import Form
from .relations import Formula, breaks_orders
from .tree import Tree
from .values import Grid, Quantiles

#: What a step's tree draws for a row whose value its link is to draw.
ORDINARY = np.inf
_BLOCK_ROWS = 2**14
# Rows that break a range or an order are drawn again, up to so many times.
_ATTEMPTS = 12


@dataclass(frozen=True)
class Smooth:
    """A link for the normal score of a column, or of its gap from the column `base`.

    Attributes:
        rows: The real rows that trained it.
    """

    link: Link
    rows: Flags
    base: int | None
    quantiles: Quantiles


@dataclass(frozen=True)
class Step:
    """A column follows a formula, or else a tree, which may leave a row to the smooth law."""

    column: int
    grid: Grid
    formula: Formula | None = None
    tree: Tree | None = None
    smooth: Smooth | None = None

    def cases(self, rows: Floats, uniforms: Floats) -> Floats:
        """Each row's value, or `ORDINARY`."""
        if self.formula:
            return self.grid.nearest(self.formula(rows))
        return self.tree.draw(rows, uniforms) if self.tree else np.full(len(rows), ORDINARY)

    def values(self, rows: Floats, cases: Floats, scores: Floats) -> Floats:
        """`scores` are the link's draws for the ordinary cases."""
        if not self.smooth:
            return cases
        values = cases.copy()
        values[cases == ORDINARY] = self.smooth.quantiles(scores)
        if self.smooth.base is not None:
            values += rows[:, self.smooth.base]
        return self.grid.nearest(values)


@dataclass(frozen=True)
class Scale:
    """How links see a column: a label as its code, and a number as its normal score."""

    values: Floats | None
    scores: Floats | None
    blank: float

    def __call__(self, column: Floats) -> Floats:
        if self.values is None or self.scores is None:
            return np.nan_to_num(column, nan=self.blank)
        return np.where(np.isnan(column), np.nan, np.interp(column, self.values, self.scores))


def scales_of(form: Form, rows: Floats) -> list[Scale]:
    from scipy.special import ndtri

    found = []
    for field, column in zip(form.fields, rows.T, strict=True):
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if field.labels is not None or not len(values):
            found.append(Scale(None, None, len(field.labels or ())))
        else:
            found.append(
                Scale(values, ndtri((counts.cumsum() - counts / 2) / counts.sum()), np.nan)
            )
    return found


def draw_scores(link: LinkInUse, known: Floats, uniforms: Floats, threads: int) -> Floats:
    if not len(known):
        return np.empty(0)
    laws = link.laws(link.source(known, None, threads), 0, threads)
    each = np.arange(len(known))
    return laws.read(each, 0, core.Quantity.draw, uniforms[:, None].copy(), threads)[:, 0]


@dataclass(frozen=True)
class SynthesizerFit:
    """`rows` are the real ones, shuffled, and `orders` is from `find_orders`."""

    form: Form
    rows: Floats
    steps: tuple[Step, ...]
    orders: Indices

    @cached_property
    def _scales(self) -> list[Scale]:
        return scales_of(self.form, self.rows)

    @cached_property
    def _links(self) -> dict[int, LinkInUse]:
        seen = [self._scales[step.column](self.rows[:, step.column]) for step in self.steps]
        known = np.column_stack([np.zeros(len(self.rows)), *seen])
        return {
            step.column: step.smooth.link.in_use(known[step.smooth.rows])
            for step in self.steps
            if step.smooth
        }

    def ticks(self, n: int) -> int:
        return -(-n // _BLOCK_ROWS) * len(self.steps)

    def draw(
        self, n: int, rng: np.random.Generator, threads: int, tick: Callable[[], object]
    ) -> Floats:
        found = np.empty((n, len(self.steps)))
        low, high = np.fmin.reduce(self.rows), np.fmax.reduce(self.rows)
        for start in range(0, n, _BLOCK_ROWS):
            wanted = np.arange(start, min(start + _BLOCK_ROWS, n))
            for attempt in range(_ATTEMPTS):
                rows = found[wanted] = self._rows(
                    len(wanted), rng, threads, silent if attempt else tick
                )
                outside = ((rows < low) | (rows > high)).any(axis=1)
                if not len(wanted := wanted[outside | breaks_orders(rows, self.orders)]):
                    break
            else:
                found[wanted] = self._mended(found[wanted].clip(low, high))
        return found

    def rehearse(self, n: int, threads: int) -> Floats:
        """Draws from every link, however few rows reach it, and then `n` rows in one attempt."""
        for place, step in enumerate(self.steps, 1):
            if step.smooth:
                known, middle = np.zeros((1, place)), np.full(1, 0.5)
                step.smooth.quantiles(draw_scores(self._links[step.column], known, middle, threads))
        return self._rows(n, np.random.default_rng(0), threads, silent)

    def _mended(self, rows: Floats) -> Floats:
        for a, b in np.tile(self.orders, (3, 1)):
            rows[:, a] = np.where(rows[:, a] > rows[:, b], rows[:, b], rows[:, a])
        return rows

    def _rows(
        self, n: int, rng: np.random.Generator, threads: int, tick: Callable[[], object]
    ) -> Floats:
        rows, known = np.full((n, len(self.steps)), np.nan), np.zeros((n, 1 + len(self.steps)))
        uniforms = rng.random((n, len(self.steps), 2)).transpose(1, 2, 0)
        for place, (step, (first, second)) in enumerate(zip(self.steps, uniforms, strict=True), 1):
            cases, scores = step.cases(rows, first), np.empty(0)
            if link := self._links.get(step.column):
                ordinary = cases == ORDINARY
                scores = draw_scores(link, known[ordinary, :place], second[ordinary], threads)
            rows[:, step.column] = step.values(rows, cases, scores)
            known[:, place] = self._scales[step.column](rows[:, step.column])
            tick()
        return rows
