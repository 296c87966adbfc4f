"""An answer is true: the model confirms it, nothing else has moved, and a proof is a proof."""

import copy

import numpy as np
import torch

from .case import cells, differ, take
from .cases import cases, every_case


@every_case
def test_the_model_has_the_last_word(case):
    found = case.found
    before, after = (case.verdict(found, each) for each in (case.inputs, found.counterfactual))
    obeys = case.holds(cells(case.inputs), cells(found.counterfactual))
    assert (found.success & (found.distance > 0)).any() and obeys[found.success].all()
    assert found.success.tolist() == (after[2] & obeys).tolist()
    assert found.predicted.tolist() == before[0].tolist()
    assert found.predicted_after.tolist() == after[0].tolist()
    np.testing.assert_allclose(found.confidence_before, before[1], atol=1e-6)
    np.testing.assert_allclose(found.confidence, after[1], atol=1e-6)


def types_of(inputs):
    if isinstance(inputs, dict):
        return {key: types_of(part) for key, part in inputs.items()}
    if isinstance(inputs, tuple):
        return [types_of(part) for part in inputs]
    return type(inputs), str(getattr(inputs, "dtypes", getattr(inputs, "dtype", None)))


@every_case
def test_untouched_features_come_back_identical(case):
    found = case.found
    assert types_of(found.counterfactual) == types_of(found.inputs) == types_of(case.inputs)
    assert not differ(cells(found.inputs), cells(case.inputs)).any()
    moved = differ(cells(case.inputs), cells(found.counterfactual))
    assert moved.any(1).tolist() == [bool(names) for names in found.changed]
    assert not moved[found.status == "already_met"].any()
    if found.tokens is None:
        groups = np.indices(moved.shape)[1]
        groups = groups if found.feature_mask is None else cells(found.feature_mask)
        moved[:, list(found.derived)] = False
        for row, ids in enumerate(found.changed_ids):
            assert set(groups[row, moved[row]]) == set(ids)
    else:
        for old, new, words in zip(case.inputs, found.counterfactual, found.changed, strict=True):
            assert new.split() == [word for word in old.split() if word not in words]


@every_case
def test_a_search_that_is_cut_short_claims_no_more_than_is_true(case):
    results = [case.found, case.explain(max_steps=1), case.explain(time_limit=0)]
    best = np.min([np.where(each.success, each.distance, np.inf) for each in results], 0)
    for found in results:
        assert (found.lower_bound <= best * (1 + 1e-6)).all()
        assert (found.distance <= best * (1 + 1e-6))[found.status == "optimal"].all()
        assert np.isinf(best[found.status == "infeasible"]).all()
        assert case.verdict(found, found.counterfactual)[2][found.success].all()
        assert all(found.reason[~found.success])


@cases(lambda case: isinstance(case.inputs, np.ndarray | torch.Tensor))
def test_no_part_of_an_optimal_change_can_be_left_out(case):
    for row in np.flatnonzero(case.found.status == "optimal"):
        found, old = case.found[row], take(case.inputs, [row])
        if found.feature_mask is not None:
            continue
        for column in found.changed_ids[0]:
            smaller = copy.deepcopy(found.counterfactual)
            smaller[0, column] = old[0, column]
            assert not (case.verdict(found, smaller)[2] & case.holds(cells(old), cells(smaller)))[0]
