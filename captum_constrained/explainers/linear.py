"""The explainer of linear models."""

from __future__ import annotations

from ..models.estimator.adapter import ReadableModel
from ..models.estimator.linear import read_linear
from ..search.linear import linear_solver
from ..search.program.batch import ExactSearch
from .estimator import Method, ReadableAttribution


class LinearAttribution(ReadableAttribution):
    """Explains a linear model by the smallest allowed change, in closed form or by one program.

    Thresholds are on `predict_proba` if the model has it, else on `decision_function`, and on the
    prediction for a regressor. Whole numbers, categories and limits are handled by branch and
    bound, in which `max_steps` (2,000 by default) counts nodes.

    Args:
        model: A fitted scikit-learn linear classifier or regressor, bare or as deployed: in a
            Pipeline, a search, a calibrator or a threshold classifier. With two classes, or none,
            it may stand behind bins and monotone steps.
        data: Rows like those it was trained on. Each column's scale, range, integrality and
            categories are learned from them and respected.

    Example:
        >>> from sklearn.linear_model import LinearRegression
        >>> line = LinearRegression().fit([[0, 0], [1, 0], [0, 1]], [0, 3, 4])
        >>> LinearAttribution(line).explain([[0.0, 0.0]], at_least=25).distance.round(6)
        array([5.])
    """

    METHODS = (Method("exact", ExactSearch(linear_solver), 2_000, alternatives_norm=1),)

    def _read(self) -> ReadableModel:
        return read_linear(self.model, self._data)
