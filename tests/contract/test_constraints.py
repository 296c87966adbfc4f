"""Every search obeys every constraint, and tells a conflict in one row from one in all."""

import copy

import numpy as np
import pytest

from captum_constrained import projectors as P

from .case import cells
from .cases import X, cases

# The cases that explain the first rows of X, and set no constraint of their own.
on_four_numbers = cases(
    lambda case: np.array_equal(cells(case.inputs), X[:4]) and "constraints" not in case.options
)


class BelowTheDiagonal(P.Projector):
    convex = True

    def project(self, candidate, origin):
        excess = (candidate[:, :1] - candidate[:, 1:2] - 0.9).clamp(min=0) / 2
        return candidate + excess * candidate.new_tensor([-1, 1, 0, 0])


CONSTRAINTS = {
    "frozen": (P.Frozen(0), lambda new, d: d[:, 0] == 0),
    "equal bounds": (P.Bounds({0: (X[:4, 0], X[:4, 0])}), lambda new, d: d[:, 0] == 0),
    "bounds": (P.Bounds(0, 1), lambda new, d: ((new >= 0) & (new <= 1)).all(1)),
    "increase_only": (P.IncreaseOnly(2), lambda new, d: d[:, 2] >= 0),
    "decrease_only": (P.DecreaseOnly(0), lambda new, d: d[:, 0] <= 0),
    "max_changed": (P.MaxChanged(1), lambda new, d: (d != 0).sum(1) <= 1),
    "integer": (P.Integer(0), lambda new, d: new[:, 0] % 1 == 0),
    "categories": (P.Categories({0: [0.25, 0.75]}), lambda new, d: new[:, 0] % 0.5 == 0.25),
    "one_hot": (P.OneHot(0, 3), lambda new, d: (np.sort(new[:, [0, 3]]) == [0, 1]).all(1)),
    "ball": (P.Ball(0.4), lambda new, d: np.linalg.norm(d, axis=1) <= 0.4 + 1e-9),
    "linear": (P.Linear([1, 1, 0, 0], 0.1, change=True), lambda new, d: d[:, :2].sum(1) < 0.1001),
    "convex": (P.Convex(lambda z: z[:, 0] ** 2 - 0.25), lambda new, d: abs(new[:, 0]) < 0.5001),
    "removal": (P.Removal(0.6), lambda new, d: ((new == 0.6) | (d == 0)).all(1)),
    "implies": (
        [P.Integer(0), P.Implies({0: 1}, P.Frozen(1))],
        lambda new, d: (new[:, 0] != 1) | (d[:, 1] == 0),
    ),
    "a user's own": (BelowTheDiagonal(), lambda new, d: new[:, 0] - new[:, 1] < 0.9001),
}


@on_four_numbers
@pytest.mark.parametrize(("rule", "holds"), CONSTRAINTS.values(), ids=CONSTRAINTS)
def test_each_constraint_is_obeyed(case, rule, holds):
    steps = 300 if "optimal" in case.found.status else 5
    found = case.explain(constraints=rule, max_steps=steps)
    new = cells(found.counterfactual)
    assert holds(new, new - X[:4]).all() and (new != X[:4]).any()
    assert found.success.tolist() == case.verdict(found, found.counterfactual)[2].tolist()


@on_four_numbers
def test_a_constraint_that_does_not_suit_is_refused(case):
    for rule in (P.Pixels(2), P.Superpixels(2)):
        with pytest.raises(ValueError, match="needs images"):
            case.explain(constraints=rule)


@on_four_numbers
def test_constraints_that_allow_everything_or_nothing(case):
    for rules in ([], P.MaxChanged(99)):
        found = case.explain(constraints=rules)
        np.testing.assert_allclose(found.counterfactual, case.found.counterfactual, atol=1e-9)
    assert set(case.explain(constraints=P.MaxChanged(0)).status) == {"infeasible"}
    rules = [P.MaxChanged(1), P.Ball(1.0), P.Linear([1, 1, 0, 0], 1)]
    assert case.explain(rows=[], constraints=rules).counterfactual.shape == (0, 4)


@on_four_numbers
def test_frozen_cells_that_float32_cannot_hold_come_back_bit_identical(case):
    rows = copy.deepcopy(case.inputs)
    rows[:, 0], rows[:, 3] = 0.1, 1 + 2**-40
    found = case.shared[1].explain(rows, **case.options, constraints=P.Frozen(0, 3))
    assert cells(found.counterfactual)[:, [0, 3]].tobytes() == cells(rows)[:, [0, 3]].tobytes()
    assert (found.distance > 0).any()


@on_four_numbers
def test_a_start_out_of_range_is_moved_in_or_named_as_a_conflict(case):
    in_range, options = P.Bounds({0: (0.7, 40)}), {"rows": [0, 1], "at_least": 0}
    moved = case.explain(constraints=in_range, **options)
    assert moved.counterfactual[:, 0].tolist() == [0.7, X[1, 0]] and "forced" in moved.reason[0]
    assert moved.forced.tolist() == [True, False] and moved.success.all()
    stuck = case.explain(constraints=[in_range, P.MaxChanged(1), P.Frozen(0)], **options)
    assert stuck.status.tolist() == ["infeasible", "already_met"]
    assert "Bounds({0: (0.7, 40)}) and Frozen(0)." in stuck.reason[0]
    assert np.array_equal(stuck.counterfactual, X[:2])
    with pytest.raises(ValueError, match="contradict"):
        case.explain(constraints=[in_range, P.Bounds(upper=0.5)])


# No whole number fits the second row's limits on the first column.
CONFLICTS = {
    "Bounds": P.Bounds({0: ([-5, 0.2], [5, 0.8])}),
    "Linear": P.Linear([[1, 0, 0, 0], [-1, 0, 0, 0]], [[5, 5], [0.8, -0.2]]),
    "Ball": P.Ball([9, 0.1], center=[0.5] * 4),
}


@on_four_numbers
@pytest.mark.parametrize("name", CONFLICTS)
def test_a_conflict_in_one_rows_limits_is_that_rows_alone(case, name):
    found = case.explain(rows=[0, 1], constraints=[P.Integer(0), CONFLICTS[name]])
    assert found.counterfactual[0, 0] % 1 == 0 and found.status[1] == "infeasible"
    assert found.success[0] == case.verdict(found, found.counterfactual)[2][0]
    assert name in found.reason[1] and "Integer" in found.reason[1]
