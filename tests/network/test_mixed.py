"""Whole numbers beside smooth features, and hills that are too low."""

import pytest
import torch

from captum_constrained import ConstrainedAttribution
from captum_constrained.projectors import Ball, Bounds, Convex, Integer, Linear, MaxChanged
from captum_constrained.search.boundary import walk

from .models import linear

WEIGHTS = torch.tensor([[3.0, 1.0, 0.5]], dtype=torch.float64)
LEVELS = torch.linspace(0.3, 9, 30, dtype=torch.float64)
SETS = {
    "free": [],
    "row": [Linear([[0, -1, 1]], 0)],
    "ball": [Ball(3.2)],
    "convex": [Convex(lambda x: x.square().sum(1) - 3.2**2)],
}


def climb(constraints):
    method = ConstrainedAttribution(linear(WEIGHTS.numpy()), output="score")
    origin = torch.zeros(len(LEVELS), 3, dtype=torch.float64)
    return method.explain(origin, at_least=LEVELS, constraints=[Integer(0), *constraints])


@pytest.mark.parametrize("name", SETS)
def test_smooth_features_make_up_for_a_whole_number(name):
    whole = torch.arange(5.0)[:, None]
    rest = (LEVELS - 3 * whole).clamp(min=0) / WEIGHTS[0, 1:].norm()
    smallest = torch.hypot(whole.double(), rest).amin(0)
    found = climb(SETS[name])
    assert found.success.all()
    assert torch.allclose(torch.tensor(found.distance), smallest, rtol=1e-3)


def test_a_jump_is_not_bisected_to_the_last_bit(monkeypatch):
    calls, project = [], walk.project
    monkeypatch.setattr(walk, "project", lambda *given: calls.append(1) or project(*given))
    steps = int(climb(SETS["row"]).iterations.max())
    assert len(calls) < 16 * steps


def two_hills(x):
    """Near the origin the slope leads to a low hill in feature 0. The high one is in feature 1."""
    return torch.exp(-((x[:, 0] - 1) ** 2)) + 3 * torch.sigmoid(-8 * (x[:, 1] + 1.5))


def test_a_row_starts_again_from_a_hill_that_is_too_low():
    origin = torch.linspace(-0.3, 0.3, 6)[:, None].repeat(1, 3)
    method = ConstrainedAttribution(two_hills, output="score")
    options = {"at_least": 2.0, "scale": 1.0, "constraints": [MaxChanged(1), Bounds(-3, 3)]}
    found = method.explain(origin, **options)
    assert (two_hills(found.counterfactual) >= 2).all()
    assert (found.counterfactual[:, 1] + 1.5).abs().max() < 0.1
    alone = method.explain(origin[4:5], **options)
    assert torch.allclose(alone.counterfactual, found.counterfactual[4:5], atol=1e-5)
