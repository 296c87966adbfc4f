"""The exact search on a forest too large for the sweep, against every point of a grid."""

import numpy as np
import pytest
from sklearn import ensemble

from captum_constrained import ForestAttribution


@pytest.mark.parametrize("norm", [0, 1, 2])
def test_a_larger_forest_and_true_bounds_on_any_budget(norm):
    random = np.random.default_rng(norm)
    X = random.integers(0, 7, (1500, 6))
    y = np.sin(X @ random.normal(size=6) / 3) + random.normal(size=1500) / 2 > 0
    model = ensemble.RandomForestClassifier(30, min_samples_leaf=3, random_state=0).fit(X, y)
    grid = np.indices([7] * 6).reshape(6, -1).T
    enough = grid[model.predict_proba(grid)[:, 1] >= 0.9]
    expected = np.array([np.linalg.norm(enough - x, norm, axis=1).min() for x in X[:25]])
    explainer = ForestAttribution(model)
    for steps in (3, 30, 300, None):
        found = explainer.explain(X[:25], True, at_least=0.9, norm=norm, max_steps=steps)
        assert (found.lower_bound <= expected + 1e-9).all()
        assert (found.distance >= expected - 1e-9)[found.success].all()
        np.testing.assert_allclose(
            found.distance[found.status == "optimal"], expected[found.status == "optimal"]
        )
        assert steps != 3 or "not_found" in found.status
    assert set(found.status) <= {"optimal", "already_met"}
