"""Sets the law's smoothness and width on held-out rows, and how much of it stays local."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, ndtri

from ..._base.checks import Floats
from ..._base.native import core
from ..._input.response import Axis
from ..model.shape import Donors
from .centre import Centring
from .context import Context
from .folds import Fold, Law
from .mixing import MixtureScore, stands_out, typical_values
from .sample import HELD_OUT_ROWS, Sample

# For a standard normal Z: the mean of min(|Z|, cap), and its elasticity to Z's scale.
_CAP, _CAPPED_MEAN, _ELASTICITY = 1.25, 0.6967, 0.621
_SHARES = np.append(np.linspace(0, 0.9, 10), [0.95, 0.98])
_SHARING_ROWS = 2500
# What training the shape gains on its own queries by chance, in nats.
_CHANCE_GAIN = 3.0
_NO_DOUBT = 0.4


class HeldOutLaws:
    """The laws of the folds' queries, under any shape with the same metric."""

    def __init__(
        self, law: Law, folds: Sequence[Fold], context: Context, axes: Sequence[Axis] = ()
    ) -> None:
        self.folds = [fold for fold in folds if len(fold.queries.y)]
        self._donors = [
            f.donors.native(law.shape, law.transforms, context.threads) for f in self.folds
        ]
        self._axes = [axis.native() for axis in axes or [t.axis for t in law.transforms]]

    def of(self, law: Law, fold: int, rows: Donors, cache_bytes: int) -> core.Laws:
        source = self._donors[fold].laws(law.shape.native(law.correlation), rows.positions.native())
        return core.Laws(source, self._axes, core.Kernel.epanechnikov, cache_bytes)

    def batches(self, law: Law, most: int, cache_bytes: int) -> list[tuple[core.Laws, Donors]]:
        asked = [fold.queries.select(slice(most // len(self.folds))) for fold in self.folds]
        return [(self.of(law, k, rows, cache_bytes), rows) for k, rows in enumerate(asked)]


def only_rest(fold: Fold) -> Fold:
    """The queries whose responses are in no pooled mass, and that are told so."""
    positions = fold.queries.positions
    if not positions.logits.shape[1]:
        return fold
    told = replace(fold.queries, positions=positions._replace(logits=positions.logits * 0 - 30))
    return Fold(fold.donors, told.select(np.flatnonzero(told.mass[:, 0] == 0)))


def calibrate(
    law: Law,
    sample: Sample,
    folds: Sequence[Fold],
    centre: Centring,
    doubt: float,
    context: Context,
) -> Law:
    """Choose the smoothness by likelihood, then the stretch that makes intervals cover.

    Donors need `doubt` times the usual evidence to take a share from the pooled law.
    """
    held_out = HeldOutLaws(law, [only_rest(fold) for fold in folds], context)
    law = law.with_pooled(local_share=1.0 * bool(held_out.folds))
    if not (context.recipe.calibration and held_out.folds):
        return law
    law = _smoothed(law, held_out, context)
    batches = held_out.batches(law, HELD_OUT_ROWS, 2**28)
    found = np.concatenate([deviations(laws, rows.y, context) for laws, rows in batches])
    row = np.concatenate([rows.row for _, rows in batches])
    weight, reserved = sample.weight[row], sample.reserved[row]
    reserved &= not reserved.all()
    excess, error = log_excess(found[~reserved], weight[~reserved])
    guess = centre.optimism
    flattery = np.full(len(excess), guess)
    if reserved.any():
        unseen, unseen_error = log_excess(found[reserved], weight[reserved])
        flattery += (unseen - excess - guess) / (1 + (unseen_error / (guess + 0.02)) ** 2)
    excess = excess.clip(-0.3, 0.3) / (1 + (error / 0.13) ** 2)
    if law.shape.pooled and context.recipe.pooling:
        # Around a centre that is local already, there is no smoothness left to protect.
        doubt *= centre.blend.smooth_share
        law = _share_masses(
            _share_rest(law, held_out, batches, doubt, context), folds, doubt, context
        )
    lines = [not transform.period for transform in law.transforms]
    # Responses that are not shifted may have several modes, which a stretch would displace.
    stretch = law.shape.stretch + np.where(lines, excess + flattery, guess) * law.shape.shift
    return replace(law, shape=replace(law.shape, stretch=stretch)).with_pooled(
        stretch=float(flattery[0])
    )


def _log_likelihoods(laws: core.Laws, y: Floats, context: Context) -> Floats:
    quantity = core.JointQuantity.log_likelihood
    return laws.read_joint(np.arange(len(y)), quantity, y, context.threads)[:, 0]


def _smoothed(start: Law, held_out: HeldOutLaws, context: Context) -> Law:
    def likelihood(tried: Law) -> float:
        total = weight = 0.0
        for laws, rows in held_out.batches(tried, 400, 0):
            found = _log_likelihoods(laws, rows.y, context)
            # Whether a gap between kernels catches one response must not decide.
            found = np.maximum(found, np.median(found) - 8)
            total += (np.where(np.isfinite(found), found, 0.0) * rows.weight).sum()
            weight += rows.weight.sum()
        # Kernels add independent noise, so a vector's dependence is worth a little likelihood.
        penalty = 0.06 * (len(tried.transforms) > 1) * math.log(tried.shape.smoothness)
        return round(total / weight - penalty, 6)

    law, best = start, likelihood(start)
    for factor in (0.6, 1.5):
        for _ in range(3):
            tried = replace(law, shape=replace(law.shape, smoothness=law.shape.smoothness * factor))
            if (found := likelihood(tried)) < best + 0.003:
                break
            law, best = tried, found
        if law is not start:
            break
    return law


def _share_rest(
    law: Law,
    held_out: HeldOutLaws,
    batches: Sequence[tuple[core.Laws, Donors]],
    doubt: float,
    context: Context,
) -> Law:
    """By the CRPS, which sees where a law lies, and the log score, which sees its modes."""
    scores, logs, weights = [], [], []
    pooled = held_out.batches(law.with_pooled(local_share=0.0), _SHARING_ROWS, 2**28)
    for (plain, rows), (local, _) in zip(pooled, batches, strict=True):
        values = [typical_values(laws, len(rows.y), 1, context.threads) for laws in (plain, local)]
        scores.append(MixtureScore.of(values[0], values[1], rows.y, law.transforms))
        logs.append([_log_likelihoods(laws, rows.y, context) for laws in (plain, local)])
        weights.append(rows.weight)
    score, weight = MixtureScore(*np.concatenate(scores, axis=1)), np.concatenate(weights)
    odds = np.exp(np.diff(np.concatenate(logs, axis=1).clip(-1e6), axis=0).clip(-5, 5))
    share = _SHARES[:, None]
    # For a normal law that is off centre, both gains are the same.
    by_crps = (score.first - score.at(share)) / (np.average(score.first, weights=weight) + 1e-300)
    gains = 0.7 * by_crps + 0.3 * np.log(1 - share + share * odds)
    return law.with_pooled(local_share=_earned_share(gains, weight, doubt))


def _share_masses(law: Law, folds: Sequence[Fold], doubt: float, context: Context) -> Law:
    if not (law.shape.pooled and (masses := law.shape.pooled.masses)):
        return law
    local = law.with_pooled(masses=tuple(replace(mass, local_share=1.0) for mass in masses))
    batches = HeldOutLaws(law, folds, context).batches(local, _SHARING_ROWS, 2**28)
    logits = np.vstack([rows.positions.logits for _, rows in batches])
    number = np.concatenate([rows.mass[:, 0] for _, rows in batches])
    weight = np.concatenate([rows.weight for _, rows in batches])
    smooth = expit(logits) * np.cumprod(expit(-logits), axis=1) / expit(-logits)
    shared = []
    for k, mass in enumerate(masses):
        ends = np.array([[np.nextafter(mass.low, -np.inf), mass.high]])
        through = [
            laws.read(np.arange(len(rows.y)), 0, core.Quantity.cdf, ends, context.threads)
            for laws, rows in batches
        ]
        chance = smooth[:, k] + _SHARES[:, None] * (
            np.diff(np.vstack(through))[:, 0] - smooth[:, k]
        )
        logs = np.log(np.where(number == k + 1, chance, 1 - chance).clip(1e-4))
        shared.append(replace(mass, local_share=_earned_share(logs - logs[0], weight, doubt)))
    return law.with_pooled(masses=tuple(shared))


def _earned_share(gains: Floats, weight: Floats, doubt: float) -> float:
    """The best of `_SHARES`, as far as its gain in nats stands out from its noise."""
    gains = gains * (weight * weight.sum() / (weight**2).sum())
    # Shares are averaged by their likelihood, since few rows tell them apart.
    totals = gains.sum(axis=1)
    odds, best = np.exp(totals - totals.max()), int(np.argmax(totals.round(6)))
    gain, noise = totals[best] - doubt * _CHANCE_GAIN, math.sqrt(len(weight)) * gains[best].std()
    trust = stands_out(gain + 1e-9, doubt * noise) if doubt > _NO_DOUBT else 1.0
    return round(float(np.average(_SHARES, weights=odds)) * trust, 3)


def deviations(laws: core.Laws, y: Floats, context: Context) -> Floats:
    """How far out in its law each response lies, in normal deviations."""
    chosen, found = np.arange(len(y)), np.empty(y.shape)
    for j, column in enumerate(y.T):
        cdf, pmf = (
            laws.read(chosen, j, quantity, column[:, None], context.threads)[:, 0]
            for quantity in (core.Quantity.cdf, core.Quantity.pmf)
        )
        found[:, j] = np.abs(ndtri((cdf - pmf * context.rng.random(len(cdf))).clip(1e-9, 1 - 1e-9)))
    return found


def log_excess(found: Floats, weight: Floats) -> tuple[Floats, float]:
    """Per response, the log of the factor by which deviations are too large, and its error."""
    excess = np.zeros(found.shape[1])
    for _ in range(3):
        mean = np.average(np.minimum(found * np.exp(-excess), _CAP), axis=0, weights=weight)
        excess += np.log(mean / _CAPPED_MEAN + 1e-9).clip(-0.5) / _ELASTICITY
    return excess.round(9), math.sqrt((weight**2).sum()) / weight.sum()
