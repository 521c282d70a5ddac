"""Every method of a scalar law describes the same law."""

from functools import cache

import numpy as np
import pytest
from models import ESTIMATORS, KERNELS, WINDOWED, make
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtr

from condist import DistributionRegressor, KernelConditionalDensity, LocalPolynomialCDF

PERIOD = 360.0
RESPONSES = {
    "real": (lambda x, z: 3 * x + (0.3 + x) * z, {}),
    "two modes": (lambda x, z: np.sign(z) * (2 + x) + 0.3 * z, {}),
    "positive": (lambda x, z: (0.2 + x) * z**2, {"y_bounds": (0, None)}),
    "undeclared positive": (lambda x, z: (0.2 + x) * np.abs(z), {}),
    "bounded": (lambda x, z: np.sin(x + z) ** 2, {"y_bounds": (0, 1)}),
    "angle": (lambda x, z: 60 * (x - 0.5) + 35 * z, {"y_period": PERIOD}),
    "capped": (lambda x, z: np.clip(x + z, 0, 1.8), {}),
    "counts": (lambda x, z: np.floor(np.exp(1 + x + 0.5 * z)), {}),
    "large counts": (lambda x, z: np.round(900 * x + 400 * z), {}),
    "angle with an atom": (
        lambda x, z: np.where(z > 0.6, 0, 40 * z + 30 * x),
        {"y_period": PERIOD},
    ),
}
CASES = [(e, None, response) for e in ESTIMATORS for response in RESPONSES] + [
    (e, kernel, response)
    for e in WINDOWED
    for kernel in KERNELS
    for response in ("two modes", "bounded", "angle")
    if kernel != "epanechnikov"
]
# The second coordinate of a chain, with the first integrated out.
CASES += [(DistributionRegressor, "chain", response) for response in ("real", "capped", "counts")]
# Each also has a scale and a shift. These take no atom to a round number.
CASES = [(*case, 1, 0) for case in CASES] + [
    (e, None, response, scale, 100.1)
    for e, response, scale in [
        (LocalPolynomialCDF, "counts", -0.7),
        (LocalPolynomialCDF, "angle with an atom", -1),
        (KernelConditionalDensity, "bounded", -0.7),
        (KernelConditionalDensity, "angle", 1),
        (DistributionRegressor, "positive", -0.7),
        (DistributionRegressor, "capped", 0.7),
        (DistributionRegressor, "capped", -0.7),
        (DistributionRegressor, "counts", -0.7),
        (DistributionRegressor, "angle with an atom", -1),
    ]
]


@cache
def fitted(estimator, kernel, response):
    rng = np.random.default_rng(1)
    x = rng.random(400)
    formula, options = RESPONSES[response]
    y = formula(x, rng.standard_normal(len(x)))
    responses = y
    if kernel == "chain":
        kernel, responses = None, np.column_stack([np.round(y + rng.normal(0, 2, len(y))), y])
    model = make(estimator, **options, **({"kernel": kernel} if kernel else {}))
    return model.fit(x[:, None], responses).predict_distribution([[0.45]])[0].marginal(-1), y


