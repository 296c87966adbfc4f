"""The registry, the conformance check, and how arguments are read."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

from captum_constrained.projectors import (
    Ball,
    Bounds,
    Categories,
    Convex,
    Frozen,
    Linear,
    MaxChanged,
    OneHot,
    Pixels,
    Projector,
    Superpixels,
    check_projector,
    get_projector,
    list_projectors,
    register_projector,
    registry,
)


def unit_ball(change):
    return change.square().sum(1) - 1


ARGUMENTS = {
    "ball": [0.5],
    "bounds": [0.2, 0.9],
    "categories": [{0: [0, 0.5, 2]}],
    "convex": [unit_ball],
    "decrease_only": [1, 2],
    "derived": ["`2` = `0` * `1`"],
    "fill": [0],
    "frozen": [0],
    "hide": [],
    "implies": [{0: 1}, Bounds({1: (0.5, None)})],
    "increase_only": [],
    "integer": [[0, 3]],
    "keep": [],
    "linear": [[[1, 2, 0, 0, 1, 0]], 1],
    "max_changed": [2],
    "one_hot": [0, 1, 2],
    "ordered": [{0: [0, 0.5, 2]}],
    "pixels": [5],
    "removal": [0.1],
    "steps": [{0: 0.25, 2: 1}],
    "superpixels": [2],
}


@pytest.mark.parametrize("name", list_projectors())
def test_every_registered_projector_conforms(name):
    projector = get_projector(name)(*ARGUMENTS[name])
    origin = torch.rand(3, 3, 12, 12, dtype=torch.float64) if "pixels" in name else None
    if name == "implies":
        origin = torch.rand(8, 6, dtype=torch.float64).round()
    check_projector(projector, origin)
    assert repr(pickle.loads(pickle.dumps(projector))) == repr(projector)
    with pytest.raises(AttributeError, match="immutable"):
        projector.k = 1
    empty = torch.zeros(0, 3, 12, 12) if "pixels" in name else torch.zeros(0, 6)
    assert projector.project(empty, empty).shape == empty.shape


class Shrinks(Projector):
    """Feasible for a 1-norm ball, but not the nearest point."""

    def project(self, candidate, origin):
        return origin + (candidate - origin).renorm(1, 0, 0.5)


class InPlace(Projector):
    def project(self, candidate, origin):
        return candidate.clamp_(0, 1)


class PeeksAtNeighbours(Projector):
    def project(self, candidate, origin):
        return candidate.minimum(origin.mean(0))


class Halves(Projector):
    def project(self, candidate, origin):
        return (candidate + origin) / 2


@pytest.mark.parametrize(
    ("faulty", "fault"),
    [
        (Shrinks, "not the nearest"),
        (InPlace, "in place"),
        (PeeksAtNeighbours, "other rows"),
        (Halves, "moves a point"),
    ],
)
def test_check_projector_names_the_fault(faulty, fault):
    with pytest.raises(AssertionError, match=fault):
        check_projector(faulty())


def test_registering(monkeypatch):
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    assert register_projector("shrinks")(Shrinks) is Shrinks
    assert get_projector("shrinks") is Shrinks
    with pytest.raises(ValueError, match="taken by Ball"):
        register_projector("ball")(Shrinks)
    with pytest.raises(ValueError, match="Did you mean 'superpixels'"):
        get_projector("superpixel")


def test_an_installed_package_registers_through_the_entry_point(tmp_path):
    (tmp_path / "plug.py").write_text("class Still:\n    def project(self, c, o): return o\n")
    info = tmp_path / "plug-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: plug\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[captum_constrained.projectors]\nstill = plug:Still\n")
    program = (
        f"import sys; sys.path.append({str(tmp_path)!r})\n"
        "from captum_constrained.projectors import *\n"
        "print('still' in list_projectors(), 'plug' in sys.modules)\n"
        "print(get_projector('still').__name__)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.split() == ["True", "False", "Still"]


@pytest.mark.parametrize(
    "features", [(0, 2), ([0, -1],), (np.array([2, 0]),), ([True, False, True],), (range(0, 3, 2),)]
)
def test_ways_to_name_features(features):
    assert Frozen(*features).project(torch.ones(1, 3), torch.zeros(1, 3)).tolist() == [[0, 1, 0]]


def test_per_row_values_follow_a_repeated_batch():
    projected = Ball([1.0, 2.0]).project(torch.full((4, 1), 9.0), torch.zeros(4, 1))
    assert projected.flatten().tolist() == [1, 1, 2, 2]
    with pytest.raises(ValueError, match="radius has 2 rows but the inputs have 3"):
        Ball([1.0, 2.0]).project(torch.ones(3, 1), torch.zeros(3, 1))


def test_later_edits_to_an_argument_do_not_reach_in():
    upper = np.ones(2)
    bounds = Bounds(upper=upper)
    upper[:] = 0
    assert bounds.project(torch.full((1, 2), 5.0), torch.zeros(1, 2)).tolist() == [[1, 1]]


def test_bounds_round_inward_and_can_leave_outliers_alone():
    assert Bounds(upper=0.1).project(torch.ones(1, 1), torch.zeros(1, 1)).double() <= 0.1
    lenient = Bounds(0, 1, force=False)
    assert lenient.project(torch.tensor([[7.0, 2.0]]), torch.full((1, 2), 3.0)).tolist() == [[3, 2]]


@pytest.mark.parametrize(("k", "expected"), [(0, [0, 0, 0]), (2, [1, 1, 0]), (9, [1, 1, 1])])
def test_limit_edge_cases(k, expected):
    assert MaxChanged(k).project(torch.ones(1, 3), torch.zeros(1, 3)).tolist() == [expected]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Frozen(7), "index 7 is outside the 3 features"),
        (lambda: Frozen("Age"), "no column names"),
        (lambda: Frozen([0, 1, 0]), "dtype bool"),
        (lambda: Frozen(0.5), "takes indices"),
        (lambda: Bounds(2, 1), "lower above its upper"),
        (lambda: Bounds([0, 0]), r"lower has shape \(2,\)"),
        (lambda: Ball(-1), "radius must be"),
        (lambda: Ball(1, norm=3), "norm=3"),
        (lambda: MaxChanged(1.5), "k must be a whole number"),
        (lambda: Pixels(1.5), "fraction between 0 and 1"),
        (lambda: Superpixels(3), r"needs images shaped \(N, C, H, W\)"),
        (lambda: Linear([[1, 2]], 0), "each of the 3 features"),
        (lambda: Linear([[1, 2, 3]], 0, solver="quadprg"), "Did you mean 'quadprog'"),
        (lambda: Convex(lambda z: z.detach().sum(1)), "no gradient"),
        (lambda: Categories({0: []}), "list of values"),
        (lambda: OneHot(0, 1) & OneHot(1, 2), "shares a column"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make().project(torch.ones(1, 3), torch.zeros(1, 3))


def test_superpixels_ignore_normalisation_and_follow_edges():
    from skimage.data import chelsea

    photo = torch.tensor(chelsea()).permute(2, 0, 1)[None] / 255
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[:, :, None, None]
    segments = Superpixels().segment(photo)
    assert torch.equal(Superpixels().segment((photo - mean) / std), segments)
    assert 40 < len(segments.unique()) < 120

    square = torch.zeros(1, 1, 20, 20)
    square[..., 5:12, 7:16] = 1
    segments = Superpixels().segment(square)
    assert len(segments.unique()) > 10
    assert all(square[segments == region].unique().numel() == 1 for region in segments.unique())
