"""The tolerances on which answers and proofs depend. Each is relative unless it says otherwise.

The first three sections are each in increasing order, and must stay so: a point that one stage
accepts has to pass the next, and a proof may lose no more than the next stage allows for.

A module with kernels must import these by name, so that a change here recompiles the kernels.
"""

import numpy as np

# Linear inequalities, from the solver that finds a point to the final check of it.
QP_ERROR = 1e-14  # What a quadratic solver may leave.
LAGRANGIAN_ERROR = 1e-13  # What the solver for a single inequality may leave.
PRUNING_SLACK = 1e-13  # The forest search narrows a box by this much less than it could.
FOREST_SLACK = 3 * PRUNING_SLACK  # What it then accepts of a point in that box.
PROGRAM_SLACK = 5e-13  # What branch and bound accepts, also of the forest search's points.
SOLVER_ERROR = 1e-12  # What the final check accepts.
SCORE_SAFETY = 1e-11  # A goal is an inequality too. Searches allow for this error in a score.

# The radius of a ball, and other curved constraints.
BALL_ERROR = 1e-13  # What a projection may leave.
BALL_SLACK = 1e-10  # What the exact searches accept.
CURVED_ERROR = 1e-9  # What the final check accepts.
BALL_GAP = 1e-8  # Cutting planes that have come this near aim inside the ball.
BALL_PRUNING = 1e-6  # A ball is widened by this before it rules anything out.
CUT_GAP = 4e-6  # The cuts of a convex function that have come this near aim inside its set.

# Costs. An answer that is called optimal is within the last of these of the true optimum.
FOREST_GAP = 1e-10  # The forest search looks only for answers that are this much cheaper.
PROOF_GAP = 1e-9  # A lower bound this near to a cost proves it.
PROGRAM_GAP = 1e-7  # Branch and bound looks only for answers that are this much cheaper.
SAME_DISTANCE = 1e-6  # What stepping around the rounding of large numbers may add.
SINGLE_COST = 1e-5  # What rounding an answer to float32 may add.
GRID_GAP = 9e-5  # Among decimals and steps, branch and bound seeks only this much less distance.
SAME_COST = 1e-4  # What clearing the rounding error of a linear model may add.

# Linear programs go to HiGHS, whose tolerances are absolute.
LP_ERROR = 1e-10
LP_DROPS = 1e-9  # It ignores smaller coefficients, so with those its "infeasible" is no proof.
INTEGER_SLACK = 1e-9  # A number this near to a whole one, in absolute terms, counts as whole.
CERTIFICATE_MARGIN = 1e-9  # A sum of inequalities must exclude a box by this to prove it empty.
RESIDUE = 1e-13  # A change this small was left by a solver, and is undone.

# Derived columns.
SAME_DERIVED = 1e-11  # A result this near to the input's own value is no change.
DERIVED_MARGIN = 1e-10  # An answer that has to be sure of its side of an edge stays this far in.
DERIVED_NOISE = 1e-6  # An input whose own value is this near to the result agrees with it.

# A model's scores.
SUM_NOISE = 1e-14  # The rounding error of a sum of leaves in float64.
PROBABILITY_NOISE = 1e-12  # That of a probability found as one less the others, in absolute terms.
READING_ERROR = 1e-7  # How far our reading of a model may be from its own scores.
NEAR_TIE = 1e-6  # Between scores this close in absolute terms, rounding may decide.
SINGLE_NOISE = 1e-4  # How far two float32 computations of the same scores may differ.

# Number formats.
SINGLE_EPS = float(np.finfo(np.float32).eps)
DOUBLE_EPS = float(np.finfo(np.float64).eps)
FINEST_STEP = 8 * DOUBLE_EPS  # Steps that are a smaller share of a value are no constraint on it.
SINGLE_TINY, DOUBLE_TINY = 1e-30, 1e-300  # Floors that keep a quotient or a logarithm finite.
# Tolerances grow with a value only up to here, or they would excuse whole units of a timestamp.
LARGE = 2.0**16
COARSE = 2.0**53  # From here on, float64 does not hold every whole number.
