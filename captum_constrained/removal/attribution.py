"""The explainer that removes words or features."""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import Any

import torch
from scipy import sparse
from torch import Tensor

from ..core.budget import Budget
from ..core.explanation import Explanation
from ..core.goal import Request, Scores, label_columns
from ..core.outcome import warn_if_short
from ..errors import one_of, refuse_unknown, whole_number
from ..projectors.geometry.labels import as_pandas
from ..projectors.geometry.layout import Layout
from .beam import beam
from .greedy import greedy
from .guided import guided
from .hugging_face import TextPipeline, is_pipeline
from .oracle import BATCH_ROWS, Oracle
from .piece import Call, MakeSearch
from .result import as_tensor, assemble
from .rows import DenseRows, SparseRows
from .scoring import Scorer, are_probabilities
from .texts import Texts, is_text
from .units import Units
from .whitebox import WhiteBox
from .words import WordFinder

METHODS = [None, "exact", "beam", "greedy", "gradient"]


class RemovalAttribution:
    """Explains any classifier by the fewest words or features whose removal changes its decision.

    The calls take `method`. By default it is the first of these that the model allows:

    - "exact" proves the set smallest, for a tree ensemble or a linear model, bare or behind a
      vectorizer of single words. A step is about 1,000 units of work; `max_steps` is 30,000.
    - "gradient" shortlists by gradient, for a Hugging Face pipeline.
    - "beam" takes the greedy path and then tries its neighbours, on any model.
    - "greedy" is Rivelo's algorithm as published.

    For the last three, `max_steps` counts candidates scored for each row: by default 5,000, and 20
    more for each unit in the row. Except with "greedy", a long text gets only as many as make up
    20 million characters, but at least 60.

    Args:
        model: A fitted classifier or Pipeline, a Hugging Face text-classification pipeline, or a
            function that gives a batch (N,) scores of the second class, or (N, classes) scores.
        threshold: With two classes, the second is decided when its score reaches this. By default
            the model's own decision is used; for a function, the top score, or a score above 0.5.

    Example:
        >>> def score(texts):
        ...     return [0.3 + 0.3 * text.count("good") for text in texts]
        >>> RemovalAttribution(score).explain(["a good, good dog"])
        row 0: remove "good"; class 1 0.90 -> 0.30, now class 0 (optimal)
    """

    def __init__(self, model: Any, threshold: float | None = None) -> None:
        self.model, self.threshold = model, threshold
        self._look_inside()

    def __getstate__(self) -> dict[str, Any]:
        """What was seen inside the model is large, and may hold functions that do not pickle."""
        return {**vars(self), **dict.fromkeys(("_box", "_pipeline", "_scorer", "_words"))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._look_inside()

    def _look_inside(self) -> None:
        model, threshold = self.model, self.threshold
        box = WhiteBox(model, threshold)
        self._pipeline = TextPipeline(model) if is_pipeline(model) else None
        self._scorer = Scorer.of(self._pipeline or model, threshold, box.doubt)
        if self._pipeline and threshold is None:
            self._scorer = replace(self._scorer, label_cutoff=self._pipeline.label_cutoff)
        self._words = WordFinder(box.vectorizer)
        self._box = box  # Last, since it vouches for the others.

    def explain(
        self, inputs: Any, target: Any = None, *, abs: bool = True, **options: Any
    ) -> Explanation:
        """Find the smallest set to remove from each row.

        Args:
            inputs: Strings in a list, array or Series; or (N, features) rows in a sparse matrix,
                array, DataFrame or tensor, from which a feature is removed by making it zero.
            target: A class label, or one per row. None is each row's predicted class; but if the
                model gives a single score, `at_least` and `at_most` are then on that score.
            abs: If False, attributions keep the sign of the direction that raises confidence.

        Keyword Args:
            max_size: The most units in an explanation: 5 by default, or None for no limit.
            at_least: The confidence to rise to: a number, or one per row.
            at_most: The confidence to fall to. With neither, the goal is to change the decision.
            unit: For text: "word" (the default; all its occurrences), "occurrence" or "sentence".
            mask: For text: a string to put in place of what is removed. By default nothing is.
            protect: Words, or for rows column names or indices, that must stay.
            feature_names: For rows: a name for each column.
            method: See the class.
            compact: With `method="greedy"`, False leaves out the step that puts features back.
            random_state: With `method="greedy"`, the seed with which it crosses plateaus: 0.
            max_steps: The work allowed for each row; see the class.
            time_limit: Seconds for each row and search.
            internal_batch_size: The most rows that the model is given at once; 4,096 by default.
            n_jobs: Workers to share rows among; -1 for one on each core.
            show_progress: Whether to show a progress bar. By default, a long run shows one in a
                terminal or a notebook.
        """
        call = self._call(inputs, target, **options)
        pieces = call.pieces(is_costly=self._pipeline is not None)
        parts = call.budget.map(call.explain, pieces, [len(piece) for piece in pieces])
        after = Scores.joined([scores for _, scores in parts]) if parts else call.before
        return assemble(call, [each for findings, _ in parts for each in findings], after, not abs)

    def attribute(
        self, inputs: Any, target: Any = None, *, abs: bool = True, **options: Any
    ) -> Tensor:
        """What `explain` removes, as a tensor: the size of each removed value, and zero elsewhere.

        It takes the arguments of `explain`. Sparse rows give a sparse tensor, and so do texts, with
        a column for each character. Rows that miss their goal cause a `NotMetWarning`.
        """
        found = self.explain(inputs, target, abs=abs, **options)
        warn_if_short(found.success, found.reason, stacklevel=2)
        return as_tensor(found, not abs)

    def _call(
        self,
        inputs: Any,
        target: Any,
        /,
        *,
        max_size: int | None = 5,
        at_least: Any = None,
        at_most: Any = None,
        unit: str | None = None,
        mask: str | None = None,
        protect: Any = None,
        feature_names: Any = None,
        method: str | None = None,
        compact: bool = True,
        random_state: int | None = None,
        max_steps: int | None = None,
        time_limit: float | None = None,
        internal_batch_size: int = BATCH_ROWS,
        n_jobs: int | None = None,
        show_progress: bool | None = None,
        **unknown: Any,
    ) -> Call:
        refuse_unknown(unknown, self._call)
        one_of("method", method, METHODS)
        if not self._box.describes(self.model, self.threshold):
            self._look_inside()
        if not compact and method != "greedy":
            raise ValueError('compact=False belongs to method="greedy".')
        if random_state is not None and method != "greedy":
            raise ValueError('random_state belongs to method="greedy"; no other draws at random.')
        max_size = None if max_size is None else whole_number("max_size", max_size, minimum=1)
        if show_progress is None and not _is_watched():
            show_progress = False
        budget = Budget.parse(max_steps, time_limit, n_jobs, show_progress, default=1)
        batch_size = BATCH_ROWS if internal_batch_size is None else internal_batch_size
        batch_size = whole_number("internal_batch_size", batch_size, minimum=1)
        seed = 0 if random_state is None else whole_number("random_state", random_state, minimum=0)
        labels = inputs.index if hasattr(inputs, "iloc") else None
        inputs = as_pandas(inputs)
        units = self._units(inputs, unit, mask, protect, feature_names)
        has_level = at_least is not None or at_most is not None
        if self._pipeline and not has_level:
            self._pipeline.require_decision(self.threshold)
        scorer = self._scorer.for_level(target) if has_level else self._scorer
        reading = self._reading(units, method, has_level)
        make_search = self._black_box_search(units, method, seed, compact)

        shapes, cpu = ((units.width,),), torch.device("cpu")
        layout = Layout(len(units), shapes, (torch.float64,), cpu, labels=labels)
        is_probability = hasattr(self._pipeline or self.model, "predict_proba")
        request = Request.parse(
            at_least, at_most, layout, attributing=False, probability=is_probability
        )
        oracle = Oracle(units, scorer, batch_size)
        before = oracle.of_inputs()
        if target is None and has_level and oracle.is_single:
            target = scorer.labels(before)[1]
        is_regression = self._pipeline is not None and self._pipeline.is_regression
        is_number = oracle.is_single and scorer.any_range and not are_probabilities(before).all()
        if self.threshold is None and (is_regression or (is_number and not scorer.is_margin)):
            before = replace(before, task="regression")
        columns = None if target is None else label_columns(target, scorer.labels(before), layout)
        (goal,) = request.goals(before, columns)
        return Call(
            units,
            scorer,
            self._box,
            reading,
            make_search,
            before,
            goal,
            max_size,
            compact,
            budget,
            max_steps,
            isinstance(units, Texts) and method != "greedy",
            batch_size,
        )

    def _units(self, inputs: Any, unit: Any, mask: Any, protect: Any, names: Any) -> Units:
        reads_text = self._box.vectorizer is not None or self._pipeline is not None
        if is_text(inputs) or (reads_text and isinstance(inputs, list | tuple)):
            if names is not None:
                raise ValueError("feature_names names the columns of rows, but inputs is text.")
            unit, mask = "word" if unit is None else unit, "" if mask is None else mask
            texts = Texts(inputs, self._words, unit, mask, protect)
            if self._box.reads_columns and len(texts):
                raise TypeError(
                    "inputs is text, but this model reads columns. Pass a Pipeline that starts "
                    "with its vectorizer, or a function that builds the model's table from texts."
                )
            return texts
        if reads_text:
            raise TypeError(
                f"This model reads text, so inputs must be strings, got {type(inputs).__name__}."
            )
        if unit is not None or mask is not None:
            raise ValueError("unit and mask belong to text, but inputs holds rows of numbers.")
        if names is None and not hasattr(inputs, "columns"):
            names = getattr(self.model, "feature_names_in_", None)
        return (SparseRows if sparse.issparse(inputs) else DenseRows)(inputs, names, protect)

    def _reading(self, units: Units, method: str | None, has_level: bool) -> Any:
        if method not in (None, "exact"):
            return None
        reading: Any = (
            'Text needs unit="word", a vectorizer that counts each word by itself, and no mask '
            "that is in its vocabulary."
        )
        if not isinstance(units, Texts) or units.is_bag.any() or len(units) == 0:
            reading = self._box.reading(not isinstance(units, DenseRows))
        if not isinstance(reading, str) and has_level and reading.head.link == "one_vs_rest":
            reading = "Its normalised sigmoids give no bounds for at_least or at_most."
        if method == "exact" and isinstance(reading, str):
            raise ValueError(f'method="exact" does not suit this call. {reading} Leave method out.')
        return None if isinstance(reading, str) else reading

    def _black_box_search(
        self, units: Units, method: str | None, seed: int, compact: bool
    ) -> MakeSearch:
        pipeline = self._pipeline
        if method == "greedy":
            return lambda row, goal, trials, start: greedy(trials, seed, compact)
        if method != "beam" and pipeline and pipeline.has_gradients and isinstance(units, Texts):
            return lambda row, goal, trials, start: guided(trials, pipeline.guide(units, row, goal))
        if method == "gradient":
            raise ValueError(
                'method="gradient" needs a Hugging Face pipeline with a fast tokenizer.'
            )
        return lambda row, goal, trials, start: beam(trials, start, units.occurrences(row))


def _is_watched() -> bool:
    """Whether a progress bar would go to a terminal or a notebook, and not to a log."""
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
