"""One scalar law of a chain. It is saved without its columns, which the chain holds once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from ..._base import checks as check
from ..._base.checks import Floats, Indices
from ..._base.native import core
from ..._distribution.laws import Laws, LawsInUnits
from ..._holdout import Plan
from ..._input.columns import Schema
from ..._input.frames import NUMBERS
from ..._input.table import Layout, Table
from ..fit import RegressorFit
from ..training import train
from ..training.context import Context
from .held_out import HeldOutLink
from .parents import Digest, choose_parents, fit_digest
from .sharpening import sharpened

#: How many earlier coordinates a link sees one by one. It sees the rest through a `Digest`.
MOST_PARENTS = 12


@dataclass(frozen=True)
class Link:
    """`fit` has no stored columns. They are `inputs` of those known before it, then the digest."""

    fit: RegressorFit
    inputs: Indices
    digest: Digest | None

    def in_use(self, known: Floats) -> "LinkInUse":
        """`known` has the rows that trained it."""
        x = known[:, self.inputs]
        if self.digest:
            x = np.column_stack([x, self.digest.held_out])
        rows = replace(self.fit.rows, x=np.ascontiguousarray(x[self.fit.rows.order]))
        return LinkInUse(self, replace(self.fit, rows=rows))


@dataclass(frozen=True)
class LinkInUse:
    """A link, and its whole fit."""

    link: Link
    fit: RegressorFit

    @cached_property
    def _held_out(self) -> HeldOutLink:
        return HeldOutLink(self.fit)

    def source(self, known: Floats, own: Indices | None, threads: int) -> core.LawSource:
        """A law per row of `known`. `own` is as in `Fit.laws`."""
        x = known[:, self.link.inputs]
        if self.link.digest:
            x = np.column_stack([x, self.link.digest(known)])
        # Levels 0 and 1 draw infinite values.
        x = np.ascontiguousarray(x.clip(-check.MAX_MAGNITUDE, check.MAX_MAGNITUDE))
        if own is None or (own < 0).all():
            return self._ordinary(x, threads)
        parts = self._held_out.sources(x, own, threads)
        if len(others := np.flatnonzero(own < 0)):
            parts.append((self._ordinary(x[others], threads), others))
        sources, queries = zip(*parts, strict=True)
        terms = np.argsort(np.concatenate(queries))
        return core.mixed_laws(sources, np.arange(len(x) + 1), terms, np.ones(len(x)))

    def _ordinary(self, x: Floats, threads: int) -> core.LawSource:
        laws = self.fit.laws(x, 0, threads)
        return cast(core.Laws, laws.inner if isinstance(laws, LawsInUnits) else laws).source

    def laws(self, source: core.LawSource, cache_bytes: int, threads: int) -> Laws:
        laws = self.fit.prepare(threads)[0].laws(source, cache_bytes)
        return LawsInUnits(laws, self.fit.units) if self.fit.units else laws


def train_link(table: Table, fixed: int, plan: Plan, context: Context) -> Link:
    """The table has one response. Its first `fixed` columns are always seen."""
    layout, width = table.layout, table.x.shape[1]
    inputs, digest, x = np.arange(width), None, table.x
    if width - fixed > MOST_PARENTS:
        y = table.y[:, 0]
        numbers = np.flatnonzero(~layout.is_category & (layout.periods == 0))
        if len(numbers) and not table.axes[0].period:
            digest = fit_digest(x, numbers, y, table.weight, plan)
        predicted = digest.held_out if digest else np.zeros(len(y))
        kinds = layout.is_category[fixed:]
        parents = choose_parents(x[:, fixed:], kinds, y, predicted, MOST_PARENTS)
        inputs = np.append(inputs[:fixed], fixed + parents)
        x, layout = x[:, inputs], select_columns(layout, inputs)
        if digest:
            x, layout = np.column_stack([x, predicted]), with_numbers(layout, [0.0])
    fit = train(replace(table, layout=layout, x=np.ascontiguousarray(x)), plan, context)
    if width > fixed:
        fit = sharpened(_without_idle_search(fit), context.threads)
    return Link(replace(fit, rows=replace(fit.rows, x=np.empty((0, 0)))), inputs, digest)


def _without_idle_search(fit: RegressorFit) -> RegressorFit:
    """A scalar fit keeps one search to tell which queries are far. A chain's first link does so."""
    if fit.gate:
        return fit
    (law,) = fit.fitted_laws
    parameters = replace(law.parameters, blend=law.parameters.blend.contributing())
    law = replace(law, parameters=parameters)
    return replace(fit, near=fit.near and law, far=fit.far and law)


def select_columns(layout: Layout, columns: Indices) -> Layout:
    periods, levels, kinds = (
        tuple(part[j] for j in columns)
        for part in (layout.schema.periods, layout.schema.levels, layout.schema.kinds)
    )
    schema = Schema(None, periods, levels, kinds)
    return replace(layout, schema=schema, low=layout.low[columns], high=layout.high[columns])


def with_numbers(layout: Layout, periods: Sequence[float]) -> Layout:
    """A link's layout, with a further column of numbers per period."""
    old, count = layout.schema, len(periods)
    schema = Schema(
        None,
        (*old.periods, *(period or None for period in periods)),
        old.levels + (None,) * count,
        old.kinds + ((NUMBERS,),) * count,
    )
    unlimited = np.full(count, np.inf)
    return replace(
        layout,
        schema=schema,
        response_names=None,
        response_shape=(),
        low=np.append(layout.low, -unlimited),
        high=np.append(layout.high, unlimited),
        weightless=np.empty((0, len(schema.kinds))),
    )
