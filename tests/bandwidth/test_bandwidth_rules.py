import itertools

import numpy as np
import oracle
import pytest
from pytest import approx

import condist
from condist import bandwidth


def test_worked_values():
    assert bandwidth.separate_rate(4096, 2, 1, 2, 1) == approx((8**-0.5, 1 / 8, 1 / 2))
    assert bandwidth.separate_rate(999, 1, 2, 1, 2) == approx((999**-0.25, 999**-0.125, 1 / 2))
    assert bandwidth.joint_rate(999, 2, 1, 2) == approx((999 ** (-1 / 7), 999 ** (-1 / 7), 4 / 7))


@pytest.mark.parametrize(("beta", "degree"), [(0.5, 0), (1, 0), (1.01, 1), (2, 1), (3, 2)])
def test_lp_rate(beta, degree):
    rule = bandwidth.lp_rate(5000, 3, beta)
    assert rule.degree == degree
    # The rule balances the bias against the noise.
    assert rule.bandwidth**beta == approx((5000 * rule.bandwidth**3) ** -0.5)
    assert rule.bandwidth**beta == approx(5000**-rule.exponent)


@pytest.mark.parametrize(("d", "degree"), list(itertools.product((1, 2, 3), range(4))))
def test_lp_threshold_matches_quadrature(d, degree):
    nodes, weights = np.polynomial.legendre.leggauss(degree + 1)
    points = np.array(list(itertools.product((nodes + 1) / 2, repeat=d)))
    mass = np.prod(list(itertools.product(weights / 2, repeat=d)), axis=1)
    v = oracle.basis(points, oracle.multi_indices(d, degree))
    least = np.linalg.eigvalsh((v.T * mass) @ v)[0]
    assert bandwidth.lp_threshold(d, degree, 0.8) == approx(0.4 * least, rel=1e-8)


def test_a_corner_has_twice_the_threshold():
    side = (np.arange(200) + 0.5) / 200
    x, threshold = np.array(list(itertools.product(side, side))), bandwidth.lp_threshold(2, 1, 1)
    found = condist.lp_weights(x, [[0, 0]], bandwidth=0.25, threshold=threshold)
    assert found.valid
    assert found.min_eigenvalue == approx(2 * threshold, rel=1e-3)


@pytest.mark.parametrize(
    ("rule", "arguments", "name"),
    [
        (bandwidth.lp_rate, (0, 1, 1), "n"),
        (bandwidth.lp_rate, (9.5, 1, 1), "n"),
        (bandwidth.lp_rate, (9, 0, 1), "d"),
        (bandwidth.lp_rate, (9, 1, 0), "smoothness"),
        (bandwidth.lp_rate, (9, 1, np.inf), "smoothness"),
        (bandwidth.lp_threshold, (1, -1, 1), "degree"),
        (bandwidth.lp_threshold, (50, 5, 1), "degree"),
        (bandwidth.lp_threshold, (1, 1, -1), "min_density"),
        (bandwidth.separate_rate, (9, 1, 0, 1, 1), "q"),
        (bandwidth.separate_rate, (9, 1, 1, 2.5, 1), "smoothness_x"),
        (bandwidth.separate_rate, (9, 1, 1, 1, np.nan), "smoothness_y"),
        (bandwidth.joint_rate, (9, 1, 1, 3), "smoothness"),
    ],
)
def test_an_error_names_the_argument(rule, arguments, name):
    with pytest.raises((ValueError, TypeError), match=rf"^{name}\b"):
        rule(*arguments)
