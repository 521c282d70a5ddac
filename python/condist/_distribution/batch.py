"""The core's laws at a set of queries, shared by a distribution object and its selections."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from .._base.checks import Flags, Floats, Indices
from .._base.config import thread_count
from .._base.native import core
from .._input.response import Axis
from .._input.table import Layout
from .laws import Laws

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: How many bytes of local laws one distribution object keeps between calls.
CACHE_BYTES = 512 * 2**20


class Fit(Protocol):
    """What every fitted estimator provides."""

    @property
    def layout(self) -> Layout: ...

    @property
    def axes(self) -> tuple[Axis, ...]: ...

    @property
    def tail_rows(self) -> float:
        """How many rows the laws' fitted tails rest on, or 0 if they have none."""

    def laws(self, x: Floats, cache_bytes: int, threads: int, own: Indices | None = None) -> Laws:
        """The laws at encoded queries.

        `own` names the distinct training row that each query is, or -1. Its block is held out.
        """

    def weights(self, x: Floats, threads: int) -> "csr_array":
        """The weight of each distinct training row at each query."""

    def with_slopes(self) -> "Fit | None":
        """If the laws rest on local constants, the same fit with local lines."""


@dataclass(frozen=True)
class Request:
    """All that is needed to make a distribution object again. A single law's `x` is one row."""

    fit: Fit
    x: Floats
    own: Indices | None
    coordinate: int | None
    n_jobs: int | None


@dataclass
class Batch:
    fit: Fit
    x: Floats
    n_jobs: int | None
    cache_bytes: int = CACHE_BYTES
    own: Indices | None = None

    def __post_init__(self) -> None:
        distinct, own = self.x, self.own
        #: For each query, its place among the core's laws.
        self.law_of_query: Indices = np.arange(len(self.x))
        if self.fit.layout.tied and len(self.x) > 16:
            self.law_of_query, first = core.group_rows(
                self.x if own is None else np.c_[self.x, own]
            )
            distinct, own = self.x[first], None if own is None else own[first]
        self.laws = self.fit.laws(distinct, self.cache_bytes, self.threads, own)

    @property
    def threads(self) -> int:
        # One law is one task, and asking the system for its cores would slow every small call.
        return 1 if len(self.x) == 1 else thread_count(self.n_jobs)

    @cached_property
    def reached(self) -> Flags:
        return self.fit.layout.reaches(self.x)

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.fit.axes

    def bounds(self, queries: Indices, coordinate: int) -> tuple[Floats, Floats]:
        axis = self.fit.axes[coordinate]
        return np.full(queries.shape, axis.low), np.full(queries.shape, axis.high)

    def request(self, queries: Indices, coordinate: int | None) -> Request:
        own = None if self.own is None else self.own[queries.reshape(-1)]
        return Request(self.fit, self.x[queries], own, coordinate, self.n_jobs)

    def with_fit(self, queries: Indices, fit: Fit) -> "Batch":
        """The same queries, put to another fit."""
        return Batch(fit, self.x[queries], self.n_jobs, own=self.request(queries, None).own)

    def read(
        self, queries: Indices, coordinate: int, quantity: core.Quantity, arguments: Floats
    ) -> Floats:
        chosen = self.law_of_query[queries]
        return self.laws.read(chosen, coordinate, quantity, arguments, self.threads)

    def read_joint(self, queries: Indices, quantity: core.JointQuantity, points: Floats) -> Floats:
        chosen = self.law_of_query[queries]
        return self.laws.read_joint(chosen, quantity, points, self.threads)

    def draw_joint(self, queries: Indices, uniforms: Floats) -> Floats:
        """Points that follow the laws, if the uniforms are uniform."""
        return self.read_joint(queries, core.JointQuantity.from_uniform, uniforms)

    def regions(self, queries: Indices, coordinate: int, level: float) -> list[Floats]:
        chosen = self.law_of_query[queries]
        return self.laws.regions(chosen, coordinate, level, self.threads)
