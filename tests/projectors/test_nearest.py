"""Projections against independent solvers, closed forms and brute force."""

import itertools
import math

import numpy as np
import pytest
import qpsolvers
import torch
from scipy.optimize import minimize

from captum_constrained import NotMetWarning
from captum_constrained.problem.layout import Layout
from captum_constrained.projectors import (
    Ball,
    Bounds,
    Categories,
    Convex,
    DecreaseOnly,
    Frozen,
    Integer,
    Intersection,
    Linear,
    MaxChanged,
    OneHot,
    Pixels,
    Projector,
    Removal,
    Superpixels,
)
from captum_constrained.projectors.base import allowed_set
from captum_constrained.projectors.projection.implied import with_implied_bounds


def batch(*rows):
    return torch.tensor(rows, dtype=torch.float64)


def random_case(seed, rows=6, width=5, spread=2.0):
    random = np.random.default_rng(seed)
    origin = random.uniform(-1, 1, (rows, width))
    candidate = origin + spread * random.normal(size=origin.shape)
    return random, torch.tensor(candidate), torch.tensor(origin)


def slsqp(candidate, origin, inequalities, bounds=None):
    result = minimize(
        lambda z: 0.5 * ((z - candidate) ** 2).sum(),
        origin,
        jac=lambda z: z - candidate,
        constraints=[{"type": "ineq", "fun": f} for f in inequalities],
        bounds=bounds,
        method="SLSQP",
        options={"ftol": 1e-14, "maxiter": 500},
    )
    return result.x


def test_example_6_1():
    projected = Linear([[1, -1, 0]], [-1]).project(batch([4, 3, 6]), batch([2, 3, 6]))
    assert torch.allclose(projected, batch([3, 4, 6]), atol=1e-12)


@pytest.mark.parametrize("solver", [None, "daqp", "quadprog"])
@pytest.mark.parametrize("seed", range(25))
def test_rows_and_box_match_another_solver(seed, solver):
    random, candidate, origin = random_case(seed)
    count = random.integers(1, 9)
    A, b = random.normal(size=(count, 5)), random.uniform(0, 0.5, count)
    equal = np.arange(count) < seed % 3
    b[equal] = 0
    rule = Linear(A, b, equality=equal, change=True, solver=solver)
    projected = (rule & Bounds(-1, 1)).project(candidate, origin).numpy()
    for point, c, x in zip(projected, candidate.numpy(), origin.numpy(), strict=True):
        h = b + A @ x
        G, E = ((A[m], h[m]) if m.any() else (None, None) for m in (~equal, equal))
        box = -np.ones(5), np.ones(5)
        expected = qpsolvers.solve_qp(np.eye(5), -c, *G, *E, *box, solver="quadprog")
        np.testing.assert_allclose(point, expected, atol=1e-8)


@pytest.mark.parametrize("factor", [1e-9, 1e-6, 1, 1e6])
def test_fragile_rows(factor):
    # A duplicate row, and an equality written as two inequalities.
    A = np.array([[1, 1, 0], [1, 1, 0], [0, 1, -1], [0, -1, 1]]) * factor
    projected = Linear(A, np.array([1, 1, 0, 0]) * factor).project(
        batch([2, 2, 0]), batch([0, 0, 0])
    )
    assert torch.allclose(projected, batch([1, 0, 0]) + batch([-1, 1, 1]) / 3, atol=1e-9)


def test_columns_of_very_different_size():
    projected = Linear([[1e6, 1e-6]], [0]).project(batch([1e-6, 1e6]), batch([0, 0]))
    assert 1e6 * projected[0, 0] + 1e-6 * projected[0, 1] == pytest.approx(0, abs=1e-10)


def test_rows_computed_from_the_origin():
    _, candidate, origin = random_case(0)
    rule = Linear(lambda x: x[:, None], lambda x: x.square().sum(1))
    excess = ((origin * (candidate - origin)).sum(1) / origin.square().sum(1)).clamp(min=0)
    assert torch.allclose(rule.project(candidate, origin), candidate - excess[:, None] * origin)


def test_rows_on_a_whole_image():
    origin = torch.rand(1, 3, 299, 299, dtype=torch.float64)
    candidate = origin + 0.3 * torch.randn_like(origin) + 0.1
    channel_sums = torch.eye(3)[:, :, None, None].expand(3, 3, 299, 299)
    rule = Linear(channel_sums, 0, equality=True, change=True) & Bounds(0, 1)
    projected = rule.project(candidate, origin)
    for channel, wanted, start in zip(projected[0], candidate[0], origin[0], strict=True):
        low, high = -1.0, 1.0  # The answer shifts each channel by one amount, then clips it.
        for _ in range(45):
            shift = (low + high) / 2
            too_bright = (wanted - shift).clamp(0, 1).sum() > start.sum()
            low, high = (shift, high) if too_bright else (low, shift)
        assert torch.allclose(channel, (wanted - shift).clamp(0, 1), atol=1e-9)
    assert rule.contains(rule.project(candidate.float(), origin.float()), origin.float())


