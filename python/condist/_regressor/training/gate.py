"""Learns which queries should get the far law."""

import numpy as np

from ..._base.checks import Floats
from ..._holdout import Plan
from ..model.gates import DistanceGate
from ..model.law import SearchableLaw
from .context import Context
from .law import Trained
from .mixing import MixtureScore, typical_values
from .sample import Sample

_QUERIES = 400
# The weight of new blocks against rows among the others, since a law too narrow does more harm.
_NEW_BLOCKS = 0.7
# Clusters are drawn where the gaps are, so real new groups lie nearer than held-out clusters do:
# at about this share of the squared distance, on the shuffled panels of bench/dependent.py.
_NEARER = 0.5
# The far law is dropped if it improves the score on new blocks by less than this share.
_LEAST_GAIN = 0.02


def fit_gate(
    sample: Sample, near: Trained, far: Trained, blocks: Plan, context: Context
) -> DistanceGate | None:
    """Scores both laws on rows held out alone and with their blocks, and mixes them by distance."""
    asked, threads = np.arange(min(sample.size, _QUERIES)), context.threads
    x = sample.rows.x[asked]
    y, weight, transform = sample.rows.y[asked], sample.weight[asked], near.trend.transform

    def values(trained: Trained, plan: Plan) -> tuple[Floats, Floats]:
        law = SearchableLaw(trained.law, sample.rows, plan, threads)
        located = law.locate_held_out(asked, threads, trained.held_out_under(sample, plan))
        laws = law.laws(law.source(located), 2**26)
        return typical_values(laws, len(y), threads), located.distance

    scores, distances = [], []
    for plan in (sample.plan, blocks):
        own, distance = values(near, plan)
        other = values(far, plan)[0]
        scores.append(MixtureScore.of(own, other, y, transform))
        distances.append(distance * _NEARER if plan.kind == "clusters" else distance)

    # Donors' centres have seen these rows, which slights the near law. Among the rows it is right,
    # so there the far law's share costs its square times the distance between the two.
    own_score, apart_by = scores[0].first, scores[0].first + scores[0].second - scores[0].crossed
    scores[0] = MixtureScore(own_score, own_score + apart_by, 2 * own_score)

    def losses(gate: DistanceGate) -> list[float]:
        pairs = zip(scores, distances, strict=True)
        return [float((weight * s.at(gate.far_share(x, d))).sum()) + 1e-300 for s, d in pairs]

    def loss(gate: DistanceGate) -> float:
        return round(float(np.dot([1 - _NEW_BLOCKS, _NEW_BLOCKS], np.log(losses(gate)))), 4)

    # A twin's distance is 0, and a tenth of the usual gap is as good as that.
    among, apart = distances
    floor = 0.01 * np.quantile(apart[apart > 0], 0.05) if apart.any() else 1e-30
    logs = np.log(np.maximum(np.append(among, apart), floor))
    # A new block lies nearer than one that leaves a hole, so of equal gates the first is taken.
    first, last = np.quantile(logs, [0.02, 0.98])
    midpoints = np.linspace(first, last, 40).round(6).tolist()
    best = min(
        (DistanceGate(m, steepness) for m in midpoints for steepness in (1.0, 2.0, 4.0)), key=loss
    )
    return best if losses(best)[1] < (1 - _LEAST_GAIN) * (weight * scores[1].first).sum() else None
