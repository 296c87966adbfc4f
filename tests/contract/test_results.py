"""A result is plain data that tells the whole truth by itself."""

import copy
import gc
import pickle
import weakref
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest
import torch

from captum_constrained import Explanation
from captum_constrained.errors import UnreadableError
from captum_constrained.problem.containers import each_input

from .case import assert_same, cells, differ, take
from .cases import CASES, TEXTS, every_case


class PublicOnly(pickle.Unpickler):
    """Refuses a model, and any class of ours but the public one."""

    def find_class(self, module, name):
        assert not module.startswith(("captum_constrained.", "sklearn", "torch.nn", "tests"))
        return super().find_class(module, name)


def reopened(found, tmp_path):
    path = tmp_path / "found.pickle"
    path.write_bytes(pickle.dumps(found))
    with path.open("rb") as file:
        return PublicOnly(file).load()


@every_case
def test_a_pickle_names_no_model_and_no_private_class(case, tmp_path):
    found = case.found
    for twin in (reopened(found, tmp_path), copy.deepcopy(found)):
        assert_same(twin, found)
        assert (repr(twin), twin.question) == (repr(found), found.question)
        assert not twin.status.flags.writeable


@every_case
def test_a_result_outlives_its_model_and_its_inputs(case):
    model, explainer = case.fresh()
    inputs = copy.deepcopy(case.inputs)
    found, alive = explainer.explain(inputs, **case.options, **case.ranges), weakref.ref(model)
    del model, explainer
    if alive() is not None:
        gc.collect()
    assert alive() is None
    for part in each_input(inputs):
        rows = getattr(part, "iloc", part)
        if not hasattr(part, "tocsr"):
            rows[0] = rows[1]
    assert not differ(cells(found.inputs), cells(case.inputs)).any()
    assert_same(found, case.found)
    assert repr(found) == repr(case.found)


@every_case
def test_it_states_the_question_and_prints_the_answer(case):
    found = case.found
    assert found.question.startswith("What ") and " Size is " in found.question
    if "constraints" in case.options:
        with suppress(UnreadableError):  # Some models can be read only under their rules.
            assert found.terms[0] != case.explain(constraints=[], max_steps=1).terms[0]
    lines = [line for line in repr(found).splitlines() if line.startswith("row ")]
    for row, line in zip(found, lines, strict=True):
        assert line.startswith(f"row {row.index[0]}: ") and row.status[0] in line
        if row.feature_mask is None and row.kept is None and len(row.changed[0]) <= 8:
            assert all(str(name) in line for name in row.changed[0])
        if row.predicted_after[0] != row.predicted[0]:
            assert f"now {row.decision_name(row.predicted_after[0])}" in line


@every_case
def test_results_of_separate_calls_join_into_that_of_one(case):
    rows = list(range(len(case.found)))
    parts = [case.explain(rows=some) for some in (rows[:1], [], rows[1:])]
    joined = Explanation.joined(parts)
    assert [sorted(names) for names in joined.changed] == list(map(sorted, case.found.changed))
    assert joined.index.tolist() == case.found.index.tolist()
    assert joined.question == case.found.question
    assert not differ(cells(joined.inputs), cells(case.inputs)).any()
    counts = (each.summary().features.iloc[:, 0].to_dict() for each in (joined, case.found))
    assert next(counts) == next(counts)
    assert repr(Explanation.joined(list(case.found))) == repr(case.found)


@every_case
def test_a_summary_splits_into_groups(case):
    found = case.found
    sides = np.array(["odd" if row % 2 else "even" for row in range(len(found))])
    summary = found.summary(by=sides)
    for side, line in summary.groups.iterrows():
        part = found[sides == side]
        costs = part.distance[np.isin(part.status, ["optimal", "found"])]
        assert (line.rows, line.changed) == (len(part), len(costs))
        assert line.infeasible + line.not_found == (~part.success).sum()
        assert (
            line.mean_cost == pytest.approx(costs.mean())
            if len(costs)
            else np.isnan(line.mean_cost)
        )
        assert summary[side].features.equals(part.summary().features)
    by_class = found.summary(by="predicted").groups.rows.to_dict()
    assert by_class == Counter(found.predicted.tolist())
    assert found[:0].summary(by=[]).groups.empty


@pytest.mark.parametrize("unit", ["word", "occurrence", "sentence"])
def test_joined_texts_keep_their_own_words(unit):
    def score(texts):
        return [0.9 if "good" in text or "nice" in text else 0.1 for text in texts]

    explain = CASES["removal_text"].explainer(score).explain
    texts = ["A good dog. A good walk.", "The nice cat.", "A dog. So good."]
    parts = [explain([text], unit=unit) for text in texts]
    joined = Explanation.joined(parts)
    assert joined.changed == [part.changed[0] for part in parts]
    assert repr(joined) == repr(explain(texts, unit=unit))


def test_rows_that_are_joined_keep_their_labels_and_distinct_positions():
    by_position, by_label = CASES["forest"].found, CASES["forest_frame"].found
    assert Explanation.joined([by_position[3], by_position[1]]).index.tolist() == [3, 1]
    assert Explanation.joined([by_position[3], by_position[3]]).index.tolist() == [0, 1]
    assert Explanation.joined([by_label[3], by_label[3]]).index.tolist() == ["p3", "p3"]


def test_joined_results_keep_each_rows_rules():
    joined = Explanation.joined([CASES["forest"].found, CASES["forest_rules"].found])
    assert ["x[0] may not change" in joined[row].question for row in (0, -1)] == [False, True]
    assert joined.question.count("For some rows") == 2


def test_results_that_do_not_fit_together_are_refused():
    network, tokens, text = CASES["network"], CASES["network_tokens"], CASES["removal_text"]
    grouped = network.explain(feature_mask=torch.tensor([0, 0, 1, 1]))
    shorter = tokens.shared[1].explain(take(tokens.inputs, [1])[:, :3])
    for parts, cause in [
        ([], "parts is empty"),
        ([CASES["forest"].found, CASES["forest_frame"].found], "differ in feature_names"),
        ([text.found, CASES["removal_sparse"].found], "differ in"),
        ([network.found, grouped], "differ in feature_mask"),
        ([grouped, network.found], "differ in feature_mask"),
        ([tokens.found, shorter], "differ in inputs"),
        ([text.shared[1].explain(np.array(TEXTS[:2])), text.found], "differ in inputs"),
        ([network.found, "found"], "must hold explanations"),
    ]:
        with pytest.raises((ValueError, TypeError), match=cause):
            Explanation.joined(parts)
