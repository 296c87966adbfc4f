"""The explainer of any model of a table."""

from __future__ import annotations

from ..errors import one_of
from ..models.readings import Readings
from ..search.scores_only.search import ROUNDS, ScoresSearch
from .estimator import EstimatorAttribution, Method, Route
from .forest import ForestAttribution
from .linear import LinearAttribution

SCORES = Method("scores", ScoresSearch(), default_steps=ROUNDS, alternatives_norm=1)


class TableAttribution(EstimatorAttribution[Readings]):
    """Explains any model of a table by the smallest allowed change.

    The calls take `method`. By default it is "exact" where the model can be read, and "scores"
    where not. The result records it in `method`, and the reason in `why_not_exact`.

    - "exact" is the search of `ForestAttribution` or `LinearAttribution`, with its proofs.
    - "scores" only asks the model. A step is a round of two batches, and `max_steps` is 40 by
      default. It says "optimal" or "infeasible" only where it could try every candidate.

    Args:
        model: A fitted classifier, regressor or outlier detector, bare or in a Pipeline. Or a
            function of rows like `data`, which returns for each a number, a probability, a label,
            or a score for each class.
        data: Rows like those it was trained on. Each column's scale, range, integrality and
            categories are learned from them and respected.

    Example:
        >>> import pandas as pd
        >>> loans = pd.DataFrame({"income": range(20, 70), "debt": range(60, 10, -1)})
        >>> table = TableAttribution(lambda rows: rows.debt < 0.5 * rows.income, data=loans)
        >>> table.explain(loans[31:32], target=True, norm=1)
        row 31: debt 29 -> 25; class True 0.00 -> 1.00, now class True (optimal)
        Searched by scores alone. The model is a function.
    """

    def _read(self) -> Readings:
        return Readings(self.model, self._data)

    def _route(self, method: str | None) -> Route:
        one_of("method", method, [None, "exact", "scores"])
        readings = self._current()

        def by_scores(why_not_exact: str) -> Route:
            return Route(readings, readings.opaque(), SCORES, why_not_exact)

        if method == "scores":
            return by_scores(readings.why_not_exact or 'The call asked for method="scores".')
        if readings.exact is None:
            if method == "exact":
                raise ValueError(f'{readings.why_not_exact} Leave method="exact" out.')
            return by_scores(readings.why_not_exact)
        exact = (LinearAttribution if readings.is_linear else ForestAttribution).METHODS[0]
        return Route(readings, readings.exact, exact, fallback=None if method else by_scores)
