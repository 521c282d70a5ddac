"""Seeded property tests at extreme scales, on small tables full of ties."""

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import condist

pytestmark = pytest.mark.filterwarnings("ignore::condist.SupportWarning")
quick = settings(max_examples=120, derandomize=True, database=None, deadline=None)

kernels = st.sampled_from(list(oracle.POWERS))
degrees = st.integers(0, 3)
# Powers of two, about 1e±150, rescale without rounding and so keep rows on their windows' edges.
scales = st.sampled_from([2.0**-498, 2.0**-60, 1.0, 2.0**60, 2.0**498])
lattice = st.integers(-4, 4).map(lambda k: k / 4)
wild = st.sampled_from([0.0, 1e-150, -1e-150, 1.0, 1 + 2**-52, -3.0, 1e9, 1e150, -1e150])
wild_widths = st.sampled_from([1e-150, 1e-9, 1.0, 1e9, 1e150])


@st.composite
def tables(draw, values):
    n, m, d = draw(st.integers(1, 20)), draw(st.integers(1, 4)), draw(st.integers(1, 3))
    return tuple(draw(arrays(float, shape, elements=values)) for shape in ((n, d), n, (m, d)))


@quick
@given(tables(lattice), degrees, kernels, st.sampled_from([None, 2.0]))
def test_degenerate_tables_match_the_oracle(data, degree, kernel, period):
    x, _, queries = data
    options = {"bandwidth": 0.75, "degree": degree, "kernel": kernel, "period": period}
    found = condist.lp_weights(x, queries, fallback="zero", **options)
    expected = oracle.lp_weights(x, queries, **options)
    assert_array_equal(found.valid, expected.valid)
    assert_allclose(found.weights.toarray(), expected.weights, atol=1e-9)


@quick
@given(tables(lattice), degrees, kernels, st.tuples(scales, scales, scales), scales)
def test_lp_ignores_units(data, degree, kernel, units, unit_y):
    x, y, queries = data
    unit, t = np.array(units[: x.shape[1]]), np.linspace(-1, 1, 9)
    plain = {"bandwidth": 0.5, "degree": degree, "kernel": kernel}
    scaled, moved = plain | {"bandwidth": 0.5 * unit}, (x * unit, y * unit_y, queries * unit)
    assert_allclose(
        condist.lp_mean(*moved, **scaled) / unit_y, condist.lp_mean(*data, **plain), atol=1e-9
    )
    assert_allclose(
        condist.lp_cdf(*moved, t * unit_y, **scaled),
        condist.lp_cdf(x, y, queries, t, **plain),
        atol=1e-9,
    )


@quick
@given(tables(lattice), kernels, scales, scales, scales, st.booleans())
def test_the_density_scales_with_its_units(data, kernel, unit, unit_y, unit_weight, periodic):
    x, y, queries = data

    def density(function, a, b, c, **more):
        return b * function(
            x * a,
            y * b,
            queries * a,
            np.linspace(-1, 1, 9) * b,
            bandwidth_x=0.5 * a,
            bandwidth_y=0.75 * b,
            period_x=a if periodic else None,
            period_y=b if periodic else None,
            sample_weight=np.linspace(0.5, 1.5, len(x)) * c,
            kernel=kernel,
            grid=True,
            **more,
        )

    assert_allclose(
        density(condist.periodic_density, unit, unit_y, unit_weight, fallback="zero"),
        density(oracle.periodic_density, 1, 1, 1),
        atol=1e-9,
    )


@quick
@given(tables(wild), degrees, kernels, wild_widths, st.none() | wild_widths, st.data())
def test_widening_always_gives_a_law(data, degree, kernel, bandwidth, period, more):
    x, y, queries = data
    weight = more.draw(st.none() | arrays(float, len(x), elements=wild_widths))
    options = {"bandwidth": bandwidth, "degree": degree, "kernel": kernel, "period": period}
    options["sample_weight"] = weight
    weights = condist.lp_weights(x, queries, **options).weights.toarray()
    assert_allclose(weights.sum(axis=1), 1, atol=1e-6)
    mean = condist.lp_mean(x, y, queries, **options)
    assert_allclose(mean, weights @ y, atol=1e-6 * np.abs(y).max())
    cdf = condist.lp_cdf(x, y, queries, np.r_[-np.inf, np.sort(y)], **options)
    assert np.all(np.diff(cdf) >= 0)
    assert_array_equal(cdf[:, [0, -1]], [[0, 1]] * len(queries))
    quantiles = condist.lp_quantile(x, y, queries, [0, 0.3, 0.7, 1], **options)
    assert np.all(np.diff(quantiles) >= 0)
    assert np.isin(quantiles, y).all()


@quick
@given(tables(wild), kernels, wild_widths, wild_widths)
def test_widening_always_gives_a_density(data, kernel, bandwidth_x, bandwidth_y):
    x, y, queries = data
    options = {"bandwidth_x": bandwidth_x, "bandwidth_y": bandwidth_y, "kernel": kernel}
    found = condist.periodic_density(
        x, y, queries, y, period_x=None, period_y=None, grid=True, **options
    )
    assert np.all(found.max(axis=1) > 0)
    assert np.all((found >= 0) & (found * bandwidth_y <= oracle.HEIGHTS[kernel] * (1 + 1e-9)))
