"""The search for bandwidths: a pattern search on the held-out loss, column by column."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from .._base.checks import Floats
from .._holdout import Plan
from .._input.response import spread
from .._input.table import Table
from .correlation import held_out_errors
from .cross_validation import ResponseScales, Scorer
from .fit import Windows
from .shortlist import Shortlist

Move = Callable[[Windows, float], Windows]

_LEAST_MISMATCH = 1e-5
_MIN_ROWS = (2.0, 64.0)
# The first stage gets about this many row-query pairs over all of its trials: a few seconds.
_PAIR_BUDGET = 6e9
_MAX_QUERIES = 2000
# Beyond this, the eigen solves alone would make the search slow.
_MAX_TERMS = 66
# Columns tried in one round. The first stage reaches its least sample at this width.
_MAX_CANDIDATES = 32


class _Search:
    def __init__(self, table: Table, scales: ResponseScales, scorer: Scorer) -> None:
        self.table, self.scales, self.scorer = table, scales, scorer
        layout = table.layout
        self.category = layout.is_category
        self.absent = np.where(self.category, 1.0, np.inf)
        columns = zip(scorer.x.T, layout.periods, strict=True)
        self.spread = np.array([spread(x, scorer.row_weight, period) for x, period in columns])
        self.widest = np.where(layout.periods > 0, layout.periods, 16 * self.spread)
        self.varying = np.flatnonzero(self.spread > 0).tolist()
        self.seen: dict[tuple[object, ...], tuple[Floats, Windows]] = {}

    def start(self, windows: Windows) -> None:
        self.losses, self.best = self._score(windows)

    @property
    def loss(self) -> float:
        return float((self.losses * self.scorer.weight).sum())

    def _score(self, windows: Windows) -> tuple[Floats, Windows]:
        used = np.flatnonzero(windows.bandwidth < self.absent)
        widths = (f"{width:.9e}" for width in (*windows.bandwidth[used], *windows.bandwidth_y))
        key = (windows.degree, windows.min_rows, used.tobytes(), *widths)
        if key not in self.seen:
            self.seen[key] = self.scorer.score(windows)
        return self.seen[key]

    def attempt(self, windows: Windows, evidence: float = 0.0) -> bool:
        """Adopt `windows` if they gain more than `evidence` standard errors."""
        numeric = len(windows.columns(self.table.layout)[0])
        if math.comb(numeric + windows.degree, numeric) > _MAX_TERMS:
            return False
        losses, windows = self._score(windows)
        weight, gains = self.scorer.weight, self.losses - losses
        gain = float((gains * weight).sum())
        error = self.scorer.standard_error(gains - gain)
        # The margin keeps rounding from deciding between equal losses.
        if not gain > evidence * error + 1e-7:
            return False
        self.losses, self.best = losses, windows
        return True

    def with_column(self, j: int, width: float) -> Windows:
        bandwidth = self.best.bandwidth.copy()
        bandwidth[j] = width
        return replace(self.best, bandwidth=bandwidth)

    def used(self) -> list[int]:
        return np.flatnonzero(self.best.bandwidth < self.absent).tolist()

    def scale_columns(self, columns: Sequence[int]) -> Move:
        def move(windows: Windows, factor: float) -> Windows:
            bandwidth = windows.bandwidth.copy()
            for j in columns:
                if self.category[j]:
                    bandwidth[j] = np.clip(bandwidth[j] * factor**2, _LEAST_MISMATCH, 0.8)
                else:
                    narrowest = 1e-4 * self.spread[j]
                    bandwidth[j] = np.clip(bandwidth[j] * factor, narrowest, self.widest[j])
            return replace(windows, bandwidth=bandwidth)

        return move

    def scale_response(self, j: int) -> Move:
        def move(windows: Windows, factor: float) -> Windows:
            widths = windows.bandwidth_y.copy()
            widths[j] = np.clip(widths[j] * factor, self.scales.least[j], self.scales.most[j])
            return replace(windows, bandwidth_y=widths)

        return move

    @staticmethod
    def scale_min_rows(windows: Windows, factor: float) -> Windows:
        return replace(windows, min_rows=float(np.clip(windows.min_rows * factor**2, *_MIN_ROWS)))

    def slide(self, moves: Sequence[Move], step: float) -> bool:
        """Follow each move in whichever direction helps, for as long as it does."""
        moved = False
        for move in moves:
            for factor in (step, 1 / step):
                steps = 0
                while steps < 8 and self.attempt(move(self.best, factor), 0.1):
                    steps += 1
                if steps:
                    moved = True
                    break
        return moved

    def shared_moves(self) -> list[Move]:
        numeric = [j for j in self.used() if not self.category[j]]
        responses = range(len(self.best.bandwidth_y))
        return [self.scale_columns(numeric), *map(self.scale_response, responses)]

    def all_moves(self) -> list[Move]:
        own = [self.scale_columns([j]) for j in self.used()]
        return [*self.shared_moves(), *own, self.scale_min_rows]

    def reference(self, j: int, columns: int) -> float:
        if self.category[j]:
            return 0.1
        rule = 2.5 * self.spread[j] * self.scorer.size ** (-1 / (4 + columns))
        return min(rule * math.sqrt(columns), self.widest[j])

    @cached_property
    def shortlist(self) -> Shortlist:
        return Shortlist(self.scorer.x, self.scorer.row_weight, self.category)

    def candidates(self) -> list[int]:
        """The unused columns to try, so few that the trials do not grow with the table's width."""
        unused = sorted(set(self.varying) - set(self.used()))
        if len(unused) <= _MAX_CANDIDATES:
            return unused
        fit, rows = self.scorer.fit(self.best), np.arange(self.scorer.size)
        merit = self.shortlist.merit(held_out_errors(fit, rows, self.scorer.threads), self.used())
        # Rounding keeps the last digits from ordering equal columns.
        return sorted(unused, key=lambda j: -round(float(merit[j]), 6))[:_MAX_CANDIDATES]

    def add_columns(self) -> bool:
        # With many columns, some would pass a fixed bar by chance.
        evidence = math.sqrt(math.log(len(self.varying) + 1))
        added = False
        for j in self.candidates():
            width = self.reference(j, len(self.used()) + 1)
            # At the reference width, a fast oscillation averages out and looks like no effect.
            factors = (1, 1 / 4, 3) if self.used() else (1, 1 / 4, 3, 1 / 16)
            trials = [width, 0.5] if self.category[j] else [width * factor for factor in factors]
            added |= any(self.attempt(self.with_column(j, trial), evidence) for trial in trials)
        return added

    def leap(self) -> None:
        """Try far narrower windows, from which a ripple in the loss would hold `slide` back."""
        for j in self.used():
            if not self.category[j]:
                start, move = self.best, self.scale_columns([j])
                for factor in (1 / 4, 1 / 16):
                    self.attempt(move(start, factor), 2.0)

    def drop_columns(self) -> None:
        for j in self.used():
            self.attempt(self.with_column(j, self.absent[j]), -0.5)

    def run(self, blank: Windows) -> None:
        self.start(blank)
        self.slide(self.shared_moves(), 2.0)
        # Columns that matter only together are found by starting from all of them.
        if len(self.varying) <= 12:
            bandwidth = self.absent.copy()
            bandwidth[self.varying] = [self.reference(j, len(self.varying)) for j in self.varying]
            self.attempt(replace(self.best, bandwidth=bandwidth))
        self.add_columns()
        self.leap()
        for _ in range(3):
            moved = self.slide(self.all_moves(), 2.0)
            self.drop_columns()
            if not (self.add_columns() or moved):
                break
        self.slide(self.all_moves(), 2**0.5)
        self.slide(self.all_moves(), 2**0.25)
        self.drop_columns()


