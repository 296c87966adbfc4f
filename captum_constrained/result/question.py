"""The question that a result answers, in plain words."""

from __future__ import annotations

import re
from itertools import compress

import numpy as np

from .record import Record

# The part of a reason that differs between rows with the same cause.
BEST_IN_WORDS = re.compile(r" The best \w+ (found )?within reach is .*?\.(?= |$)")


def in_words(explanation: Record) -> str:
    """The goal, and then the terms under which it was sought."""
    if len(explanation) == 0:
        return "No rows were explained."
    answer = "change that" if explanation.kept_ids is None else "part of the input that, by itself,"
    goal = f"What is the smallest {answer} {_goal(explanation)}?"
    if explanation.ranges is not None:
        goal += " Within which ranges does it work?"
    terms = list(dict.fromkeys(explanation.terms.tolist()))
    if len(terms) == 1:
        return f"{goal} {terms[0]}"
    return "\n".join([goal, *(f"For some rows: {each}" for each in terms)])


def _goal(found: Record) -> str:
    is_one_class = (found.target == found.target[0]).all()
    is_prediction = found.task == "classification" and (found.target == found.predicted).all()
    name = "the predicted class" if is_prediction else "each row's target"
    name = found.class_name(found.target[0]) if is_one_class else name
    is_decision = np.isnan(found.threshold)
    if found.versus is not None:
        is_one_rival = (found.versus == found.versus[0]).all()
        rival = found.class_name(found.versus[0]) if is_one_rival else "each row's rival"
        if is_decision.all() and found.rising.any() == found.rising.all():
            return "puts {} ahead of {}".format(*(name, rival)[:: 1 if found.rising[0] else -1])
        name, is_prediction = f"{name} against {rival}", False
    if found.limit is not None:
        ends = np.unique(np.sort(np.c_[found.threshold, found.limit]), axis=0)
        if np.isnan(ends).any():
            return "meets each row's own goal"
        span = "{:.15g} to {:.15g}".format(*ends[0]) if len(ends) == 1 else "of each row"
        return f"brings the prediction into the range {span}"
    if found.among is not None and found.classes is not None:
        labels = map(found.class_name, compress(found.classes, found.among[0]))
        is_shared = (found.among == found.among[0]).all()
        name = " or ".join(labels) if is_shared else "one of each row's targets"
    if found.rising.any() != found.rising.all() or is_decision.any() != is_decision.all():
        if is_decision.all():
            return f"reverses the model's decision on {name}"
        return "meets each row's own goal"
    if is_decision.all() and is_prediction and not is_one_class:
        if found.kept_ids is not None:
            return "gives the same prediction"
        if not found.rising.any():
            return "makes the model predict another class"
    if is_decision.all() and found.task == "generation":
        name = name if is_one_class else "each row's answer"
        return f"makes the model {'say' if found.rising[0] else 'stop saying'} {name}"
    if is_decision.all():
        return f"makes the model {'predict' if found.rising[0] else 'stop predicting'} {name}"
    is_one_level = (found.threshold == found.threshold[0]).all()
    level = f"{found.threshold[0]:.15g}" if is_one_level else "each row's threshold"
    score = "the prediction" if found.task == "regression" else f"the confidence in {name}"
    if found.kept_ids is not None:
        return f"puts {score} at {level} or more"
    if found.rising[0]:
        return f"raises {score} to at least {level}"
    return f"lowers {score} to at most {level}"
