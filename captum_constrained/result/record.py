"""The data of an `Explanation`, which text, summaries and plots read."""

from __future__ import annotations

import textwrap
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..problem.containers import Form, form_of, take_rows
from ..problem.goal import Task

LONGEST_REPLY = 100  # Characters of a language model's reply that are shown.


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """The smallest allowed change found for each row, aligned with the inputs.

    Index it like a sequence, with a position, a slice, positions or a boolean mask. The result
    is another `Explanation`. Per-row values are NumPy arrays.

    Attributes:
        inputs: A copy of what was explained.
        counterfactual: The changed inputs, of the same type. A row that did not succeed holds the
            best allowed attempt.
        delta: `counterfactual - inputs`; NaN for a changed category or a filled missing value.
        attribution: The size of the change at each feature, shaped like the inputs. With `Hide` or
            `Keep`, it is 1 on the regions found.
        target: The class whose confidence was moved.
        predicted: The class that the model gave the input. For a multilabel model, or a network
            with one logit, whether it gave the input the target label.
        predicted_after: The same for the counterfactual.
        rising: Whether confidence had to go up.
        threshold: The confidence to reach; NaN when the goal was to change the decision.
        confidence_before: The model's confidence in the target on the input.
        confidence: Its confidence on the counterfactual.
        distance: The size of the change; inf if there is none, and NaN if none was found to try.
        lower_bound: No allowed change that meets the goal is smaller than this.
        iterations: Steps that the search spent.
        success: Whether the counterfactual meets the goal and every constraint.
        status: "optimal", "found", "already_met", "infeasible" or "not_found".
        forced: Whether the input itself broke a constraint.
        reason: Why a row failed or was forced to move; empty otherwise.
        blocked_by: For a table's infeasible row, a smallest set of rules found whose lifting would
            open a way, as a tuple of clauses. Empty for other rows, and if no lifting helped.
        best_confidence: For such a row, the best confidence found within the rules; else NaN.
        terms: For each row, the measure of size, the cut-off and the rules; see `question`.
        index: Each row's label in the inputs: its position, or its DataFrame index.
        labels: The labels that came with the rows, from a DataLoader or a Dataset; else None.
        needed: For a data set of images with no constraints, an (N, H, W) mask of a few regions
            whose hiding meets the goal too, which motifs read. It is empty where none were found.
        feature_mask: The group id of each feature, shaped like the inputs; None without groups.
        changed_ids: Each row's changed features or groups, as an array of ids.
        shortened: For display: the flat counterfactual, rounded in the direction of each change.
        versus: The class that the target was held against, if only one. Confidences are then the
            target's share of the two.
        ranges: With `ranges=True`, each row's dict from a changed column to the lowest and highest
            value that works, in any combination. A column with only one such value is left out.
        ranges_proved: Whether that was proved, and not only tried at sampled points.
        others_confidence: With `robust` models, (N, models) their confidence on the counterfactual.
        refit_share: With `Refits`, the share of refits, unseen by the search, that accept it.
        kept_ids: With `Keep`, each row's kept features or groups, as an array of ids.
        raw_output: For a network with one logit, its (N, 2) output before and after.
        method: For tables, the search that answered each row, such as "exact" or "scores".
        why_not_exact: Where `TableAttribution` searched by scores alone, the reason; else empty.
        limit: If the goal was a range, its far end; `threshold` is the end nearer to the input.
        among: If any one of several classes would do, an (N, classes) mask of them. `target` is
            then the one that was reached.
        present: For removals from rows or text, a sparse (N, features) mask of what each row holds.
        tokens: For text, each row's (k, 3) start, end and feature id of every occurrence.
        spans: For text, each row's (m, 2) start and end of the removed characters.
        feature_names: Column names, if the inputs have them; for text, the words or sentences.
        classes: The model's labels, if it is known to have a fixed list of them.
        decision_threshold: The second class's score at which a two-class model's decision turns,
            if the model or `RemovalAttribution` states it.
        class_names: Readable names of classes, if the model has them.
        one_hot: The columns of each one-hot block.
        derived: The columns that follow from others. `changed` leaves them out.
        task: "classification", "multilabel", "regression" or "generation". For the last, `target`
            is the answer, and `predicted` and `predicted_after` are the replies.
        is_removal: Whether features were removed or replaced whole, and not adjusted.
        words: For token ids with a tokenizer, the (N, tokens) text of each token.
        layer: The name of the hidden layer at which the change was made. `inputs` and
            `counterfactual` then hold that layer's values.
        group_name: What the groups of `feature_mask` are called, such as "channel".
    """

    inputs: Any
    counterfactual: Any
    delta: Any
    attribution: Any
    target: np.ndarray
    predicted: np.ndarray
    predicted_after: np.ndarray
    rising: np.ndarray
    threshold: np.ndarray
    confidence_before: np.ndarray
    confidence: np.ndarray
    distance: np.ndarray
    lower_bound: np.ndarray
    iterations: np.ndarray
    success: np.ndarray
    status: np.ndarray
    forced: np.ndarray
    reason: np.ndarray
    terms: np.ndarray
    index: np.ndarray
    feature_mask: Any
    changed_ids: np.ndarray
    shortened: Any
    raw_output: np.ndarray | None = None
    method: np.ndarray | None = None
    why_not_exact: np.ndarray | None = None
    limit: np.ndarray | None = None
    among: np.ndarray | None = None
    present: Any = None
    tokens: np.ndarray | None = None
    spans: np.ndarray | None = None
    feature_names: tuple[Hashable, ...] | None = None
    classes: tuple[Any, ...] | None = None
    decision_threshold: float | None = None
    class_names: Mapping[Any, str] | None = None
    one_hot: tuple[tuple[int, ...], ...] = ()
    derived: tuple[int, ...] = ()
    task: Task = "classification"
    is_removal: bool = False
    kept_ids: np.ndarray | None = None
    labels: np.ndarray | None = None
    needed: np.ndarray | None = None
    blocked_by: np.ndarray | None = None
    best_confidence: np.ndarray | None = None
    versus: np.ndarray | None = None
    words: np.ndarray | None = None
    layer: str | None = None
    group_name: str = "group"
    ranges: np.ndarray | None = None
    ranges_proved: np.ndarray | None = None
    others_confidence: np.ndarray | None = None
    refit_share: np.ndarray | None = None

    def __post_init__(self) -> None:
        for name in ("target", "confidence", "distance", "lower_bound", "success", "status"):
            getattr(self, name).flags.writeable = False

    @cached_property
    def changed(self) -> list[list[Any]]:
        """For each row, the names or ids of the features or groups that changed."""
        if self.words is not None and self.feature_mask is None:
            return self._words_at(self.changed_ids)
        if self.feature_names is None or self.feature_mask is not None:
            return [ids.tolist() for ids in self.changed_ids]
        return [[self.feature_names[column] for column in ids] for ids in self.changed_ids]

    @property
    def kept(self) -> list[list[Any]] | None:
        """With `Keep`, each row's features or groups that are enough, as ids or as words."""
        if self.kept_ids is not None and self.words is not None and self.feature_mask is None:
            return self._words_at(self.kept_ids)
        return None if self.kept_ids is None else [ids.tolist() for ids in self.kept_ids]

    def _words_at(self, positions: np.ndarray) -> list[list[Any]]:
        assert self.words is not None
        return [words[ids].tolist() for words, ids in zip(self.words, positions, strict=True)]

    @property
    def form(self) -> Form | None:
        """Whether the inputs are drawn as an "image", a "signal" or a "volume"; else None."""
        return form_of(self.inputs)[0] if self.layer is None else None

    def __len__(self) -> int:
        return len(self.status)

    def __getitem__(self, rows: Any) -> Self:
        rows = rows.cpu().numpy() if hasattr(rows, "cpu") else rows
        positions = np.atleast_1d(np.arange(len(self))[rows])
        return replace(
            self, **{name: take_rows(getattr(self, name), positions) for name in PER_ROW}
        )

    def __iter__(self) -> Iterator[Self]:
        return (self[row] for row in range(len(self)))

    def class_name(self, label: Any) -> str:
        """How a class is shown."""
        if self.class_names is not None and label in self.class_names:
            return self.class_names[label]
        if self.task == "generation":
            return f'"{textwrap.shorten(label, LONGEST_REPLY, placeholder="...")}"'
        return label if isinstance(label, str) else f"class {label}"

    def range_of(self, row: int, column: int) -> tuple[Any, Any] | None:
        """The ends of a changed column's range, by positions, if it has one."""
        name = column if self.feature_names is None else self.feature_names[column]
        return None if self.ranges is None else self.ranges[row].get(name)

    def target_name(self) -> str:
        """How the first row's target is shown, with its rival if it has one."""
        name = self.class_name(self.target[0])
        return name if self.versus is None else f"{name} against {self.class_name(self.versus[0])}"

    def decision_name(self, decision: Any) -> str:
        """How a value of `predicted` or `predicted_after` is shown."""
        if self.task == "multilabel":
            return "on" if decision else "off"
        return self.class_name(decision)


SHARED = ["feature_names", "classes", "decision_threshold", "class_names", "one_hot"]
SHARED += ["derived", "task", "is_removal", "layer", "group_name"]
PER_ROW = [part.name for part in fields(Record) if part.name not in SHARED]
