"""The plan that every stage of every estimator follows."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._additive.screening import ranked
from .._base.checks import Flags, Floats, Indices
from .._base.native import core
from .._input.table import Layout, Table

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: A series is cut into this many runs. With one on each side, a tenth of the rows leave together.
RUNS = 30


@dataclass(frozen=True)
class HoldOut:
    """What a fit held out together when it judged itself, and why.

    Attributes:
        kind: "rows", one at a time; "groups", as given; "runs" of consecutive rows; or
            "clusters" of rows that lie close together.
        reason: A sentence.
        n_blocks: How many blocks of that kind there are.
        correlation: Between the errors of rows that share a block and a window.
        blocks: Each training row's block, in the order given. It is -1 for a row of no weight.
    """

    __module__ = "condist"

    kind: str
    reason: str
    n_blocks: int
    correlation: float
    blocks: Indices = field(repr=False, compare=False)


class Fold(NamedTuple):
    """Rows to predict, and the rows that must be out of the fit meanwhile, which include them."""

    queries: Flags
    out: Flags


@dataclass(frozen=True)
class Plan:
    """How distinct rows are held out. `kind`, `reason` and `correlation` are as in `HoldOut`.

    Attributes:
        block: Rows that share this number are held out together.
        leaving: The share of each row's weight that leaves when its block is held out.
        buffer: So many blocks on each side go with a block.
        among_rows: Whether a query may also lie among a block's rows, as if it were one of them.
    """

    kind: str
    reason: str
    block: NDArray[np.int32]
    leaving: Floats
    buffer: int = 0
    among_rows: bool = True
    correlation: float = 0.0

    @staticmethod
    def of_rows(table: Table) -> "Plan":
        """Copies of a row go with it, or they would reward a window of no width.

        But where both x and y take few values, equal rows are coincidences, and only one goes.
        """
        weight, leaving = table.weight, np.ones(len(table.weight))
        if table.counted and weight.max() > 1:
            coincides = _shared(table.x) & _shared(table.y)
            # A row far heavier than nearly all others is a point mass, which will be hit again.
            copies = np.minimum(weight, 8 * np.quantile(weight, 0.95, method="lower"))
            leaving = np.where(coincides, 1.0, copies) / weight
        reason = "No groups were given, and the rows showed no sign of sharing their errors."
        return Plan("rows", reason, _each(len(weight)), leaving)

    @staticmethod
    def of_groups(table: Table, groups: Indices) -> "Plan":
        leaving, count = np.ones(len(groups)), groups.max() + 1
        if count == len(groups):
            return Plan("rows", "Each row was given a group of its own.", _each(count), leaving)
        reason = "Groups were given, so queries are taken to come from new groups."
        plan = Plan("groups", reason, groups.astype(np.int32), leaving, among_rows=False)
        if (sequence := _drifting_sequence(table, groups)) is None:
            return plan
        reason += " They come in a sequence that drifts, so a group's neighbours leave with it."
        block = np.argsort(sequence).astype(np.int32)[groups]
        return replace(plan, reason=reason, block=block, buffer=int(max(count // RUNS, 1)))

    @property
    def has_blocks(self) -> bool:
        return self.kind != "rows"

    def in_blocks(self, kind: str, reason: str, block: Indices) -> "Plan":
        return replace(self, kind=kind, reason=reason, block=block.astype(np.int32))

    def row_by_row(self) -> "Plan":
        """For queries that lie among the rows."""
        return Plan("rows", self.reason, _each(len(self.block)), self.leaving)

    def select(self, rows: NDArray[np.integer] | Flags | slice) -> "Plan":
        return replace(self, block=self.block[rows], leaving=self.leaving[rows])

    def folds(self, count: int) -> list[Fold]:
        """Up to `count` folds of consecutive blocks, with about as many rows in each."""
        sizes = np.bincount(self.block)
        middles = np.cumsum(sizes) - sizes / 2
        fold = (middles * (count / len(self.block))).astype(np.intp)[self.block]
        found = []
        for k in np.flatnonzero(np.bincount(fold)):
            own = self.block[fold == k]
            out = (self.block >= own.min() - self.buffer) & (self.block <= own.max() + self.buffer)
            found.append(Fold(fold == k, out))
        return found

    def with_correlation(self, windows: "csr_array", errors: Floats) -> "Plan":
        """Measures it from some queries' weights on the rows, and the rows' held-out errors.

        The errors have a column per response, and no wild values.
        """
        from scipy.sparse import csr_array

        shape = len(self.block), int(self.block.max()) + 1

        def over_pairs(values: Floats) -> float:
            by_block = csr_array((values, (np.arange(shape[0]), self.block)), shape=shape)
            return float((windows @ by_block).power(2).sum() - (windows.power(2) @ values**2).sum())

        centred = errors - errors.mean(axis=0)
        unit = centred / (centred.std(axis=0) + 1e-300)
        found = max(map(over_pairs, unit.T)) / max(over_pairs(np.ones(shape[0])), 1e-12)
        return replace(self, correlation=round(min(max(found, 0.0), 1.0), 6))

    def describe(self, layout: Layout) -> HoldOut:
        used = np.bincount(self.block) > 0
        numbers = (np.cumsum(used) - 1)[self.block]
        blocks = np.where(layout.distinct_row >= 0, numbers[layout.distinct_row], -1)
        return HoldOut(self.kind, self.reason, int(used.sum()), self.correlation, blocks)


def _drifting_sequence(table: Table, groups: Indices) -> Indices | None:
    """The groups in the order given, if each one's rows are together and resemble the next's."""
    given = groups[table.layout.distinct_row[table.layout.distinct_row >= 0]]
    sequence = given[np.append(True, np.diff(given) != 0)]
    if len(sequence) > groups.max() + 1:
        return None
    means = np.column_stack(
        [np.bincount(groups, y) / np.bincount(groups) for y in ranked(table.y).T]
    )
    levels = ranked(means[sequence])
    steps = np.diff(levels, axis=0)
    is_sorted = (steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)
    persistence = (levels[1:] * levels[:-1]).mean(axis=0)[~is_sorted].max(initial=0)
    return sequence if persistence > max(0.3, 3 / math.sqrt(len(sequence))) else None


def _each(rows: int) -> NDArray[np.int32]:
    return np.arange(rows, dtype=np.int32)


def _shared(rows: Floats) -> Flags:
    group = core.group_rows(rows)[0]
    return np.bincount(group)[group] > 1
