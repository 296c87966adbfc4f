"""The change is the smallest one, by closed forms, other solvers and brute force."""

import itertools
import math

import numpy as np
import pytest
import qpsolvers
import torch
from scipy.optimize import linprog

from captum_constrained import ConstrainedAttribution
from captum_constrained.projectors import (
    Ball,
    Bounds,
    Categories,
    Convex,
    DecreaseOnly,
    Frozen,
    IncreaseOnly,
    Integer,
    Linear,
    MaxChanged,
    OneHot,
    Pixels,
    Projector,
    Removal,
    Superpixels,
)

from .models import cnn, images, linear, mlp, rows

W = np.array([3.0, -2.0, 1.0, 0.5])
ZERO = torch.zeros(1, 4, dtype=torch.float64)


def reach(score, **options):
    method = ConstrainedAttribution(linear(W[None]), output="score")
    found = method.explain(ZERO, at_least=score, **options)
    assert found.status[0] == "found"
    return found


def test_proposition_5_1():
    found = reach(2.0)
    np.testing.assert_allclose(found.delta[0], 2 * W / (W @ W), rtol=1e-4)
    assert found.iterations[0] <= 3


def test_scale_steers_the_change():
    scale = np.array([0.01, 1, 2, 1])
    found = reach(2.0, scale=scale)
    np.testing.assert_allclose(found.delta[0], 2 * W * scale**2 / ((W * scale) ** 2).sum(), 1e-4)
    assert found.distance[0] == pytest.approx(2 / np.linalg.norm(W * scale), rel=1e-4)


def test_rows_and_box_match_one_qp():
    A = np.array([[1.0, 0, -1, 0]])
    found = reach(4.0, constraints=[Linear(A, 0.1), Bounds(-0.6, 0.9)])
    G, h = np.vstack([A, -W]), np.array([0.1, -4.0])
    box = {"lb": np.full(4, -0.6), "ub": np.full(4, 0.9)}
    expected = qpsolvers.solve_qp(np.eye(4), np.zeros(4), G, h, **box, solver="daqp")
    np.testing.assert_allclose(found.delta[0], expected, atol=1e-3)


def test_one_norm_matches_a_linear_program():
    found = reach(4.0, norm=1, constraints=Bounds(-1, 1))
    expected = linprog(np.ones(4), -np.abs(W)[None], [-4.0], bounds=(0, 1))
    assert found.distance[0] == pytest.approx(expected.fun, rel=1e-3)
    assert found.changed == [[0, 1]]


@pytest.mark.parametrize(("score", "fewest"), [(2.5, 1), (4.5, 2), (5.5, 3), (6.2, 4)])
def test_norm_zero_changes_the_fewest(score, fewest):
    found = reach(score, norm=0, constraints=Bounds(-1, 1))
    assert found.distance[0] == fewest == len(found.changed[0])


def test_limit_picks_the_features_that_can_get_there():
    found = reach(2.0, constraints=[MaxChanged(1), Bounds({0: (0, 0.1), 1: (-0.1, 0)})])
    assert found.changed == [[2]]


def test_removal_finds_the_fewest_features():
    x = torch.tensor([[1.0, -2.0, 1.0, 1.0]], dtype=torch.float64)
    method = ConstrainedAttribution(linear(W[None]), output="score")
    found = method.explain(x, at_most=2.0, norm=0, constraints=Removal())
    assert found.counterfactual.tolist() == [[0, 0, 1, 1]]


def test_the_nearest_rival_need_not_be_the_runner_up():
    model = linear([[0, 0], [0.1, 0], [0, 5]], [1.0, 0.9, 0.0])
    found = ConstrainedAttribution(model).explain(torch.zeros(1, 2, dtype=torch.float64))
    assert model(found.counterfactual).argmax() == 2
    assert found.distance[0] == pytest.approx(0.2, rel=1e-3)


def test_curved_boundary_has_a_closed_form():
    method = ConstrainedAttribution(lambda x: (x / torch.tensor([1, 3])).square().sum(1), "score")
    x = torch.tensor([[2.0, 4.0], [0.5, 5.0]], dtype=torch.float64)
    angles = torch.linspace(0, 2 * math.pi, 100_000, dtype=torch.float64)
    nearest = torch.cdist(x, torch.stack([angles.cos(), 3 * angles.sin()], 1)).amin(1)
    np.testing.assert_allclose(method.explain(x, at_most=1).distance, nearest, rtol=2e-3)


