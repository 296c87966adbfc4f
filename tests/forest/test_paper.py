"""Deutch and Frost's algorithms, on trees rebuilt from the text of their examples."""

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from captum_constrained import ForestAttribution
from captum_constrained.projectors import Integer, Linear, MaxChanged, Projector
from tests.benchmarks.forests_under_test import paper_data, paper_forest

GRID = np.indices((10, 10, 10)).reshape(3, -1).T


def tree_of(rule):
    """A tree that agrees with `rule` on whole numbers, and knows the labels 0, 1 and 2."""
    labels = np.array([rule(*point) for point in GRID])
    weights = np.r_[np.ones(len(GRID)), 0, 0, 0]
    return DecisionTreeClassifier().fit(np.r_[GRID, GRID[:3]], np.r_[labels, 0, 1, 2], weights)


def figure_3(a, b, c):
    if a <= 3:
        return 2 if b >= 6 else 0
    if b <= 4:
        return 2 if c >= 6 and b <= 3 else 1
    return 2 if a <= 6 else 1


RULE = Linear([[1, -1, 0]], [-1])


@pytest.mark.parametrize("method", ["alternating", "greedy", "exact"])
def test_example_5_3(method):
    found = ForestAttribution(tree_of(figure_3)).explain(
        [[2, 3, 6]], 2, method=method, constraints=Integer()
    )
    assert found.counterfactual.tolist() == [[4, 3, 6]]
    assert found.status == ("optimal" if method == "exact" else "found")


def test_example_6_1_takes_two_rounds():
    explainer, options = ForestAttribution(tree_of(figure_3)), {"constraints": [Integer(), RULE]}
    first = explainer.explain([[2, 3, 6]], 2, method="alternating", max_steps=1, **options)
    assert first.status == "not_found"
    found = explainer.explain([[2, 3, 6]], 2, method="alternating", **options)
    assert found.success and found.iterations == 2
    assert figure_3(*found.counterfactual[0]) == 2 and found.counterfactual[0] @ [1, -1, 0] <= -1


@pytest.mark.parametrize("method", ["greedy", "exact"])
def test_example_6_2_takes_one(method):
    explainer = ForestAttribution(tree_of(figure_3))
    found = explainer.explain([[2, 3, 6]], 2, method=method, constraints=[Integer(), RULE])
    assert found.counterfactual.tolist() == [[4, 5, 6]] and found.iterations <= (
        1 if method == "greedy" else 999
    )


@pytest.mark.parametrize("method", ["alternating", "greedy"])
def test_example_5_6(method):
    forest = RandomForestClassifier(3).fit(GRID[:3], [0, 1, 2])
    forest.estimators_ = [
        tree_of(lambda a, b, c: 2 if a <= 5 else 0),
        tree_of(lambda a, b, c: 2 if a <= 6 else 1),
        tree_of(lambda a, b, c: 2 if b >= 4 else 0),
    ]
    explainer, options = ForestAttribution(forest), {"method": method, "constraints": Integer()}
    majority = explainer.explain([[7, 2, 2]], 2, at_least=0.6, **options)
    certain = explainer.explain([[7, 2, 2]], 2, at_least=1, **options)
    assert majority.counterfactual.tolist() == [[5, 2, 2]] and majority.iterations == 1
    assert certain.counterfactual.tolist() == [[5, 4, 2]] and certain.iterations == 2


class Quarters(Projector):
    def project(self, candidate, origin):
        return (candidate * 4).round() / 4


@pytest.mark.parametrize("method", ["alternating", "greedy", "exact"])
@pytest.mark.parametrize("model", [paper_forest(), GradientBoostingClassifier(n_estimators=20)])
def test_any_projector_gives_checked_answers(method, model):
    X, y, unseen, _ = paper_data()
    model.fit(X, y)
    found = ForestAttribution(model).explain(unseen[:6], method=method, constraints=Quarters())
    assert (found.counterfactual * 4 % 1 == 0).all() and "optimal" not in found.status
    flipped = model.predict(found.counterfactual) != model.predict(unseen[:6])
    assert found.success.tolist() == flipped.tolist() and flipped.sum() >= (
        6 if method == "exact" else 2
    )


def test_the_papers_experiment_in_small():
    X, y, unseen, truth = paper_data()
    model = paper_forest().fit(X, y)
    wrong = np.flatnonzero(model.predict(unseen) != truth)[:30]
    options = {"target": truth[wrong], "at_least": 0.85, "constraints": MaxChanged(2)}
    exact, greedy, alternating = (
        ForestAttribution(model).explain(unseen[wrong], method=method, **options)
        for method in ("exact", "greedy", "alternating")
    )
    assert set(exact.status) <= {"optimal", "infeasible"}
    assert exact.success.sum() >= greedy.success.sum() >= alternating.success.sum() > 0
    for heuristic in (greedy, alternating):
        assert (heuristic.distance >= exact.lower_bound - 1e-6)[heuristic.success].all()
