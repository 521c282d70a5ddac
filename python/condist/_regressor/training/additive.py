"""Additive fits that follow the plan, and so know what they would say without each block."""

from dataclasses import dataclass

import numpy as np

from ..._additive.model import Additive, AdditiveFit, Weighted
from ..._base.checks import Floats, Indices
from ..._holdout import Plan
from ..model.centres import HeldOut, Known
from .sample import Sample

_FOLDS = 6


@dataclass(frozen=True)
class CrossFit:
    """A fit to all the training rows, and versions of it that each lack some.

    Single rows need no versions, since their leverage tells what would happen without them.

    Attributes:
        version: Per row, the one that lacks its block.
        held_out: Each row's fit without its block.
    """

    fit: AdditiveFit
    versions: tuple[AdditiveFit, ...]
    version: Indices
    held_out: Floats

    def for_centres(self, known: Known, plan: Plan) -> HeldOut:
        """The known rows after the training ones keep their trend."""
        whole, first = HeldOut.with_fixed_trend(known, plan), slice(len(self.version))
        trend, level_part = (
            np.repeat(part, len(self.versions), axis=1) for part in (whole.trend, whole.level_part)
        )
        for k, fit in enumerate(self.versions):
            trend[first, k], level_part[first, k] = fit.fitted, fit.level_part
        version, leverage = whole.version.copy(), whole.leverage.copy()
        version[first], leverage[first] = self.version, self.fit.leverage * plan.leaving[first]
        return HeldOut(plan, version, trend, level_part, leverage)


class CrossFitter:
    def __init__(self, additive: Additive, sample: Sample, rows: Weighted | None = None) -> None:
        """The weights are those of `rows`, or else the sample's."""
        self.additive, self._plan = additive, sample.plan.select(sample.training)
        self.rows = self._tuning = rows or additive.weighted(sample.weight)
        if sample.reserved.any() and self.rows.weight[~sample.reserved].any():
            self._tuning = additive.without(self.rows, self.rows.weight * sample.reserved)
        folds = self._plan.folds(_FOLDS) if self._plan.has_blocks and sample.can_hold_out else []
        folds = folds if all(self.rows.weight[~fold.out].any() for fold in folds) else []
        self._folds = [additive.without(self.rows, self.rows.weight * fold.out) for fold in folds]
        self._version = np.zeros(sample.size, np.intp)
        for k, fold in enumerate(folds):
            self._version[fold.queries] = k

    def fit(self, targets: Floats, variances: Floats | None) -> CrossFit:
        fit = self.additive.fit(targets, self.rows, variances, leverage=not self._folds)
        if not self._folds:
            return CrossFit(fit, (fit,), self._version, fit.left_out(targets))
        versions = [self.additive.fit(targets, r, variances, leverage=False) for r in self._folds]
        fitted = np.array([version.fitted for version in versions])
        return CrossFit(
            fit, tuple(versions), self._version, fitted[self._version, np.arange(len(targets))]
        )

    def tune(
        self,
        targets: Floats,
        variances: Floats | None,
        updates: int,
        errors: Floats | None = None,
        doubt: float = 1.0,
        noise: float | None = None,
    ) -> CrossFit:
        """Improves the variances first. `errors` are a similar fit's, held out, for one output.

        A term needs `doubt` times the usual evidence.
        """
        inflation: Floats | float = 1.0
        if self._folds:
            if errors is None:
                errors = (targets - self.fit(targets, variances).held_out)[:, 0]
            inflation = self.additive.inflation(
                errors, self._tuning, self._plan.block.astype(np.intp)
            )
        tuned = self.additive.fit(
            targets,
            self._tuning,
            variances,
            updates,
            inflation=doubt * inflation,
            noise=noise,
            leverage=False,
        )
        return self.fit(targets, tuned.variances)