@pytest.mark.parametrize("seed", range(4))
def test_one_norm_ball_with_box_and_row_matches_a_qp_over_its_faces(seed):
    random, candidate, origin = random_case(seed, width=4)
    faces = np.array(list(itertools.product([-1.0, 1.0], repeat=4)))
    row = random.normal(size=(seed % 2, 4))
    rules = [Ball(0.8, norm=1), Bounds(-1, 1), Linear(row, 0.1, change=True)]
    projected = Intersection(rules).project(candidate, origin).numpy()
    G = np.vstack([faces, row])
    for point, c, x in zip(projected, candidate.numpy(), origin.numpy(), strict=True):
        h = G @ x + np.r_[[0.8] * 16, [0.1] * len(row)]
        expected = qpsolvers.solve_qp(
            np.eye(4), -c, G, h, lb=-np.ones(4), ub=np.ones(4), solver="daqp"
        )
        np.testing.assert_allclose(point, expected, atol=1e-4)


class Disc(Projector):
    convex = True

    def project(self, candidate, origin):
        return origin + (candidate - origin).renorm(2, 0, 0.9)


WEIGHTS = np.arange(1.0, 6.0)
CURVED = {
    "ball and box": ([Ball(0.9)], [lambda z, x: 0.81 - ((z - x) ** 2).sum()]),
    "two balls": (
        [Ball(0.9), Ball(2.3, center=0.0)],
        [lambda z, x: 0.81 - ((z - x) ** 2).sum(), lambda z, x: 2.3**2 - (z**2).sum()],
    ),
    "ball and row": (
        [Ball(0.9), Linear(WEIGHTS, -0.2, change=True)],
        [lambda z, x: 0.81 - ((z - x) ** 2).sum(), lambda z, x: -0.2 - WEIGHTS @ (z - x)],
    ),
    "ellipsoid": (
        [Convex(lambda d: (d**2 * torch.tensor(WEIGHTS)).sum(1) - 1, change=True)],
        [lambda z, x: 1 - (WEIGHTS * (z - x) ** 2).sum()],
    ),
    "two functions": (
        [Convex(lambda z: torch.stack([z.exp().sum(1) - 6, z[:, 0] ** 2 - z[:, 1]], 1))],
        [lambda z, x: 6 - np.exp(z).sum(), lambda z, x: z[1] - z[0] ** 2],
    ),
    "a user's convex set": ([Disc()], [lambda z, x: 0.81 - ((z - x) ** 2).sum()]),
}


@pytest.mark.parametrize("spread", [0.5, 3, 30])
@pytest.mark.parametrize("name", CURVED)
def test_curved_intersections_match_slsqp(name, spread):
    rules, functions = CURVED[name]
    _, candidate, origin = random_case(1, spread=spread)
    projected = Intersection([*rules, Bounds(-1, 1)]).project(candidate, origin).numpy()
    for point, c, x in zip(projected, candidate.numpy(), origin.numpy(), strict=True):
        bound = [lambda z, f=f, x=x: f(z, x) for f in functions]
        expected = slsqp(c, x, bound, [(-1, 1)] * 5)
        assert min(f(point) for f in bound) > -1e-6
        assert np.linalg.norm(point - c) == pytest.approx(np.linalg.norm(expected - c), abs=1e-5)
        np.testing.assert_allclose(point, expected, atol=3e-3)


def test_convex_function_with_kinks():
    _, candidate, origin = random_case(2)
    diamond = Convex(lambda change: change.abs().sum(1) - 1, change=True)
    expected = Ball(1.0, norm=1).project(candidate, origin)
    assert torch.allclose(diamond.project(candidate, origin), expected, atol=1e-3)


def test_infinity_ball_is_a_box():
    projected = Ball(1, norm=math.inf).project(batch([5, 0.5, -5]), batch([0, 0, 0]))
    assert projected.tolist() == [[1, 0.5, -1]]


@pytest.mark.parametrize("seed", range(12))
def test_domains_under_a_limit_match_brute_force(seed):
    random = np.random.default_rng(seed)
    k = int(random.integers(1, 4))
    origin = batch([random.integers(0, 3), 2, random.uniform(0, 3), *np.eye(3)[seed % 3]])
    origin[0, 0] += 5 * (seed % 4 == 0)  # Sometimes out of range, which uses up a change.
    candidate = origin + torch.tensor(random.normal(size=(1, 6)) * 2)
    drop = bool(seed % 2)
    rules = [
        Bounds(0, 3.5),
        Integer(0),
        Categories({1: [0.5, 2, 3, 9]}),
        OneHot(3, 4, 5, drop=drop),
    ]
    projected = Intersection([*rules, MaxChanged(k)]).project(candidate, origin)[0]
    x, c = origin[0].numpy(), candidate[0].numpy()
    levels = [*np.eye(3), *([np.zeros(3)] * drop)]
    options = itertools.product(range(4), [0.5, 2, 3], [x[2], c[2].clip(0, 3.5)], levels)
    points = [np.r_[a, b, free, level] for a, b, free, level in options]
    allowed = [z for z in points if (z != x)[:3].sum() + (z != x)[3:].any() <= k]
    np.testing.assert_array_equal(projected, min(allowed, key=lambda z: np.linalg.norm(z - c)))


