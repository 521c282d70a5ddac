"""The transforms worth trying for a response."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import boxcox1p, inv_boxcox1p

from ..._base.checks import Floats
from ..._input.response import are_whole, find_ties, quantiles, spread
from ..model.transform import TURN, Transform
from .additive import CrossFitter
from .response import Response

_TABLE = 513
# A value farther out than this many times the range of the central 99% is taken to lie there.
_FENCE = 30.0
# Transforms whose errors are within this share of the least are told apart by their likelihood.
_CLOSE = 0.03
_ROWS_FOR_A_LIKELIHOOD = 200
# The log of an error plus half the usual one rises by about 1 / this per unit of log scale.
_SCALE_GAIN = 1.7
# A square root and two logarithms, each with its distance from the end of the data.
_POWERS = ((0.5, 0.03), (0.0, 0.3), (0.0, 0.02))
# Its place among the candidates, when it is one.
_PLAIN_LOG = 2 + len(_POWERS)


class _Power:
    """Box and Cox's map of the distance from `gap` beyond one `end` of the data, on its `side`.

    Past that end, where a power would be undefined, it continues as a line.
    """

    def __init__(self, power: float, gap: float, end: float, side: float) -> None:
        self.power, self.gap, self.side, self.end = power, gap, side, side * end

    def forward(self, u: Floats) -> Floats:
        past = (self.side * u - self.end) / self.gap
        return self.side * (boxcox1p(np.maximum(past, 0), self.power) + np.minimum(past, 0))

    def backward(self, v: Floats) -> Floats:
        v = self.side * v
        past = inv_boxcox1p(np.maximum(v, 0), self.power) + np.minimum(v, 0)
        return self.side * (self.end + self.gap * past)


def candidates(y: Floats, weight: Floats, response: Response) -> list[Transform]:
    """The transforms worth trying for one response, the linear one first."""
    axis, atoms = response.axis, response.atoms
    ties, scale = find_ties(y, weight), spread(y, weight, axis.period)
    precision = 1e-13 * float(np.abs(y).max()) + 1e-290
    # At 1.5 steps, kernels on a grid of rounded values add up to a level density.
    least_width = max(1.5 * ties.resolution, 1e-7 * scale, precision)
    if axis.period:
        table = np.array([0, axis.period])
        return [Transform(0.0, TURN, table, axis, atoms, min(least_width, axis.period / 2), scale)]
    ordered, n = np.sort(y), len(y)
    # Differences between whole numbers are not rounding errors, however large the numbers.
    if are_whole(ordered):
        precision = min(precision, 1e-4)
    if ordered[-1] - ordered[0] <= 1000 * precision:
        table = ordered[0] + np.array([0, 1 + abs(ordered[0])])
        return [Transform(0.0, 1.0, table, axis, np.unique(y), 0.0, 0.0)]

    scale = max(scale, 1000 * precision * (n < 20), 1e-13 * abs(ordered[n // 2]) + 1e-290)
    edge = min(max(2, n // 200), (n - 1) // 2)
    bulk = ordered[-1 - edge] - ordered[edge]
    if bulk > 0:
        ordered = ordered.clip(ordered[edge] - _FENCE * bulk, ordered[-1 - edge] + _FENCE * bulk)
    scale = max(scale, 1e-6 * (ordered[-1] - ordered[0]))
    least_width = 0.25 if axis.whole else max(1.5 * ties.resolution, 1e-7 * scale)
    # Moved responses stay within the data's range, extended by as much as its tails are thin.
    few = min(8, n - 1)
    low = max(ordered[0] - (ordered[few] - ordered[0]), axis.inner_low)
    high = min(ordered[-1] + (ordered[-1] - ordered[-1 - few]), axis.inner_high)
    middle = ordered[n // 2]
    sample = (ordered[:: 1 + n // 10000] - middle) / scale

    def transform(
        forward: Callable[[Floats], Floats], backward: Callable[[Floats], Floats]
    ) -> Transform:
        first, centre, last = forward((np.array([low, middle, high]) - middle) / scale)
        table = (middle + scale * backward(np.linspace(first, last, _TABLE))).clip(low, high)
        table[[0, -1]] = low, high
        transformed = forward(sample) - centre
        unit = max(spread(transformed, np.ones(len(transformed))), 1e-6 * (last - first))
        cut = min(len(transformed) // 100 + 1, len(transformed) // 10)
        bottom, top = transformed[[cut, -1 - cut]] / unit
        reach = top - bottom or math.inf
        start, step = (first - centre) / unit, (last - first) / unit / (_TABLE - 1)
        usual = float(bottom - reach), float(top + reach)
        return Transform(float(start), float(step), table, axis, atoms, least_width, scale, usual)

    side = 1.0 if ordered[-1 - edge] - middle >= middle - ordered[edge] else -1.0
    end = (ordered[0 if side > 0 else -1] - middle) / scale
    unit = min(max(-side * end, 0.05), 1.0)
    powers = [_Power(power, offset * unit, end, side) for power, offset in _POWERS]
    # An amount that is not far from zero may well be a product, whose logarithm is a sum.
    if side > 0 and 1e-9 * scale < ordered[0] < 3 * unit * scale:
        powers.append(_Power(0.0, ordered[0] / scale, end, side))
    linear = transform(np.positive, np.positive)
    return [
        linear,
        transform(np.arcsinh, np.sinh),
        *(transform(p.forward, p.backward) for p in powers),
    ]


def best_transform(
    options: Sequence[Transform],
    guesses: Floats,
    y: Floats,
    weight: Floats,
    fitter: CrossFitter | None,
) -> int:
    """By each option's held-out trend: the least error, then the most uniform law of errors.

    The second needs a `fitter`.
    """
    if len(options) == 1:
        return 0
    transformed = np.column_stack([option.forward(y) for option in options])
    errors, half = transformed - guesses, np.array([0.5])
    medians = guesses + [quantiles(column, weight, half)[0] for column in errors.T]
    misses = np.abs(
        [option.backward(guess) - y for option, guess in zip(options, medians.T, strict=True)]
    )
    losses = (np.minimum(misses, 10 * options[0].spread) * weight).sum(axis=1)
    losses[0] *= 0.995
    close = np.flatnonzero(losses <= (1 + _CLOSE) * losses.min())
    rows = np.flatnonzero(weight)
    if not fitter or len(close) == 1 or len(rows) < _ROWS_FOR_A_LIKELIHOOD:
        return int(np.argmin(losses))

    sizes = np.abs(errors[:, close])
    logs = np.log(sizes + 0.5 * np.average(sizes, axis=0, weights=weight) + 1e-12)
    smooth = fitter.additive.fit(logs, fitter.rows, updates=2, inflation=2.0, leverage=False).fitted
    log_scales = _SCALE_GAIN * smooth[rows]
    costs = []
    for k, option in enumerate(options[j] for j in close.tolist()):
        own = transformed[rows, close[k]]
        log_slopes = np.log(
            option.backward(own + option.step) - option.backward(own - option.step) + 1e-300
        )
        spread_out = np.average(log_slopes + log_scales[:, k], weights=weight[rows]) - math.log(
            option.step
        )
        costs.append(spread_out + _entropy(errors[rows, close[k]] * np.exp(-log_scales[:, k])))
    # A share of error costs a nat or so, and counts double. Ties go to the options that need no
    # arbitrary offset: the linear one, and the plain logarithm.
    natural = np.isin(close, (0, _PLAIN_LOG))
    totals = np.array(costs) + 2 * np.log(losses[close] + 1e-300) - natural / math.sqrt(len(rows))
    return int(close[np.argmin(totals.round(6))])


def _entropy(values: Floats) -> float:
    """Up to a constant, from the gaps between evenly spaced quantiles."""
    ordered, step = np.sort(values), max(len(values) // 100, 8)
    gaps = np.diff(np.append(ordered[:-step:step], ordered[-1]))
    return float(np.log(gaps + 1e-3 * gaps.mean() + 1e-300).mean())
