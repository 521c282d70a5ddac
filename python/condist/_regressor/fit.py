"""A fitted `DistributionRegressor`: what is saved, and which law answers each query."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._base import checks as check
from .._base.checks import Floats, Indices
from .._base.native import core
from .._distribution.laws import Laws, LawsInUnits
from .._holdout import Plan
from .._input.response import Axis
from .._input.table import Layout
from .._input.units import Units
from .model.gates import Gate
from .model.law import FittedLaw, Located, SearchableLaw, StoredRows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A new row among the others passes the end of a range by a small share of it at most.
_BEYOND = 0.02
# No held-out row tests either law past the end. Next year may repeat this year's detail or not.
_LEAST_SHARE_BEYOND = 0.5


class _Part(NamedTuple):
    """A law's share of some queries."""

    law: SearchableLaw
    located: Located
    queries: Indices
    share: Floats

    def terms(self) -> tuple[Indices, Floats]:
        """Each completion's query and share."""
        if self.located.starts is None:
            return self.queries, self.share
        counts = np.diff(self.located.starts)
        return np.repeat(self.queries, counts), np.repeat(self.share / counts, counts)


@dataclass(frozen=True)
class RegressorFit:
    """One law or two, on the same rows.

    Attributes:
        near: The law for a query among the rows, learned by holding out one row at a time.
        far: The law for a query from a new block, learned by holding out the plan's blocks.
        gate: How they are mixed, if there are both.
        units: Those of the stored responses and of the laws, if they are not the user's.
    """

    layout: Layout
    plan: Plan
    rows: StoredRows
    near: FittedLaw | None
    far: FittedLaw | None
    gate: Gate | None
    units: Units | None = None

    @property
    def fitted_laws(self) -> list[FittedLaw]:
        return [law for law in (self.near, self.far) if law]

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        axes = [transform.axis for transform in self.fitted_laws[0].parameters.transforms]
        return tuple(map(self.units.outer_axis, axes) if self.units else axes)

    @property
    def tail_rows(self) -> float:
        law = self.fitted_laws[0]
        return (
            float(self.rows.weight[: len(law.centres)].sum())
            if law.parameters.shape.pooled
            else 0.0
        )

    def training_x(self) -> Floats:
        return self.rows.x[np.argsort(self.rows.order)]

    def prepare(self, threads: int) -> list[SearchableLaw]:
        """The `fitted_laws`, with their search trees."""
        if "_searchable" not in self.__dict__:
            plan = self.plan.select(self.rows.order)
            pairs = (self.near, plan.row_by_row()), (self.far, plan)
            found = [SearchableLaw(law, self.rows, own, threads) for law, own in pairs if law]
            self.__dict__["_searchable"] = found
        return self.__dict__["_searchable"]

    def laws(self, x: Floats, cache_bytes: int, threads: int, own: Indices | None = None) -> Laws:
        first = self.prepare(threads)[0]
        if own is not None:
            source = _mixed(self._held_out_parts(x, own, threads), len(x))
        elif (located := first.locate(x, threads)).starts is None and not self.gate:
            source = first.source(located)
        else:
            source = _mixed(self._parts(x, located, threads), len(x))
        laws = first.laws(source, cache_bytes)
        return LawsInUnits(laws, self.units) if self.units else laws

    def _parts(self, x: Floats, located: Located, threads: int) -> list[_Part]:
        """`located` is under the first law."""
        laws, queries = self.prepare(threads), np.arange(len(x))
        if not self.gate:
            return [_Part(laws[0], located, queries, np.ones(len(x)))]
        distance = (
            located.distance if located.starts is None else located.distance[located.starts[:-1]]
        )
        share = self.gate.far_share(x, distance)
        # A query with an unknown cell is not among the rows.
        if located.starts is not None:
            share[np.diff(located.starts) > 1] = 1
        if (beyond := laws[0].parameters.extrapolation) and located.departure.offset is not None:
            is_beyond = np.abs(beyond.ranges_beyond(x)).max(axis=1) > _BEYOND
            share = np.maximum(share, _LEAST_SHARE_BEYOND * is_beyond)
        parts = [_Part(laws[0], located, queries, 1 - share)]
        if len(far := np.flatnonzero(share)):
            parts.append(_Part(laws[1], laws[1].locate(x[far], threads), far, share[far]))
        return parts

    def _held_out_parts(self, x: Floats, own: Indices, threads: int) -> list[_Part]:
        laws, (rows, others) = self.prepare(threads), map(np.flatnonzero, (own >= 0, own < 0))
        located = laws[-1].locate_held_out(np.argsort(self.rows.order)[own[rows]], threads)
        ordinary = self._parts(x[others], laws[0].locate(x[others], threads), threads)
        held_out = _Part(laws[-1], located, rows, np.ones(len(rows)))
        return [held_out, *(part._replace(queries=others[part.queries]) for part in ordinary)]

    def with_slopes(self) -> None:
        return None

    def weights(self, x: Floats, threads: int) -> "csr_array":
        from scipy.sparse import csr_array

        total = csr_array((len(x), len(self.rows.x)))
        for part in self._parts(x, self.prepare(threads)[0].locate(x, threads), threads):
            queries, share = part.terms()
            check.output_size("X", len(queries), 2 * part.law.parameters.shape.neighbours)
            donors, weights = part.law.weights(part.located, threads)
            starts = np.searchsorted(queries, np.arange(len(x) + 1)) * donors.shape[1]
            entries = (weights * share[:, None]).ravel(), donors.ravel(), starts
            total = total + csr_array(entries, shape=total.shape)
        return total


def _mixed(parts: list[_Part], count: int) -> core.LawSource:
    queries, share = map(np.concatenate, zip(*(part.terms() for part in parts), strict=True))
    terms = np.flatnonzero(share)
    terms = terms[np.argsort(queries[terms], kind="stable")]
    starts = np.searchsorted(queries[terms], np.arange(count + 1))
    sources = [part.law.source(part.located) for part in parts]
    return core.mixed_laws(sources, starts, terms, share[terms])