class Case:
    """One law, and a fine table of it built from `pdf` and `pmf` alone."""

    def __init__(self, estimator, kernel, response, scale, shift):
        (law, y), options = fitted(estimator, kernel, response), RESPONSES[response][1]
        y = y % PERIOD if "y_period" in options else y
        if shift:
            law, y = law * scale + shift, y * scale + shift
        self.law, self.shift = law, shift
        self.period = options.get("y_period")
        self.discrete = estimator is LocalPolynomialCDF
        self.whole = "counts" in response and estimator not in WINDOWED
        low, high = options.get("y_bounds", (-np.inf, np.inf))
        ends = np.sort(np.array([low, high or np.inf]) * scale + shift)
        self.low, self.high = (0, PERIOD) if self.period else ends
        self.y = np.unique(y % PERIOD if self.period else y)
        self.scale = y.std()

        if self.whole:
            self.points = np.sort(np.arange(-300_000.0, 300_000) * scale + shift)
            self.masses, self.heights = law.pmf(self.points), np.empty(0)
            self.probes = self.y
            return
        if self.period:
            edges = np.linspace(0, PERIOD, 200_001)
        else:
            edges = np.median(y) + self.scale * np.sinh(np.linspace(-9, 9, 400_001))
            edges = np.clip(edges, self.low, self.high)
        edges = np.unique(np.concatenate([edges, self.y, [0 if self.period else shift]]))
        middles = (edges[1:] + edges[:-1]) / 2
        self.heights = law.pdf(middles)
        self.cells = self.heights * np.diff(edges)
        self.atoms = law.pmf(self.y)
        points = np.concatenate([middles, self.y])
        order = np.argsort(points)
        self.points, self.masses = points[order], np.concatenate([self.cells, self.atoms])[order]
        self.probes = np.concatenate([self.y, edges[1:-1:997]])

    def mass_through(self, y):
        return np.append(0, np.cumsum(self.masses))[np.searchsorted(self.points, y, "right")]

    def mass_within(self, low, high):
        inside = (self.points >= low, self.points <= high)
        return self.masses[np.logical_and(*inside) if low <= high else np.logical_or(*inside)].sum()

    def distance(self, a, b):
        return np.abs((a - b + PERIOD / 2) % PERIOD - PERIOD / 2 if self.period else a - b)

    @property
    def heaviest(self):
        return self.law.pmf(self.y).max()


@pytest.fixture(
    scope="module", params=CASES, ids=lambda c: "-".join(map(str, [c[0].__name__, *c[1:]]))
)
def case(request):
    return Case(*request.param)


def test_density_and_atoms_add_up_to_the_cdf(case):
    assert case.masses.min() >= 0
    assert case.masses.sum() == pytest.approx(1, abs=2e-4)
    assert_allclose(case.law.cdf(case.probes), case.mass_through(case.probes), atol=2e-4)


def test_cdf_rises_from_zero_to_one_and_ccdf_is_the_rest(case):
    y = np.concatenate([[-np.inf], case.points[::20], [np.inf]])
    cdf = case.law.cdf(y)
    assert cdf[0] == 0
    assert cdf[-1] == 1
    assert np.diff(cdf).min() > -1e-14
    assert_allclose(cdf + case.law.ccdf(y), 1, atol=1e-12)


def test_icdf_is_the_first_value_that_reaches_the_level(case):
    law, p = case.law, np.concatenate([[1e-9, 1e-5], np.linspace(0.001, 0.999, 999), [1 - 1e-7]])
    y = law.icdf(p)
    assert np.diff(y).min() >= 0
    assert (law.cdf(y) >= p - 1e-10).all()
    assert (law.cdf(y) - law.pmf(y) <= p + 1e-10).all()
    atoms = case.y[law.pmf(case.y) > 1e-9]
    assert_array_equal(law.icdf(law.cdf(atoms)), atoms)


def test_iccdf_is_the_first_value_that_leaves_no_more_than_the_level(case):
    law, p = case.law, np.concatenate([[1e-7], np.linspace(0.001, 0.999, 999), [1 - 1e-5]])
    y = law.iccdf(p)
    assert np.diff(y).max() <= 0
    assert (law.ccdf(y) <= p + 1e-10).all()
    assert (law.ccdf(y) + law.pmf(y) >= p - 1e-10).all()
    atoms = case.y[law.pmf(case.y) > 1e-9]
    assert_array_equal(law.iccdf(law.ccdf(atoms)), atoms)


