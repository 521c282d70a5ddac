"""A fitted chain, and its training."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..._base.checks import Floats, Indices
from ..._holdout import Plan
from ..._input.response import Axis
from ..._input.table import Layout, Table
from ..training.context import Context
from .laws import ChainLaws
from .link import Link, LinkInUse, train_link, with_numbers
from .marginals import Integrator

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_COORDINATES = 256
# Longer chains train their later links more briefly, and with local lines only.
_SHORT_CHAIN = 4


@dataclass(frozen=True)
class ChainFit:
    """`columns` has the table's distinct rows: X, then the responses."""

    layout: Layout
    columns: Floats
    links: tuple[Link, ...]

    @cached_property
    def links_in_use(self) -> list[LinkInUse]:
        return [link.in_use(self.columns) for link in self.links]

    @cached_property
    def _integrator(self) -> Integrator:
        return Integrator(self.links_in_use, self.columns)

    @property
    def plan(self) -> Plan:
        return self.links[0].fit.plan

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(link.fit.axes[0] for link in self.links)

    @property
    def tail_rows(self) -> float:
        return max(link.fit.tail_rows for link in self.links)

    def training_x(self) -> Floats:
        return self.columns[:, : -len(self.links)]

    def prepare(self, threads: int) -> None:
        for link in self.links_in_use:
            link.fit.prepare(threads)

    def laws(
        self, x: Floats, cache_bytes: int, threads: int, own: Indices | None = None
    ) -> ChainLaws:
        return ChainLaws(self._integrator, 0, x, own, cache_bytes)

    def weights(self, x: Floats, threads: int) -> "csr_array":
        """Those of the first link, the only one whose weights depend on X alone."""
        return self.links_in_use[0].fit.weights(x, threads)

    def with_slopes(self) -> None:
        return None


def brief(context: Context) -> Context:
    """For one link of many."""
    recipe = replace(context.recipe, quadratic=False, kriging=False, linear=True)
    return replace(context, recipe=recipe, effort=0.5)


def train_chain(table: Table, plan: Plan, context: Context) -> ChainFit:
    """Every link has the same rows in the same order, so that one plan serves them all."""
    fixed, q = table.x.shape[1], len(table.axes)
    if q > MOST_COORDINATES:
        raise ValueError(f"y has {q} columns, more than the limit of {MOST_COORDINATES}")
    columns, links = np.column_stack([table.x, table.y]), []
    for j, axis in enumerate(table.axes):
        layout = with_numbers(table.layout, [earlier.period for earlier in table.axes[:j]])
        x, y = columns[:, : fixed + j], table.y[:, [j]]
        scalar = replace(table, layout=layout, axes=(axis,), x=x, y=y)
        effort = brief(context) if j and q > _SHORT_CHAIN else context
        links.append(train_link(scalar, fixed, plan, effort))
    return ChainFit(table.layout, columns, tuple(links))