@pytest.mark.parametrize("limit", [Pixels(7), Pixels(0.05), Superpixels(3, segments=8)])
def test_image_limits_keep_the_regions_that_gain_most(limit):
    origin = torch.rand(1, 3, 12, 12, dtype=torch.float64)
    candidate = origin + torch.randn_like(origin)
    if isinstance(limit, Superpixels):
        origin[:, :, 6:] *= 0.1
        regions, k = limit.segment(origin)[0, 0], 3
    else:
        regions, k = torch.arange(144).view(12, 12), 7
    clipped = candidate.clamp(0, 1)
    gains = ((candidate - origin) ** 2 - (candidate - clipped) ** 2).sum((0, 1))
    best = sorted(regions.unique().tolist(), key=lambda region: -gains[regions == region].sum())[:k]
    expected = torch.where(torch.isin(regions, torch.tensor(best)), clipped, origin)
    assert torch.equal((limit & Bounds(0, 1)).project(candidate, origin), expected)


def test_removal_keeps_or_replaces():
    rules = Removal(batch([0, 0, 0, 9])) & MaxChanged(2) & Bounds(upper=5)
    projected = rules.project(batch([0.4, 1.1, -3, 9]), batch([1, 2, 3, 4]))
    assert projected.tolist() == [[0, 2, 0, 4]]


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
@pytest.mark.parametrize("seed", range(8))
def test_other_intersections_are_feasible(seed, dtype):
    random, candidate, origin = random_case(seed, spread=3)
    origin, candidate = (3 * origin).round().to(dtype), candidate.to(dtype)
    A = random.normal(size=(2, 5))
    rules = [Linear(A, 0.3, change=True), Ball(2.5), Integer(0, 1), MaxChanged(3), DecreaseOnly(4)]
    change = (Intersection(rules).project(candidate, origin).double() - origin.double()).numpy()
    assert (change @ A.T <= 0.3 + 1e-5).all()
    assert (np.linalg.norm(change, axis=1) <= 2.5 + 1e-5).all()
    assert (change[:, :2] % 1 == 0).all() and (change[:, 4] <= 0).all()
    assert ((change != 0).sum(1) <= 3).all() and change.any(1).mean() > 0.6


def test_an_intersection_that_is_not_met_is_reported():
    rules = Convex(lambda z: z.square().sum(1) - 1) & Bounds(2, 3)
    with pytest.warns(NotMetWarning, match=r"rows \[0\]"):
        rules.project(batch([0, 0]), batch([2, 2]))


@pytest.mark.parametrize(
    ("rules", "named"),
    [
        ([Bounds({0: (30, 40)}), Frozen(0)], r"Bounds.* and Frozen\(0\)\."),
        ([Bounds({0: (0.2, 0.8)}), Integer(0)], r"Bounds.* and Integer\(0\)\."),
        ([Linear([[1, 1]], 1), Linear([[-1, -1]], -2)], r"Linear.* and Linear"),
        ([Linear([[1, 1], [1, 1]], [1, 2], equality=True)], r"No point satisfies Linear"),
        ([Bounds(20, 30), MaxChanged(1)], r"Bounds\(20, 30\) and MaxChanged\(1\)"),
        ([Ball(1), Bounds(lower=12)], r"Ball.* and Bounds"),
        ([Ball(1), Ball(1, center=0)], r"Ball.* and Ball"),
    ],
)
def test_contradictions_are_named(rules, named):
    with pytest.raises(ValueError, match=named) as caught:
        Intersection([DecreaseOnly([]), *rules]).project(batch([0, 0]), batch([10, 10]))
    assert "DecreaseOnly" not in str(caught.value)


@pytest.mark.parametrize("seed", range(10))
def test_implied_bounds_lose_no_whole_point(seed):
    random = np.random.default_rng(seed)
    A, origin = random.integers(-3, 4, (2, 3)), torch.zeros(1, 3, dtype=torch.float64)
    A[:, 0] = 7, -7
    rules = [Integer(), Bounds(-3, 3), Linear(A, random.integers(-6, 3, 2))]
    allowed = allowed_set(rules, Layout.of([origin]), origin)
    points = batch(*itertools.product(range(-3, 4), repeat=3))
    every = allowed.take(torch.zeros(len(points), dtype=torch.long))
    narrowed = with_implied_bounds(every)
    assert torch.equal(narrowed.contains(points), every.contains(points))
    assert narrowed.in_domain(points).sum() < points.numel() or not every.contains(points).any()


def test_a_distant_candidate_lands_on_the_face():
    rule = Linear([[0.3, 0.7]], [0.1]) & Bounds(-1, 1)
    projected = rule.project(batch([4e7, 6e7]), batch([0, 0]))
    assert torch.allclose(projected, batch([1, -2 / 7]), atol=1e-7)
    assert rule.contains(projected, batch([0, 0]))