def test_logarithms_and_normal_scores_are_those_of_the_cdf(case):
    law, y = case.law, np.concatenate([case.probes, [-np.inf, -1e30, 1e30, np.inf]])
    rounding = {"rtol": 1e-10, "atol": 1e-12 * (bool(case.period) or case.discrete)}
    assert_allclose(np.exp(law.logcdf(y)), law.cdf(y), **rounding)
    assert_allclose(np.exp(law.logccdf(y)), law.ccdf(y), **rounding)
    assert_allclose(ndtr(law.zscore(y)), law.cdf(y), **rounding)
    assert_allclose(ndtr(-law.zscore(y)), law.ccdf(y), **rounding)


def test_expect_is_the_sum_over_density_and_atoms(case):
    law, middle = case.law, case.law.icdf(0.63)
    for f in (np.cos, np.square, np.abs, lambda z: z.clip(0.2, 1)):
        expected = case.masses @ f(case.distance(case.points, middle) / case.scale)
        found = law.expect(lambda y, f=f: f(case.distance(y, middle) / case.scale))
        assert found == pytest.approx(expected, rel=5e-4, abs=2e-4)
    assert law.expect(np.ones_like) == pytest.approx(1, abs=1e-12)
    if not case.period:
        assert law.expect(lambda y: y) == pytest.approx(law.mean(), abs=1e-5 * case.scale)
    for value in law.quantiles([0.001, 0.2, 0.5, 0.77, 0.999]):
        assert law.expect(np.less_equal, value) == pytest.approx(law.cdf(value), abs=2e-3)
    atom = case.y[law.pmf(case.y).argmax()]
    if case.heaviest > 0.01:
        assert law.expect(np.equal, atom) == pytest.approx(case.heaviest, abs=1e-12)


def test_expected_shortfall_is_the_mean_of_the_upper_quantiles(case):
    law, levels = case.law, np.array([0, 0.1, 0.5, 0.9, 0.99])
    if case.period:
        with pytest.raises(ValueError, match="not defined for an angle"):
            law.expected_shortfall(0.9)
        return
    through = np.cumsum(case.masses / case.masses.sum())
    parts = np.diff(np.maximum(through, levels[:, None]), prepend=levels[:, None])
    expected = parts @ case.points / (1 - levels)
    assert_allclose(law.expected_shortfall(levels), expected, atol=1e-3 * case.scale)
    assert law.expected_shortfall(1) == law.support()[1]


def test_levels_zero_and_one_give_the_ends_of_the_support(case):
    ends = case.y[case.law.pmf(case.y) > 1e-11][[0, -1]] if case.discrete else [case.low, case.high]
    assert_array_equal(case.law.icdf([0, 1]), ends)
    assert_array_equal(case.law.iccdf([1, 0]), ends)
    assert_array_equal(case.law.support(), ends)


def test_draws_follow_the_cdf(case):
    draws = np.sort(case.law.sample(100_000, rng=0))
    shares = np.searchsorted(draws, case.probes, "right") / len(draws)
    # Kolmogorov's statistic passes 2 / sqrt(n) less than once in a thousand.
    assert np.abs(shares - case.law.cdf(case.probes)).max() < 2 / np.sqrt(len(draws))
    assert np.isfinite(case.law.log_likelihood(draws)).all()


def test_moments_match_numerical_integration(case):
    if case.period:
        turn = (case.masses * np.exp(2j * np.pi * case.points / PERIOD)).sum()
        mean = np.angle(turn) / (2 * np.pi) * PERIOD
    else:
        mean = case.masses @ case.points
    assert case.distance(case.law.mean(), mean) < 2e-4 * case.scale
    variance = case.masses @ case.distance(case.points, mean) ** 2
    assert case.law.variance() == pytest.approx(variance, rel=5e-4)
    assert case.law.standard_deviation() == pytest.approx(np.sqrt(variance), rel=5e-4)


