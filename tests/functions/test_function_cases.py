"""Worked cases and properties of the functions, with each place where a literal reading fails."""

import numpy as np
import oracle
import pytest
from builds import every_build
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import condist


@every_build
@pytest.mark.parametrize("kernel", oracle.POWERS)
@pytest.mark.parametrize(("d", "degree"), [(1, 0), (1, 4), (2, 3), (3, 2), (6, 1)])
def test_weights_reproduce_polynomials(lib, d, degree, kernel):
    rng = np.random.default_rng(d)
    x, queries = rng.random((2000, d)), rng.uniform(0.1, 0.9, (200, d))
    found = lib.lp_weights(x, queries, bandwidth=0.45, degree=degree, kernel=kernel)
    alphas = oracle.multi_indices(d, degree)
    assert_allclose(
        found.weights @ oracle.basis(x, alphas), oracle.basis(queries, alphas), atol=1e-10
    )


@every_build
@pytest.mark.parametrize("offset", [0, 1e9])
def test_the_box_is_closed(lib, offset):
    edges = np.array([-0.75, 0.75]) + offset
    x = np.r_[edges, np.nextafter(edges, [-np.inf, np.inf]), offset]
    found = lib.lp_weights(x, [offset] * 50, bandwidth=0.75, degree=0)
    assert_allclose(found.weights.toarray(), [[1 / 3, 1 / 3, 0, 0, 1 / 3]] * 50)


@every_build
def test_a_quantile_is_the_first_crossing(lib):
    # A line through x = 1, 2, 3, 4, read at 0.5, weighs them 0.85, 0.45, 0.05 and -0.35.
    x, y, options = [1, 2, 3, 4], [10, 30, 40, 20], {"bandwidth": 4, "threshold": 0}
    t = [5, 10, 20, 30, 40]
    raw = lib.lp_cdf(x, y, [0.5], t, monotone=False, **options)
    assert_allclose(raw, [[0, 0.85, 0.5, 0.95, 1]])
    assert_allclose(lib.lp_cdf(x, y, [0.5], t, **options), [[0, 0.85, 0.85, 0.95, 1]])
    levels = [0, 0.6, 0.85, 0.9, 0.96, 1]
    assert_array_equal(lib.lp_quantile(x, y, [0.5], levels, **options), [[10, 10, 10, 30, 40, 40]])


@every_build
def test_tied_responses_are_summed_before_the_comparison(lib):
    x, y, options = [1, 2, 3, 4], [10, 30, 40, 10], {"bandwidth": 4, "threshold": 0}
    assert_array_equal(lib.lp_quantile(x, y, [0.5], [0.5, 0.6], **options), [[10, 30]])
    assert_allclose(lib.lp_cdf(x, y, [0.5], [10], **options), [[0.5]])


@every_build
@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("n", [10, 49, 1000, 30_000])
def test_equal_weights_reach_their_levels(lib, n, degree):
    y = np.arange(1.0, n + 1)
    found = lib.lp_quantile(np.linspace(-1, 1, n), y, [0], y / n, bandwidth=1, degree=degree)
    assert_array_equal(found[0], y)


@every_build
def test_levels_0_and_1_skip_rows_without_mass(lib):
    options = {"bandwidth": 1, "degree": 0, "kernel": "epanechnikov"}
    found = lib.lp_quantile([-1, -0.5, 0.5, 1], [1, 2, 3, 4], [0], [0, 1], **options)
    assert_array_equal(found, [[2, 3]])


@every_build
def test_lp_uses_the_nearest_image_once(lib):
    options = {"bandwidth": 1, "period": 1}
    found = lib.lp_weights([0.0, 0.5, 0.875], [0, 3], degree=0, **options)
    assert_allclose(found.weights.toarray(), 1 / 3)
    # The row opposite the query counts as lying before it.
    assert_allclose(lib.lp_mean([0.5, 0.25], [-2, 1], [0], **options), 0, atol=1e-12)
    assert_allclose(lib.lp_mean([0.0, 0.75], [-2, 1], [0.5], **options), 0, atol=1e-12)


