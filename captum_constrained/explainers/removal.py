"""The explainer that removes words or features."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Literal

import torch
from scipy import sparse
from torch import Tensor

from .. import driver
from ..errors import one_of, whole_number
from ..inputs.removal.composite import CompositeTexts, is_composite
from ..inputs.removal.problem import RemovalProblem
from ..inputs.removal.rows import DenseRows, SparseRows
from ..inputs.removal.texts import Texts, is_text
from ..inputs.removal.units import Units
from ..models.classifier.adapter import Classifier
from ..models.classifier.generation import GenerationPipeline
from ..models.classifier.oracle import BATCH_ROWS
from ..problem.budget import Budget
from ..problem.goal import Request, label_columns
from ..problem.labels import as_pandas
from ..problem.layout import Layout
from ..result.explanation import Explanation
from ..search.subsets.search import SubsetSearch
from .answers import parse_answers, with_replies
from .following import FollowsModel
from .signatures import with_arguments_of

METHODS = [None, "exact", "beam", "greedy", "gradient"]
EXACT_STEPS = 30_000


class RemovalAttribution(FollowsModel[Classifier]):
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
        model: A fitted classifier or Pipeline, a Hugging Face pipeline for text classification,
            zero-shot classification or text generation, or a function that gives a batch
            (N,) scores of the second class, or (N, classes) scores.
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
        self._current()

    def _sources(self) -> tuple[Any, ...]:
        return self.model, self.threshold

    def _read(self) -> Classifier:
        return Classifier.read(self.model, self.threshold)

    def _call(
        self,
        inputs: Any,
        target: Any = None,
        *,
        abs: bool = True,
        max_size: int | None = 5,
        at_least: Any = None,
        at_most: Any = None,
        unit: Literal["word", "occurrence", "sentence"] | None = None,
        mask: str | None = None,
        protect: Any = None,
        feature_names: Any = None,
        method: Literal["exact", "beam", "greedy", "gradient"] | None = None,
        compact: bool = True,
        random_state: int | None = None,
        max_steps: int | None = None,
        time_limit: float | None = None,
        internal_batch_size: int | None = None,
        n_jobs: int | None = None,
        show_progress: bool | None = None,
    ) -> driver.Call:
        one_of("method", method, METHODS)
        if not compact and method != "greedy":
            raise ValueError('compact=False belongs to method="greedy".')
        if random_state is not None and method != "greedy":
            raise ValueError('random_state belongs to method="greedy"; no other draws at random.')
        max_size = None if max_size is None else whole_number("max_size", max_size, minimum=1)
        budget = Budget.parse(max_steps, time_limit, n_jobs, show_progress, default=EXACT_STEPS)
        batch_size = BATCH_ROWS if internal_batch_size is None else internal_batch_size
        batch_size = whole_number("internal_batch_size", batch_size, minimum=1)
        seed = 0 if random_state is None else whole_number("random_state", random_state, minimum=0)

        model, labels = self._current(), inputs.index if hasattr(inputs, "iloc") else None
        units = _units(model, as_pandas(inputs), unit, mask, protect, feature_names)
        has_level = at_least is not None or at_most is not None
        if (
            model.pipeline
            and model.pipeline.is_regression
            and not has_level
            and self.threshold is None
        ):
            raise ValueError(
                'This pipeline has problem_type="regression", so it makes no decision to change. '
                "Give at_least or at_most."
            )
        form, fallback = _form(model, units, method, has_level), _by_scores(model, units, method)
        shapes, cpu = ((units.width,),), torch.device("cpu")
        layout = Layout(len(units), shapes, (torch.float64,), cpu, labels=labels)
        is_probability = hasattr(model.pipeline or self.model, "predict_proba")
        request = Request.parse(at_least, at_most, layout, probability=is_probability)

        if isinstance(model.pipeline, GenerationPipeline):
            assert isinstance(units, CompositeTexts)
            model, target = model.answering(units.values, parse_answers(target, layout)), True
        responder = model.responder.for_level(target) if has_level else model.responder
        is_opaque = form is None and model.box.tail is None and model.pipeline is None
        is_usual = target is None and not has_level and max_steps is None and time_limit is None
        tries_each_move = isinstance(units, Texts) and is_opaque and is_usual
        model = model.asked(units, responder, batch_size, tries_each_move)
        if target is None and has_level and model.gives_one_score:
            target = model.classes[1]
        if target is not None:
            request = replace(request, target=label_columns(target, model.classes, layout))
        problem = RemovalProblem(units, max_size, torch.arange(len(units)))
        search = SubsetSearch(model, form, fallback, compact, seed)
        return driver.Call(problem, model, request, search, budget, signed=not abs)

    @with_arguments_of(_call)
    def explain(self, *arguments: Any, **options: Any) -> Explanation:
        """Find the smallest set to remove from each row.

        Args:
            inputs: Strings, pairs of them or chats, in a list, array or Series; or (N, features)
                rows in a sparse matrix, array, DataFrame or tensor, from which a feature is
                removed by making it zero.
            target: A class label, or one per row. None is each row's predicted class; but if the
                model gives a single score, `at_least` and `at_most` are then on that score. For a
                language model, the answer to look for in the reply; by default the whole reply.
            abs: If False, attributions keep the sign of the direction that raises confidence.

        Keyword Args:
            max_size: The most units in an explanation: 5 by default, or None for no limit.
            at_least: The confidence to rise to: a number, or one per row.
            at_most: The confidence to fall to. With neither, the goal is to change the decision.
            unit: For text: "word" (the default; all its occurrences), "occurrence" or "sentence".
            mask: For text: a string to put in place of what is removed. By default nothing is.
            protect: Words or passages, or for rows column names or indices, that must stay.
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
        found = driver.explain(call := self._call(*arguments, **options))
        assert isinstance(call.model, Classifier)
        generates = isinstance(call.model.pipeline, GenerationPipeline)
        return with_replies(found, call.model) if generates else found

    @with_arguments_of(_call)
    def attribute(self, *arguments: Any, **options: Any) -> Tensor:
        """What `explain` removes, as a tensor: the size of each removed value, and zero elsewhere.

        It takes the arguments of `explain`. Sparse rows give a sparse tensor, and so do texts, with
        a column for each character. Rows that miss their goal cause a `NotMetWarning`.
        """
        return driver.attribute(self._call(*arguments, **options))


