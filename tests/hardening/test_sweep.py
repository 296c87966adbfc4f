"""The first seeds of the sweep. SWEEP=20 runs twenty times as many."""

import os
from dataclasses import replace

import numpy as np
import pytest

from captum_constrained.projectors import Frozen

from . import cases, sweep

SWEEP = int(os.environ.get("SWEEP", "1"))
HARD_SEEDS = (2533, 2993)  # The budget ends between a proof and the point that is returned.


@pytest.mark.parametrize("seed", sorted({*range(400 * SWEEP), *HARD_SEEDS}))
def test_the_answer_is_that_of_brute_force(seed):
    assert sweep.check(seed)[1] == []


def test_the_sweep_notices_each_kind_of_fault():
    case = next(
        case
        for seed in range(50)
        if 0.1 < (case := cases.linear(np.random.default_rng(seed))).smallest < np.inf
    )
    found = case.explainer.explain(case.row, **case.options)
    refused = case.explainer.explain(case.row, **{**case.options, "constraints": Frozen()})
    assert "false success" in sweep._faults(replace(case, meets=lambda _: False), found)
    assert "broken constraint" in sweep._faults(replace(case, is_allowed=lambda _: False), found)
    assert "false optimal" in sweep._faults(replace(case, smallest=0.9 * case.smallest), found)
    assert "false infeasible" in sweep._faults(case, refused)
