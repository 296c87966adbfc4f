"""The first seeds of the sweep. SWEEP=20 runs twenty times as many."""

import os
from dataclasses import replace
from itertools import chain, product

import numpy as np
import pytest
from sklearn.base import is_classifier

from captum_constrained.projectors import Frozen

from . import cases, rules, sweep, tables

SWEEP = int(os.environ.get("SWEEP", "1"))
HARD_SEEDS = (2533, 2993)  # The budget ends between a proof and the point that is returned.


@pytest.mark.parametrize("seed", sorted({*range(300 * SWEEP), *HARD_SEEDS}))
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


@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        *product(["tables"], range(16 * SWEEP)),
        *product(["families", "moves"], range(9 * SWEEP)),
        *product(["lasting"], range(2 * SWEEP)),
    ],
)
def test_no_claim_about_a_deployed_model_is_refuted(kind, seed):
    results = sweep.report(kind, seed)[0]
    assert [each for each in results if set(each[1]) & set(sweep.FAULTS)] == []


def test_the_judge_of_tables_notices_each_kind_of_fault():
    study = next(s for seed in range(50) if is_classifier((s := tables.Study(seed)).model))
    inputs, key = study.inputs(rows := study.trained[: tables.ROWS]), study.keys[0]
    question = tables.Question(rows, {}, [], {"norm": 1})

    def explain(**options):
        return study.explainer().explain(inputs, **{"norm": 1, **options})

    def faults(result, question=question):
        with np.errstate(invalid="ignore"):
            return set(chain(*study.faults(question, result)))

    found, stuck = explain(), explain(constraints=Frozen())
    assert not faults(found) & set(sweep.FAULTS)
    assert {"false success", "wrong class"} <= faults(replace(found, counterfactual=inputs))
    assert "wrong distance" in faults(replace(found, distance=1.01 * found.distance))
    assert "changed untouched cell" in faults(replace(found, changed_ids=stuck.changed_ids))
    assert "false optimal" in faults(explain(scale={key: 1e30}))
    assert "false infeasible" in faults(stuck)
    given_up = replace(stuck, status=np.full(len(rows), "not_found"))
    assert {"false lower bound", "missed"} <= faults(given_up)
    forbidden = rules.Rule(Frozen(), lambda new, old: sum(map(rules.differs, new, old)) == 0)
    assert "broken constraint" in faults(found, replace(question, rules=[forbidden]))