@every_build
@pytest.mark.parametrize("bandwidth", [0.1, 0.7, 1.0, 3.3])
def test_the_density_has_mass_1_until_it_is_clipped(lib, bandwidth):
    x, y = np.random.default_rng(0).random((2, 50))
    points = np.arange(4000) / 4000
    options = {"bandwidth_x": bandwidth, "bandwidth_y": bandwidth, "grid": True}
    whole = lib.periodic_density(x, y, [0.3], points, **options)
    assert whole.mean() == pytest.approx(1, abs=1e-5)
    clipped = lib.periodic_density(x, y, [0.3], points, max_density=0.9, **options)
    assert_array_equal(clipped, np.minimum(whole, 0.9))


@every_build
def test_the_denominator_must_reach_half_the_bound(lib):
    options = {"bandwidth_x": 0.25, "bandwidth_y": 0.25, "kernel": "box", "fallback": "zero"}
    for bound, expected in (4, 2), (4.000001, 0):
        found = lib.periodic_density([0], [0], [0], [0], min_density=bound, **options)
        assert_allclose(found, [expected])


@every_build
@pytest.mark.parametrize("degree", [1, 2, 3])
def test_tied_covariates_need_no_slope(lib, degree):
    x, y = np.repeat([0.3, 5.0], 4), np.arange(8.0)
    x[0] = 0.1 + 0.2
    found = lib.lp_mean(x, y, [0.3, 5.0, 0.5], bandwidth=1, degree=degree, fallback="nan")
    assert_allclose(found, [1.5, 5.5, np.nan])


@every_build
def test_a_fit_noisier_than_one_row_fails(lib):
    assert_array_equal(lib.lp_weights([0, 1], [0, 0.5, 1.01], bandwidth=2).valid, [1, 1, 0])
    assert lib.lp_weights([0, 1], [1.01], bandwidth=2, sample_weight=[2, 2]).valid
    assert not lib.lp_weights([0, 1], [1.01], bandwidth=2, sample_weight=[2.5, 2.5]).valid


@every_build
@pytest.mark.parametrize("fallback", ["zero", "widen"])
def test_whole_weights_count_repeated_rows(lib, fallback):
    rng = np.random.default_rng(0)
    x, y, counts = rng.random((60, 2)), rng.random(60), rng.integers(4, size=60)
    queries, options = rng.random((200, 2)), {"bandwidth": 0.15, "fallback": fallback}
    repeated = x.repeat(counts, axis=0), y.repeat(counts)
    assert_allclose(
        lib.lp_cdf(x, y, queries, y, sample_weight=counts, **options),
        lib.lp_cdf(*repeated, queries, y, **options),
        atol=1e-9,
    )
    options = {"bandwidth_x": 0.05, "bandwidth_y": 0.3, "fallback": fallback, "grid": True}
    assert_allclose(
        lib.periodic_density(x, y, queries, y, sample_weight=counts, **options),
        lib.periodic_density(*repeated, queries, y, **options),
        atol=1e-9,
    )


@every_build
def test_a_large_offset_in_y_costs_no_precision(lib):
    rng = np.random.default_rng(0)
    x, y, queries = rng.random(3000), rng.integers(1024, size=3000) / 1024, rng.random(50)
    plain = lib.lp_mean(x, y, queries, bandwidth=0.1, degree=3)
    moved = lib.lp_mean(x, y + 1e9, queries, bandwidth=0.1, degree=3)
    assert_allclose(moved - 1e9, plain, rtol=0, atol=2 * np.spacing(1e9))