def test_crps_is_the_mean_distance_less_half_that_between_draws(case):
    if case.period:
        bins = 36_000
        binned = np.bincount(
            np.rint(case.points / PERIOD * bins).astype(int) % bins, case.masses, bins
        )
        gaps = np.fft.irfft(np.abs(np.fft.rfft(binned)) ** 2)
        between = gaps @ case.distance(np.arange(bins) * PERIOD / bins, 0)
    else:
        cdf = np.cumsum(case.masses / case.masses.sum())[:-1]
        between = 2 * (cdf * (1 - cdf)) @ np.diff(case.points)
    y = [*case.y[:: len(case.y) // 4], case.y[0] - 3.3 * case.scale, case.y[-1] + 9.1 * case.scale]
    expected = [case.masses @ case.distance(case.points, v) - between / 2 for v in y]
    assert_allclose(case.law.crps(y), expected, rtol=5e-4)


def test_mode_is_the_highest_point(case):
    mode = case.law.mode()
    if case.law.pmf(mode) > 0:
        assert case.law.pmf(mode) >= case.heaviest * (1 - 1e-3 * case.whole)
    else:
        assert case.law.pdf(mode) >= case.heights.max() * (1 - 1e-3)


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9, 0.99])
def test_hdr_holds_its_mass_where_the_density_is_highest(case, level):
    region = case.law.hdr(level)
    mass = sum(case.mass_within(*ends) for ends in region)
    needs_atoms = case.discrete or case.whole or level < case.atoms.sum()
    # A region takes an atom whole.
    excess = needs_atoms * case.heaviest
    # A wide region of whole numbers is rounded outwards at each end.
    excess *= 2 * len(region) if case.whole else 1
    # The table can misplace half a cell at each end.
    slack = 3e-4 + (0 if case.whole else len(region) * case.cells.max())
    assert level - slack <= mass <= level + slack + excess

    y = case.probes[:, None]
    above, below = y >= region[:, 0], y <= region[:, 1]
    inside = np.where(region[:, 0] <= region[:, 1], above & below, above | below).any(axis=1)
    atom = case.law.pmf(case.probes) > 0
    found = case.law.hdr_level(case.probes)
    assert (found[~inside] >= level - 1e-3).all()
    assert (found[inside & (atom | (not case.discrete))] <= mass + 1e-3).all()
    heights = case.law.pmf(case.probes) if needs_atoms else case.law.pdf(case.probes)
    ranked = atom if needs_atoms else ~atom
    lowest = heights[inside & ranked].min(initial=np.inf)
    assert lowest >= 0.97 * heights[~inside & ranked].max(initial=0)


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_interval_is_central(case, level):
    law = case.law
    low, high = law.interval(level)
    slack = 3e-4 + law.pmf(low) + law.pmf(high)
    assert level - 3e-4 <= case.mass_within(low, high) <= level + slack
    median = law.median()
    assert abs(case.mass_within(low, median) - level / 2) <= slack + law.pmf(median)
    if case.period and level == 0.9 and case.heaviest < 0.2:
        assert case.distance(np.array([low, high]), case.shift).max() < 90
        assert case.shift or low > high


def test_several_intervals_are_each_one(case):
    levels = [0, 0.9, 1, 0.5]
    assert_array_equal(
        np.transpose(case.law.interval(levels)), list(map(case.law.interval, levels))
    )


def test_logpdf_is_finite_throughout_the_support(case):
    y = np.concatenate([case.probes, [-1e300, -1e30, 1e30, 1e300]])
    found = case.law.logpdf(y)
    inside = (y >= case.low) & (y <= case.high)
    assert_array_equal(np.isfinite(found), (inside | bool(case.period)) & (not case.discrete))
    assert_allclose(np.exp(found), case.law.pdf(y), rtol=1e-11, atol=1e-300)


@pytest.mark.parametrize("y", [10.0, 1e3, 1e20])
def test_ccdf_keeps_its_precision_far_out(y):
    law = KernelConditionalDensity(1.0).fit([[0], [0]], [-1, 1]).predict_distribution([[0]])
    assert law.ccdf(y) > 0
    assert_allclose(law.ccdf(y), law.cdf(-y), rtol=1e-12)
    assert_allclose(law.icdf(law.cdf(-y)), -y, rtol=1e-9)
