"""The gradients that train the regressor match finite differences, and its search is exact."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from condist._base.native import core
from condist._input.response import Axis
from condist._regressor.model.centres import LocalCentre
from condist._regressor.training.local import _Parameters

ROWS, QUERIES, D = 150, 13, 4
# Slopes, curved coordinates, and whether it is kriging.
FITS = {
    "constant": (0, 0, False),
    "line": (3, 0, False),
    "quadratic": (4, 3, False),
    "kriging": (3, 0, True),
}


def single(values):
    """The core stores rows in single precision."""
    return values.astype(np.float32).astype(np.float64)


def differences(loss, point, step=1e-6):
    moves = step * np.eye(point.size).reshape(point.size, *point.shape)
    slopes = [(loss(point + move) - loss(point - move)) / (2 * step) for move in moves]
    return np.reshape(slopes, point.shape)


def assert_slopes(found, loss, point):
    expected = differences(loss, np.asarray(point, float))
    assert_allclose(found, expected, rtol=1e-4, atol=1e-6)


def by_matrix(form, matrix):
    return 2 * matrix * form if matrix.ndim == 1 else 2 * matrix @ form.reshape(matrix.shape)


def location_problem(kind, outputs, full):
    """A centre, and the loss and gradient of any centre, with the neighbours held fixed."""
    rng = np.random.default_rng(0)
    linear, curved, kriging = FITS[kind]
    points, weight = single(rng.normal(size=(ROWS, D))), single(rng.uniform(0.5, 2, ROWS))
    values = single(np.sin(points[:, :outputs]) + 0.3 * rng.normal(size=(ROWS, outputs)))
    matrix = rng.uniform(0.5, 1.5, D)
    if full:
        matrix = np.diag(matrix) + 0.2 * rng.normal(size=(D, D))
    ridge = rng.uniform(0.3, 2, linear + curved * (curved + 1) // 2)
    start = LocalCentre(np.arange(D), linear, curved, 30, False, kriging, matrix, 1.5, 0.1, ridge)
    # Every other query leaves part of its weight behind, as a tied row does.
    every, rows = np.arange(ROWS), np.arange(QUERIES)
    own = values + 0.2 * (every % 2)[:, None]
    exclusions = core.Exclusions(every, every // 2, weight / (1 + every % 2), own, weight, 1)
    index = core.NeighbourIndex(points, weight, values, matrix, 1, exclusions)
    held_out, importance = core.HeldOutQueries(rows // 2, 0 * rows, 1), rng.uniform(0.5, 2, QUERIES)
    return start, lambda centre: centre.native.gradient(
        index, points[rows], held_out, own[rows], importance, 0.1, 1
    )


@pytest.mark.parametrize("full", [False, True], ids=["diagonal", "full"])
@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("kind", FITS)
def test_location_gradient(kind, outputs, full):
    centre, gradient = location_problem(kind, outputs, full)
    by = gradient(centre)
    assert np.abs(by.form).min() > 0
    slopes = {"matrix": by_matrix(by.form, centre.matrix), "decay": by.decay, "spike": by.spike}
    for name, found in (slopes | {"ridge": by.ridge}).items():

        def loss(value, name=name):
            return gradient(replace(centre, **{name: value})).loss

        assert_slopes(found, loss, getattr(centre, name))


@pytest.mark.parametrize("group", [[0, 1, 2, 3], [5, 5, 2, 7]], ids=["apart", "shared"])
@pytest.mark.parametrize("kind", FITS)
def test_chain_rule_to_the_trained_vector(kind, group):
    start, gradient = location_problem(kind, 2, full=False)
    parameters = _Parameters(start, np.array(group))
    # Training never moves a shear's diagonal, which would repeat a scale.
    free = parameters.fill(1, parameters.off_diagonal.ravel(), 1, 1, 1)
    vector = parameters.origin() + 0.1 * free * np.random.default_rng(1).normal(size=len(free))
    centre = parameters.centre(vector)
    found = parameters.chain(centre, gradient(centre))
    assert_slopes(found, lambda v: gradient(parameters.centre(v * free)).loss, vector)


def identity(low, high, period=0.0):
    return core.Transform(low, high - low, np.array([low, high]), Axis(period).native(), 0, 1)


LINE, BOUNDED, CIRCLE = identity(-99, 99), identity(0, 2 * np.pi), identity(0, 2 * np.pi, 2 * np.pi)


@pytest.mark.parametrize("atoms", [0, 0.3], ids=["smooth", "atoms"])
@pytest.mark.parametrize("derived", [0, 2])
@pytest.mark.parametrize(
    "axes",
    [[LINE], [BOUNDED], [CIRCLE]],
    ids=["line", "bounded", "angle"],
)
def test_shape_gradient(axes, derived, atoms):
    rng, q = np.random.default_rng(0), len(axes)
    points = single(rng.normal(size=(ROWS + QUERIES, D)))
    # Twins of two queries, which differ from them only in what is derived.
    points[:2, : D - derived] = points[-2:, : D - derived]
    y, centre = rng.uniform(0, 2 * np.pi, (2, len(points), q))
    # Moved responses cross a bound, but not the other bound too once reflected.
    centre, log_scale = 1.5 + centre / 2, 0.1 * rng.normal(size=y.shape)
    is_atom = rng.random(y.shape) < atoms
    y[is_atom] = 1.0
    scales, adjustments = rng.uniform(0.5, 1.5, D), rng.uniform(0.1, 0.5, (q, 3))
    lent, asked = slice(ROWS), slice(ROWS, None)
    rows, queries = (core.Positions(points[s], centre[s], log_scale[s]) for s in (lent, asked))
    weight = rng.uniform(0.5, 2, ROWS)
    donors = core.Donors(
        rows, weight, np.ones(ROWS), 0, y[lent], y[lent], is_atom[lent], axes, scales, 1
    )
    directions = rng.normal(size=(QUERIES, 2))
    importance = rng.uniform(0.5, 2, QUERIES)

    def gradient(scales=scales, decay=1.5, spike=0.01, adjustments=adjustments):
        moves = [core.Adjustment(*row) for row in adjustments]
        shape = core.Shape(core.Metric(scales, decay, spike, derived), 40, moves, 1, 1)
        return donors.gradient(shape, queries, y[asked], directions, importance, 1)

    by = gradient()
    moves = [(by.adjustment.shift, by.adjustment.stretch, by.adjustment.scaling)]
    assert np.abs(moves).min() > 0
    assert_slopes(by_matrix(by.form, scales), lambda v: gradient(scales=v).loss, scales)
    assert_slopes(by.decay, lambda v: gradient(decay=v).loss, 1.5)
    assert_slopes(by.spike, lambda v: gradient(spike=v).loss, 0.01)
    assert_slopes(moves, lambda v: gradient(adjustments=v).loss, adjustments)


@pytest.mark.parametrize("layout", ["spread", "clustered", "tied"])
@pytest.mark.parametrize("full", [False, True], ids=["diagonal", "full"])
@pytest.mark.parametrize(
    ("n", "d", "wanted"), [(1, 2, 5), (17, 2, 40), (3000, 2, 1), (3000, 3, 70), (2000, 24, 300)]
)
def test_neighbours_match_brute_force(n, d, wanted, full, layout):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(n + 20, d))
    if layout == "clustered":
        points = 0.1 * points + rng.normal(size=(5, d))[rng.integers(0, 5, len(points))]
    points = single(points.round() if layout == "tied" else points)
    points, queries = points[:n], np.vstack([points[n:], points[:3], np.full(d, 30.0)])
    matrix = rng.normal(size=(d, d)) if full else rng.uniform(0.1, 2, d)
    zeros = np.zeros((n, 1))
    positions = core.Positions(points, zeros, zeros)
    donors = core.Donors(
        positions, np.ones(n), np.ones(n), 0, zeros, zeros, zeros, [LINE], matrix, 1
    )
    shape = core.Shape(core.Metric(matrix, 1.0, 0.0), wanted, [core.Adjustment(0, 0, 0)], 1, 1)
    rows, weights = donors.weights(shape, queries, 1)

    gaps = points - queries[:, None]
    distances = np.linalg.norm(gaps @ matrix.T if full else gaps * matrix, axis=2)
    found = np.sort(np.take_along_axis(distances, rows, axis=1))
    assert_allclose(found, np.sort(distances)[:, :wanted], rtol=1e-5, atol=1e-5)
    assert_array_equal([len(set(row)) for row in rows], min(n, wanted))
    assert_allclose(weights.sum(axis=1), 1)
