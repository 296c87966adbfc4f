"""What the page says was asked: the goal, the limits, the cut-off and how a tie is decided."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..result.explanation import Explanation
from ..result.question import BEST_IN_WORDS
from .outcomes import UNKNOWN, Outcomes, coded

TIE_WIDTH = 1e-12  # A forest's equal votes can differ by this much once they are added up.
ALREADY_MET = "The goal is already met, so nothing has to change."
TIES = (
    "In a tie the model's own choice stands: unless given a cut-off, scikit-learn and PyTorch take "
    "the class that comes first."
)


def question_content(explanation: Explanation, outcomes: Outcomes) -> dict[str, Any]:
    scores = np.r_[explanation.confidence_before, explanation.confidence].astype(float)
    is_probability = explanation.task != "regression" and not ((scores < 0) | (scores > 1)).any()
    level, tie_winner = _cutoff(explanation, outcomes, scores, is_probability)
    goal_alone = replace(explanation, terms=np.full(len(explanation), "", object))
    return {
        "question": goal_alone.question.strip(),
        "rowQuestion": coded(_row_questions(goal_alone)),
        "limits": coded(
            pd.Series(explanation.terms, dtype=str).str.replace("Size is ", "Cost is ")
        ),
        "obstacle": coded(_obstacles(explanation)),
        "best": _best_scores(explanation),
        "decision": _decision(explanation, outcomes, level, tie_winner),
        "threshold": level,
        "isProbability": is_probability,
    }


def _row_questions(found: Explanation) -> np.ndarray:
    """The question for each row that failed, which names that row's own class and direction."""
    questions = np.full(len(found), None, object)
    failed = np.flatnonzero(~found.success)
    goals = pd.DataFrame({"target": found.target[failed], "rising": found.rising[failed]})
    for alike in goals.groupby(["target", "rising"], sort=False).indices.values():
        questions[failed[alike]] = found[failed[alike]].question.strip()
    return questions


def _obstacles(found: Explanation) -> np.ndarray:
    """Why each row has no change, without the row's own figures, so that like rows are grouped."""
    blockers = [()] * len(found) if found.blocked_by is None else found.blocked_by
    obstacles = [
        f"Blocked by: {'; '.join(rules)}." if rules else BEST_IN_WORDS.sub("", reason)
        for rules, reason in zip(blockers, found.reason, strict=True)
    ]
    return np.where(found.status == "already_met", ALREADY_MET, np.array(obstacles, object))


def _best_scores(found: Explanation) -> np.ndarray:
    """The nearest that each row came to its goal within the limits; NaN if it came no nearer."""
    gains = (found.confidence - found.confidence_before) * np.where(found.rising, 1, -1)
    best = np.where((gains > 0) & ~found.success, found.confidence, np.nan).astype(float)
    if found.best_confidence is None:
        return best
    return np.where(np.isnan(found.best_confidence), best, found.best_confidence)


def _cutoff(
    found: Explanation, outcomes: Outcomes, scores: np.ndarray, is_probability: bool
) -> tuple[float | None, int | None]:
    """The second class's score at which the decision turns, and the class that won every tie.

    A cut-off that the model does not state is given only if all of its predictions bear it out.
    """
    level = found.decision_threshold
    has_no_scores = np.isin(scores, (0, 1)).all()  # As from a model that only gives labels.
    if not outcomes.is_binary or (level is None and (has_no_scores or _has_own_rule(found))):
        return None, None
    of_second = np.where(np.tile(outcomes.target, 2) == 1, scores, is_probability - scores)
    classes = np.r_[outcomes.predicted, outcomes.predicted_after]
    usual = 0.5 if is_probability else 0.0
    excess = (of_second - (usual if level is None else level))[classes != UNKNOWN]
    classes = classes[classes != UNKNOWN]
    is_clear = np.abs(excess) > TIE_WIDTH
    if level is None and ((excess > 0) != classes)[is_clear].any():
        return None, None
    winners = set(classes[np.abs(excess) <= TIE_WIDTH].tolist())
    return usual if level is None else float(level), winners.pop() if len(winners) == 1 else None


def _has_own_rule(found: Explanation) -> bool:
    """A model's own rule of decision, if it has one, opens each row's terms."""
    return any(terms.startswith("The model predicts ") for terms in set(found.terms.tolist()))


def _decision(
    found: Explanation, outcomes: Outcomes, level: float | None, tie_winner: int | None
) -> str:
    if found.task in ("regression", "generation"):
        return ""
    if not outcomes.is_binary:
        return f"The class with the highest score is predicted, with no fixed cut-off. {TIES}"
    if level is None:
        return "The cut-off is inside the model, and a tie is its own choice."
    tie = TIES if tie_winner is None else f"A tie goes to {outcomes.names[tie_winner]}."
    return f"The cut-off is {level:.4g} on the score of {outcomes.names[1]}. {tie}"
