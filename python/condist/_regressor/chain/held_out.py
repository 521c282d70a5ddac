"""A link's laws without a training row's block, at any values of the earlier coordinates."""

from dataclasses import replace

import numpy as np

from ..._base.checks import Floats, Indices
from ..._base.native import core
from ..fit import RegressorFit
from ..model.law import SearchableLaw
from .parents import interleaved_folds

_FOLDS = 5


class HeldOutLink:
    """At the row's own values, the centre is the scalar fit's held-out one.

    Away from them it moves as the centre of the rows outside the row's fold does.
    """

    def __init__(self, fit: RegressorFit) -> None:
        self._fit = fit
        self._stored = np.argsort(fit.rows.order)
        self._folds = interleaved_folds(fit.plan, _FOLDS)
        self._prepared: tuple[list[SearchableLaw], Floats, Floats] | None = None

    def _prepare(self, threads: int) -> tuple[list[SearchableLaw], Floats, Floats]:
        """Each fold's law, and per row what its held-out position and centre add to that law's."""
        if self._prepared is None:
            whole, rows = self._fit.prepare(threads)[-1], self._fit.rows
            wanted = whole.locate_held_out(self._stored, threads).positions
            laws, points, centre = [], wanted.points.copy(), wanted.centre.copy()
            for fold in self._folds:
                # A trace of weight remains, in case no other row is left.
                weight = rows.weight * np.where(fold.out[rows.order], 1e-12, 1.0)
                laws.append(
                    SearchableLaw(whole.law, replace(rows, weight=weight), whole.plan, threads)
                )
                found = laws[-1].locate(rows.x[self._stored[fold.queries]], threads)
                first = slice(None) if found.starts is None else found.starts[:-1]
                points[fold.queries] -= found.positions.points[first]
                centre[fold.queries] -= found.positions.centre[first]
            self._prepared = laws, points, centre
        return self._prepared

    def sources(
        self, x: Floats, own: Indices, threads: int
    ) -> list[tuple[core.LawSource, Indices]]:
        """Laws for the queries that are training rows, and which queries those are."""
        laws, points, centre = self._prepare(threads)
        whole, parts = self._fit.prepare(threads)[-1], []
        for fold, law in zip(self._folds, laws, strict=True):
            if not len(queries := np.flatnonzero(fold.queries[own] & (own >= 0))):
                continue
            found = law.locate(x[queries], threads)
            starts = np.arange(len(queries) + 1) if found.starts is None else found.starts
            counts = np.diff(starts)
            rows = np.repeat(own[queries], counts)
            positions = found.positions._replace(
                points=found.positions.points + points[rows],
                centre=found.positions.centre + centre[rows],
                block=whole.plan.block[self._stored[rows]].astype(np.intp),
            )
            source = whole.source(found._replace(positions=positions))
            shares = np.repeat(1 / counts, counts)
            parts.append((core.mixed_laws([source], starts, np.arange(len(rows)), shares), queries))
        return parts