def _first_scorer(table: Table, plan: Plan, scales: ResponseScales, threads: int) -> Scorer:
    d = np.count_nonzero(np.ptp(table.x, axis=0))
    pairs = max(_PAIR_BUDGET / ((30 + 12 * d) * (4 + d)), 4e5)
    queries = min(_MAX_QUERIES, int(math.sqrt(pairs / 3)))
    return Scorer(table, plan, scales, int(pairs / queries), queries, threads)


def _whole_scorer(
    table: Table, plan: Plan, scales: ResponseScales, rows: int, threads: int
) -> Scorer:
    d = int(np.count_nonzero(np.ptp(table.x, axis=0)))
    return Scorer(
        table, plan, scales, rows, int(np.clip(2e8 / (rows * max(d, 1)), 300, 2000)), threads
    )


def best_of(table: Table, plan: Plan, candidates: Sequence[Windows], threads: int) -> Windows:
    """The candidate of least held-out loss."""
    if len(candidates) == 1 or len(table.x) < 3:
        return candidates[0]
    scales = ResponseScales(table)
    search = _Search(table, scales, _whole_scorer(table, plan, scales, len(table.x), threads))
    search.start(candidates[0])
    for candidate in candidates[1:]:
        search.attempt(candidate)
    return search.best


def cross_validate(
    table: Table,
    plan: Plan,
    degrees: Sequence[int],
    kernel: str,
    smooth: bool,
    threads: int,
    bandwidth: Floats | None = None,
    bandwidth_y: Floats | None = None,
) -> Windows:
    """The best windows of any of `degrees`, keeping any bandwidths that are given.

    With `smooth` the law is a density, and the response's bandwidths are chosen too.
    """
    scales = ResponseScales(table)
    if bandwidth_y is not None:
        scales.least = scales.most = bandwidth_y
    n, d = table.x.shape
    free = bandwidth is None
    if bandwidth is None:
        bandwidth = np.where(table.layout.is_category, 1.0, np.inf)
    widths = np.clip(scales.reference, scales.least, scales.most) if smooth else np.empty(0)
    blank = Windows(bandwidth, degrees[0], kernel, 8.0 * free, widths, 0.01 * widths.any())
    if n < 3 or not scales.spread.any():
        return blank
    if not free:
        search = _Search(table, scales, _whole_scorer(table, plan, scales, n, threads))
        search.start(blank)
        for step in (2.0, 2**0.5, 2**0.25):
            search.slide(search.shared_moves()[1:], step)
        return search.best

    scorer = _first_scorer(table, plan, scales, threads)
    finished = []
    for degree in degrees:
        search = _Search(table, scales, scorer)
        search.run(replace(blank, degree=degree))
        finished.append(search)
    best = min(finished, key=lambda search: round(search.loss, 7)).best

    # On more rows, windows shrink at the theory's rate; the loss then corrects them.
    while scorer.size < n and best.columns(table.layout)[0].size + smooth:
        before = scorer.size
        scorer = _whole_scorer(table, plan, scales, min(n, 12 * before), threads)
        search = _Search(table, scales, scorer)
        dimensions = len(best.columns(table.layout)[0]) + len(best.bandwidth_y)
        search.best = best
        for move in search.shared_moves():
            best = move(best, (before / scorer.size) ** (1 / (4 + dimensions)))
        search.start(best)
        thorough = scorer.size * d <= 300_000
        search.slide(search.all_moves() if thorough else search.shared_moves(), 2**0.5)
        best = search.best
    return best
