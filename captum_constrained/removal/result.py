"""From findings and the model's last word to an `Explanation`, and from that to a tensor."""

from __future__ import annotations

import math

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ..core.containers import by_row
from ..core.explanation import Explanation
from ..core.goal import Scores
from ..core.outcome import Outcome
from .piece import Call
from .trials import Finding

EMPTY = "There is nothing to remove."
PROTECTED = "All that could be removed is protected."
UNCHANGEABLE = "Nothing can be removed to change this."
GAVE_UP = "The search ended short of the goal."
TOO_LONG = "Only a set larger than max_size was found."


def assemble(call: Call, findings: list[Finding], after: Scores, signed: bool) -> Explanation:
    units, scorer, removals = call.units, call.scorer, [finding.removed for finding in findings]
    sizes = torch.tensor([len(removed) for removed in removals], dtype=torch.float64)
    bounds = torch.tensor([finding.bound for finding in findings], dtype=torch.float64)
    steps = torch.tensor([finding.steps for finding in findings], dtype=torch.long)
    owners, places = units.located(removals)
    legal = sizes <= (call.max_size or math.inf)
    legal[owners[~units.removable[places]]] = False
    outcome = Outcome(
        call.goal, call.before, after, legal, sizes == 0, bounds >= sizes, bounds, steps
    )

    fields = units.fields(removals)
    delta = fields.pop("delta")
    # With a sign, it is that of the direction that raises confidence, as in the other explainers.
    attribution = delta.multiply(call.goal.sign.numpy()[:, None]).tocsr() if signed else abs(delta)
    labels, threshold = scorer.labels(after), scorer.threshold
    if threshold is None and len(labels) == 2 and scorer.doubt < math.inf:
        threshold = 0.0 if scorer.is_margin else 0.5 if _sum_to_one(call.before) else None
    return Explanation(
        **fields,
        **outcome.fields(sizes, labels),
        delta=units.like(delta),
        attribution=units.like(attribution),
        forced=np.zeros(len(units), bool),
        reason=_reasons(call, findings, outcome),
        terms=np.full(len(units), _terms(call, labels, threshold), object),
        index=units.index,
        feature_mask=None,
        changed_ids=by_row(units.features[places], np.searchsorted(owners, range(len(units) + 1))),
        shortened=None,
        feature_names=units.names,
        decision_threshold=threshold,
        is_removal=True,
    )


def as_tensor(found: Explanation, signed: bool) -> Tensor:
    """The attribution; sparse for sparse rows, and for texts, which have a column a character."""
    values = found.attribution if found.spans is None else _by_character(found, signed)
    if not sparse.issparse(values):
        return values if isinstance(values, Tensor) else torch.tensor(np.asarray(values))
    values = values.tocoo()
    places = torch.from_numpy(np.stack([values.row, values.col]))
    tensor = torch.sparse_coo_tensor(places, values.data, values.shape, check_invariants=True)
    return tensor.coalesce()


def _by_character(found: Explanation, signed: bool) -> sparse.coo_array:
    assert found.spans is not None
    cells = [
        (row, at) for row, spans in enumerate(found.spans) for span in spans for at in range(*span)
    ]
    rows, columns = np.array(cells, np.intp).reshape(-1, 2).T
    values = np.where(found.rising[rows] & signed, -1.0, 1.0)
    shape = len(found), max(map(len, found.inputs), default=0)
    return sparse.coo_array((values, (rows, columns)), shape=shape)


def _terms(call: Call, labels: np.ndarray, threshold: float | None) -> str:
    units, rules = call.units, []
    if call.max_size is not None:
        rules.append(f"at most {call.max_size} may be removed")
    if (units.is_present & ~units.removable).any():
        rules.append(f"protected {units.noun}s stay")
    size = f"Size is the number of {units.noun}s removed."
    if threshold is not None:
        size = f"The model predicts {labels[1]} from a score of {threshold:.6g}. {size}"
    return f"{size} " + (f"Rules: {'; '.join(rules)}." if rules else "There are no rules.")


def _sum_to_one(scores: Scores) -> bool:
    return bool(((scores.confidence.sum(1) - 1).abs() < 1e-4).all())


def _reasons(call: Call, findings: list[Finding], outcome: Outcome) -> np.ndarray:
    units, most = call.units, call.max_size or math.inf
    free = np.bincount(units.owners[units.removable], minlength=len(units))
    infeasible, plural = outcome.infeasible.numpy(), "s" * (most != 1)
    cases = {
        "": outcome.success.numpy(),
        EMPTY: np.bincount(units.owners[units.is_present], minlength=len(units)) == 0,
        PROTECTED: free == 0,
        UNCHANGEABLE: infeasible & (free <= most),
        f"No removal of up to {most} {units.noun}{plural} changes this.": infeasible,
        TOO_LONG: np.array([finding.too_long > 0 for finding in findings], bool),
    }
    return np.select(list(cases.values()), list(cases), GAVE_UP).astype(object)
