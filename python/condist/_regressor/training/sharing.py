"""How much of a law stays local, by the evidence of held-out rows. The rest is pooled."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from ..._base.checks import Floats
from ..._base.native import core
from ..model.shape import Donors
from .context import Context
from .folds import Fold, Law
from .held_out import HeldOutLaws, log_likelihoods
from .mixing import MixtureScore, stands_out, typical_values

_SHARES = np.append(np.linspace(0, 0.9, 10), [0.95, 0.98])
#: How many held-out rows judge. From bench/constants.py.
ROWS = 1000
# What training the shape gains on its own queries by chance, in nats.
_CHANCE_GAIN = 3.0
# Below this doubt, donors need no evidence at all.
_NO_DOUBT = 0.4


def share_rest(
    law: Law,
    held_out: HeldOutLaws,
    batches: Sequence[tuple[core.Laws, Donors]],
    doubt: float,
    context: Context,
) -> Law:
    """By the CRPS, which sees where a law lies, and the log score, which sees its modes."""
    scores, logs, weights = [], [], []
    most = context.scaled(ROWS)
    pooled = held_out.batches(law.with_pooled(local_share=0.0), most, 2**28)
    for (plain, rows), (local, _) in zip(pooled, batches, strict=True):
        values = [typical_values(laws, len(rows.y), context.threads) for laws in (plain, local)]
        scores.append(MixtureScore.of(values[0], values[1], rows.y, law.transform))
        logs.append([log_likelihoods(laws, rows.y, context) for laws in (plain, local)])
        weights.append(rows.weight)
    score, weight = MixtureScore(*np.concatenate(scores, axis=1)), np.concatenate(weights)
    odds = np.exp(np.diff(np.concatenate(logs, axis=1).clip(-1e6), axis=0).clip(-5, 5))
    share = _SHARES[:, None]
    # For a normal law that is off centre, both gains are the same.
    by_crps = (score.first - score.at(share)) / (np.average(score.first, weights=weight) + 1e-300)
    gains = 0.7 * by_crps + 0.3 * np.log(1 - share + share * odds)
    return law.with_pooled(local_share=_earned_share(gains, weight, doubt))


def share_masses(law: Law, folds: Sequence[Fold], doubt: float, context: Context) -> Law:
    if not (law.shape.pooled and (masses := law.shape.pooled.masses)):
        return law
    local = law.with_pooled(masses=tuple(replace(mass, local_share=1.0) for mass in masses))
    batches = HeldOutLaws(law, folds, context).batches(local, 2 * ROWS, 2**28)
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