@pytest.mark.parametrize("activation", [torch.nn.Tanh, torch.nn.ReLU])
def test_small_networks_match_a_grid(activation):
    model, x = mlp(2, 3, activation), rows(30, 2)
    found = ConstrainedAttribution(model).explain(x)
    axis = torch.linspace(-6, 6, 600, dtype=torch.float64)
    grid = torch.cartesian_prod(axis, axis)
    other = model(grid).argmax(1) != model(x).argmax(1)[:, None]
    nearest = torch.cdist(x, grid).masked_fill(~other, math.inf).amin(1).numpy()
    assert found.success.all()
    assert (found.distance <= 1.02 * nearest).mean() >= 0.9


def test_a_plain_gradient_step_has_a_fixed_length():
    found = reach(2.0, method="gradient", step_size=0.1)
    steps = math.ceil(2 / np.linalg.norm(W) / 0.1)
    assert found.iterations[0] == steps
    np.testing.assert_allclose(found.delta[0], 0.1 * steps * W / np.linalg.norm(W))


class EvenSteps(Projector):
    def project(self, candidate, origin):
        return origin + ((candidate - origin) * 4).round() / 4


OBEYED = {
    "frozen": (Frozen(0, 1), lambda z, d: (d[:, :2] == 0).all()),
    "equal bounds": (Bounds({0: (1, 1)}), lambda z, d: (z[:, 0] == 1).all()),
    "up": (IncreaseOnly(), lambda z, d: (d >= 0).all()),
    "down": (DecreaseOnly(), lambda z, d: (d <= 0).all()),
    "limit": (MaxChanged(2), lambda z, d: ((d != 0).sum(1) <= 2).all()),
    "ball": (Ball(1.5, norm=1), lambda z, d: (d.abs().sum(1) <= 1.5 + 1e-8).all()),
    "rows": (
        Linear([[1] * 6], 0, equality=True, change=True),
        lambda z, d: d.sum(1).abs().max() < 1e-9,
    ),
    "convex": (
        Convex(lambda d: d[:, 0] ** 2 - d[:, 1], change=True),
        lambda z, d: (d[:, 0] ** 2 <= d[:, 1] + 1e-6).all(),
    ),
    "integer": (Integer(0, 1, 2), lambda z, d: (z[:, :3] % 1 == 0).all()),
    "categories": (Categories({0: [-2, 1, 3]}), lambda z, d: set(z[:, 0].tolist()) <= {-2, 1, 3}),
    "one-hot": (
        OneHot(0, 1, 2),
        lambda z, d: (z[:, :3].sort().values == torch.tensor([0, 0, 1])).all(),
    ),
    "removal": (Removal(-2), lambda z, d: ((z == -2) | (d == 0)).all()),
    "a user's own": (EvenSteps(), lambda z, d: ((4 * d - (4 * d).round()).abs() < 1e-8).all()),
}
SEARCHES = [{}, {"norm": 1}, {"norm": 0}, {"method": "gradient", "step_size": 1.6}]


@pytest.mark.parametrize(("name", "options"), list(itertools.product(OBEYED, SEARCHES)), ids=str)
def test_every_constraint_is_obeyed_by_every_search(name, options):
    constraint, holds = OBEYED[name]
    model, x = mlp(), rows(6)
    x[:, :3] = torch.tensor([1.0, 0, 0])
    found = ConstrainedAttribution(model).explain(
        x, constraints=constraint, max_steps=12, **options
    )
    assert holds(found.counterfactual, found.delta)
    flipped = model(found.counterfactual).argmax(1) != model(x).argmax(1)
    assert found.success.tolist() == flipped.tolist()
    assert found.success.any()


@pytest.mark.parametrize("channels", [1, 3])
def test_the_papers_four_settings(channels):
    model, x = cnn(channels), images(channels=channels)
    method = ConstrainedAttribution(model)
    goal = model(x).softmax(1).amax(1).detach() * 0.7
    changed = {}
    for name, rule in [
        ("free", []),
        ("pixels", Pixels(0.1)),
        ("default", None),
        ("less", DecreaseOnly()),
    ]:
        found = method.explain(x, at_most=goal, constraints=rule)
        after = model(found.counterfactual).softmax(1)[range(2), found.target.tolist()]
        assert found.success.all() and (after <= goal).all()
        changed[name] = found
    assert ((changed["pixels"].delta != 0).any(1).sum((1, 2)) <= 57).all()
    assert (changed["less"].delta <= 0).all()
    for segments, delta in zip(Superpixels().segment(x), changed["default"].delta, strict=True):
        assert len(segments[0][(delta != 0).any(0)].unique()) == 10
    for name in ("pixels", "default", "less"):
        assert (changed["free"].distance < changed[name].distance).all()
