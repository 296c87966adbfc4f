"""The explainer of trees and tree ensembles."""

from __future__ import annotations

from ..models.estimator.adapter import ReadableModel
from ..models.trees.raw import read_forest
from ..search.forest.solver import ForestSearch, forest_solver
from ..search.paper import PaperSearch
from .estimator import Method, ReadableAttribution


class ForestAttribution(ReadableAttribution):
    """Explains a tree ensemble by the smallest allowed change, and proves it smallest.

    The calls take `method`:

    - "exact", the default, is an anytime branch and bound. A step is about 1,000 visits to leaves,
      and `max_steps` is 30,000 by default. If they run out, the best change so far is returned
      with a true `lower_bound`. Without `max_steps`, `attribute` settles for a local search
      wherever a proof would take long.
    - "alternating" and "greedy" are Deutch and Frost's heuristics, with 30 iterations by default.

    Args:
        model: A fitted tree, forest or booster from scikit-learn, XGBoost, LightGBM or CatBoost,
            bare or as deployed: in a Pipeline, a search, a calibrator or a threshold classifier.
        data: Rows like those it was trained on. Each column's scale, range, integrality and
            categories are learned from them and respected.

    Example:
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[1, 0], [5, 0]], ["no", "yes"])
        >>> ForestAttribution(tree).explain([[2.0, 7.0]], target="yes")
        row 0: x[0] 2 -> 3.001; yes 0.00 -> 1.00, now yes (optimal)
    """

    METHODS = (
        Method("exact", ForestSearch(forest_solver), 30_000),
        Method("alternating", PaperSearch(together=False), 30),
        Method("greedy", PaperSearch(together=True), 30),
    )

    def _read(self) -> ReadableModel:
        return read_forest(self.model, self._data)