def _units(model: Classifier, inputs: Any, unit: Any, mask: Any, protect: Any, names: Any) -> Units:
    reads_text = model.box.vectorizer is not None or model.pipeline is not None
    generates = isinstance(model.pipeline, GenerationPipeline)
    has_parts = is_composite(inputs) and model.box.vectorizer is None
    if has_parts or is_text(inputs) or (reads_text and isinstance(inputs, list | tuple)):
        if names is not None:
            raise ValueError("feature_names names the columns of rows, but inputs is text.")
        cutting = (
            model.words,
            "word" if unit is None else unit,
            "" if mask is None else mask,
            protect,
        )
        is_plain = not (has_parts or generates)
        texts = Texts(inputs, *cutting) if is_plain else CompositeTexts(inputs, *cutting, generates)
        if model.box.reads_columns and len(texts):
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
        names = getattr(model.model, "feature_names_in_", None)
    return (SparseRows if sparse.issparse(inputs) else DenseRows)(inputs, names, protect)


def _form(model: Classifier, units: Units, method: str | None, has_level: bool) -> Any:
    """The model's trees or weights, if the exact search suits this call."""
    if method not in (None, "exact"):
        return None
    form: Any = (
        'Text needs unit="word", a vectorizer that counts each word by itself, and no mask '
        "that is in its vocabulary."
    )
    if not isinstance(units, Texts) or units.is_bag.any() or len(units) == 0:
        form = model.box.form(not isinstance(units, DenseRows))
    if not isinstance(form, str) and has_level and form.link.function == "one_vs_rest":
        form = "Its normalised sigmoids give no bounds for at_least or at_most."
    if method == "exact" and isinstance(form, str):
        raise ValueError(f'method="exact" does not suit this call. {form} Leave method out.')
    return None if isinstance(form, str) else form


def _by_scores(model: Classifier, units: Units, method: str | None) -> str:
    """The method for the rows that no exact search settles."""
    if method in ("greedy", "beam"):
        return method
    if model.pipeline and model.pipeline.has_gradients and isinstance(units, Texts):
        return "gradient"
    if method == "gradient":
        raise ValueError('method="gradient" needs a Hugging Face pipeline with a fast tokenizer.')
    return "beam"
