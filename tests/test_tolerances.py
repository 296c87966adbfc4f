"""The order of the tolerances, on which the proofs depend."""

import pytest

from captum_constrained.problem import tolerances

ORDERS = {
    "inequalities": "DOUBLE_EPS QP_ERROR PRUNING_SLACK FOREST_SLACK PROGRAM_SLACK SOLVER_ERROR",
    "one inequality": "LAGRANGIAN_ERROR PROGRAM_SLACK SOLVER_ERROR SCORE_SAFETY",
    "balls": "BALL_ERROR BALL_SLACK CURVED_ERROR BALL_GAP BALL_PRUNING",
    "costs": "FOREST_GAP PROOF_GAP PROGRAM_GAP SAME_DISTANCE SINGLE_COST GRID_GAP SAME_COST",
    "scores": "SUM_NOISE SCORE_SAFETY READING_ERROR NEAR_TIE",
    "float32": "SINGLE_EPS SINGLE_COST SINGLE_NOISE",
}


@pytest.mark.parametrize("names", ORDERS.values(), ids=ORDERS)
def test_each_stage_is_stricter_than_the_next(names):
    values = [getattr(tolerances, name) for name in names.split()]
    assert values == sorted(set(values))


def test_no_tolerance_excuses_a_whole_unit():
    assert (tolerances.SINGLE_EPS + 2 * tolerances.SOLVER_ERROR) * tolerances.LARGE < 0.01
