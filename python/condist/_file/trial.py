"""A few queries, which build a fit's search structures and put its arrays to the core's checks."""

from typing import Any

import numpy as np

from .._base.checks import Floats
from .._base.config import thread_count
from .._base.native import core
from .._distribution import Distribution
from .._distribution.batch import Batch

_ROWS = 8


def try_law(law: Distribution) -> None:
    few = law[:_ROWS] if law.shape else law
    _require_numbers(few.from_uniform(np.full(few.event_shape, 0.5)))


def try_fit(fit: Any, n_jobs: int | None) -> None:
    x, layout, q = fit.training_x(), fit.layout, len(fit.axes)
    names = layout.response_names
    if not (
        x.shape == (len(fit.plan.block), len(layout.low))
        and layout.distinct_row.max() < len(x)
        and layout.weightless.shape[1:] == x.shape[1:]
        and (layout.response_shape or (1,)) == (q,)
        and (names is None or len(names) == q)
    ):
        raise ValueError("the fit's rows and responses do not match its layout")
    # Two queries of new levels, one of them below the ranges, reach what ordinary rows do not.
    low, high = np.fmin.reduce(x), np.fmax.reduce(x)
    beyond = np.where(layout.is_category, -1.0, [np.nextafter(low, -np.inf), high])
    queries = np.concatenate([x[:: len(x) // _ROWS + 1], beyond])
    batch = Batch(fit, queries, n_jobs, cache_bytes=0)
    each, levels = np.arange(len(queries)), np.full((1, q), 0.5)
    if q == 1:
        _require_numbers(batch.read(each, 0, core.Quantity.icdf, levels))
    else:
        _require_numbers(batch.read_joint(each, core.JointQuantity.from_uniform, levels))


def try_synthesizer(fit: Any, n_jobs: int | None) -> None:
    from .._synthesis.frames import write_frame

    drawn = fit.rehearse(_ROWS, thread_count(n_jobs))
    write_frame(fit.form, np.concatenate([drawn, fit.rows[:_ROWS]]))


def _require_numbers(answers: Floats) -> None:
    if np.isnan(answers).any():
        raise ValueError("the fit's answers are not numbers")