class TestFallback:
    x = np.linspace(0, 1, 41)
    y = 100 + 3 * x
    queries = (0.5, 1.2, -50.0)

    def answers(self, **options):
        lp = {"bandwidth": 0.1, **options}
        density = {"bandwidth_x": 0.1, "bandwidth_y": 5, "period_x": None, "period_y": None}
        data = self.x, self.y, self.queries
        return {
            "weights": lambda: condist.lp_weights(self.x, self.queries, **lp).weights.sum(axis=1),
            "mean": lambda: condist.lp_mean(*data, **lp),
            "cdf": lambda: condist.lp_cdf(*data, [-1e-300, 0], **lp),
            "quantile": lambda: condist.lp_quantile(*data, [0, 0.5, 1], **lp),
            "sample": lambda: condist.lp_sample(*data, 3, rng=0, **lp).T,
            "density": lambda: condist.periodic_density(*data, [101] * 3, **density, **options),
        }

    @pytest.mark.filterwarnings("error")
    def test_zero_is_a_silent_point_mass(self):
        for name, call in self.answers(fallback="zero").items():
            assert np.all(call()[1:] == ([0, 1] if name == "cdf" else 0)), name

    @pytest.mark.parametrize("options", [{}, {"fallback": "nan"}], ids=["widen", "nan"])
    def test_one_warning_points_at_the_caller(self, options):
        exact = self.answers(fallback="zero")
        for name, call in self.answers(**options).items():
            with pytest.warns(condist.SupportWarning, match="2 of 3 queries") as caught:
                found = call()
            assert [warning.filename for warning in caught] == [__file__]
            assert_allclose(found[0], exact[name]()[0])
            assert np.all(np.isnan(found[1:]) if options else np.isfinite(found[1:])), name

    @every_build
    def test_widening_keeps_the_degree_if_it_can(self, lib):
        found = lib.lp_mean(self.x, self.y, self.queries, bandwidth=0.1)
        assert_allclose(found[:2], [101.5, 103.6])
        assert 100 <= found[2] <= 103
        assert_array_equal(lib.lp_weights(self.x, self.queries, bandwidth=0.1).valid, [1, 0, 0])

    @every_build
    def test_widening_stays_local(self, lib):
        weights = lib.lp_weights(self.x, [0.51], bandwidth=1e-6).weights
        assert np.abs(self.x[weights.indices] - 0.51).max() < 0.06

    @every_build
    def test_an_unreachable_threshold_is_dropped(self, lib):
        assert_allclose(lib.lp_mean(self.x, self.y, [0.5], bandwidth=0.11, threshold=1e9), 101.5)
        options = {"bandwidth_x": 0.1, "bandwidth_y": 0.2}
        assert_allclose(
            lib.periodic_density(self.x, self.x, [0.5], [0.5], min_density=1e9, **options),
            oracle.periodic_density(self.x, self.x, [0.5], [0.5], **options),
        )

    @every_build
    @pytest.mark.parametrize("kernel", oracle.POWERS)
    def test_a_widened_answer_does_not_depend_on_its_batch(self, lib, kernel):
        rng = np.random.default_rng(0)
        x, queries = rng.normal(size=(400, 2)), 3 * rng.normal(size=(150, 2))
        options = {"bandwidth": 0.2, "degree": 2, "kernel": kernel}
        found = lib.lp_weights(x, queries, **options)
        weights = found.weights.toarray()
        assert found.valid.mean() < 0.2
        assert_allclose(weights.sum(axis=1), 1)
        assert np.all(np.sum(weights**2, axis=1) <= 1 + 1e-8)
        for i in range(0, 150, 15):
            alone = lib.lp_weights(x, queries[[i]], **options).weights.toarray()
            assert_allclose(alone[0], weights[i], atol=1e-9)


@every_build
@pytest.mark.parametrize("degree", [0, 1, 2])
def test_draws_follow_the_cdf(lib, degree):
    rng = np.random.default_rng(degree)
    x = rng.random(300)
    y, queries = (5 * x + rng.normal(size=300)).round(1), [0.0, 0.5, 1.0]
    values, options = np.unique(y), {"bandwidth": 0.3, "degree": degree}
    draws = lib.lp_sample(x, y, queries, 50_000, rng=1, **options)
    masses = np.diff(lib.lp_cdf(x, y, queries, values, **options), prepend=0)
    for column, mass in zip(draws.T, masses, strict=True):
        counts = (column[:, None] == values).sum(axis=0)
        held = mass > 1e-12
        assert counts[held].sum() == len(draws)
        assert stats.chisquare(counts[held], len(draws) * mass[held]).pvalue > 1e-3
    assert abs(stats.spearmanr(draws[:, 0], draws[:, 1]).statistic) < 0.02


def test_draws_come_from_the_generator():
    x = np.linspace(0, 1, 50)

    def draws(rng):
        return condist.lp_sample(x, x, [0.2, 0.8], 20, bandwidth=0.2, rng=rng)

    generator = np.random.default_rng(3)
    assert draws(3).shape == (20, 2)
    assert_array_equal(draws(generator), draws(3))
    assert not np.array_equal(draws(generator), draws(3))
