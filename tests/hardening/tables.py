"""One deployed model for each seed, asked many questions about many rows.

The judge knows nothing of the library. It has the model predict a grid of every column's values,
and points just short of each answer. Any of them that is allowed, meets the goal and costs less
than a claimed bound refutes the claim.
"""

import math
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from captum_constrained import ForestAttribution, LinearAttribution

from .columns import decimals_of, random_columns, scores
from .models import random_model
from .rules import Setting, differs, random_rules

QUESTIONS, ROWS = 8, 25
INDEX = np.arange(ROWS)[::-1] * 3
SHORTFALLS = (0.002, 0.1, 1)  # Shares of a change that are taken back, to look for a cheaper one.
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Question:
    """One call.

    Attributes:
        rows: Its rows, as positions in the grid.
        goal: Of `target`, `at_least` and `at_most`, those given, with a value for each row.
        options: Its arguments.
    """

    rows: np.ndarray
    goal: dict
    rules: list
    options: dict


class Study:
    """A table, a model fitted on it, and the model's own answer on the whole grid."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.by_name, self.has_data = random.random(2) < 0.8
        self.columns = columns = random_columns(random, is_array=not self.by_name)
        table = pd.concat([column.cells for column in columns], axis=1)
        table = table if self.by_name else table.to_numpy()
        self.model, self.table, self.is_linear = self.fitted(table, scores(random, columns))
        self.mesh = np.ix_(*(column.values for column in columns))
        self.shape = tuple(len(column.values) for column in columns)
        places = np.indices(self.shape).reshape(len(columns), -1)
        typed = self.as_table([column.values for column in columns], places)
        self.grid, self.on_grid = typed, self.predictions(typed)
        self.trained = np.ravel_multi_index([column.places for column in columns], self.shape)
        self.keys = list(table) if self.by_name else list(range(len(columns)))
        self.scales = [column.spread if self.has_data else 1.0 for column in columns]

    def fitted(self, table, scores):
        return random_model(self.random, self.columns, table, scores)

    def explainer(self):
        kind = LinearAttribution if self.is_linear else ForestAttribution
        return kind(self.model, self.table if self.has_data else None)

    def as_table(self, values, places=None):
        """Object arrays, one for each column, in the container and dtypes of the training rows."""
        dtypes = self.table.dtypes if self.by_name else [self.table.dtype] * len(values)
        typed = [pd.Series(v, dtype=dtype).array for v, dtype in zip(values, dtypes, strict=True)]
        if places is not None:
            typed = [cells.take(at) for cells, at in zip(typed, places, strict=True)]
        if self.by_name:
            return pd.DataFrame(dict(zip(self.table, typed, strict=True)))
        return np.column_stack(typed)

    def cells(self, table):
        """The reverse: a (rows, columns) array of Python objects."""
        return np.array(table.astype(object), object)

    def predictions(self, rows):
        """The model's decisions, and its (rows, classes) confidences."""
        decisions = self.model.predict(rows).ravel()
        if not is_classifier(self.model):
            return decisions, decisions[:, None].astype(float)
        if hasattr(self.model, "predict_proba"):
            return decisions, self.model.predict_proba(rows).astype(float)
        raw = self.model.decision_function(rows).astype(float)
        return decisions, np.c_[-raw, raw] if raw.ndim == 1 else raw

    def question(self):
        random, trained = self.random, self.trained
        goal = self.random_goal()
        # Rows that already meet the goal test little, so they are drawn less often.
        is_met = self.meets({name: each[0] for name, each in goal.items()}, None, self.on_grid)
        shares = np.where(is_met[trained], 0.05, 1)
        rows = random.choice(trained, ROWS, p=shares / shares.sum())
        cells = self.cells(self.inputs(rows))
        rules = random_rules(Setting(random, self.columns, self.keys, cells, self.per_row))
        options = {k: v[0] if len(set(v)) == 1 else self.per_row(v) for k, v in goal.items()}
        options.update(norm=int(random.integers(3)), constraints=[r.projector for r in rules])
        return Question(rows, goal, rules, options)

    def random_goal(self):
        """One goal for all rows, or at times one for each."""
        random, goal = self.random, {}
        count = ROWS if random.random() < 0.2 else 1
        confidence, columns = self.on_grid[1][self.trained], np.zeros(count, int)
        if is_classifier(self.model) and random.random() < 0.75:
            columns = random.integers(confidence.shape[1], size=count)
            goal["target"] = self.model.classes_[columns]
        if not is_classifier(self.model) or random.random() < 0.5:
            first, second = confidence[random.integers(len(confidence), size=(2, count)), columns]
            # A linear model's last digits vary with its batch, so only trees are asked for ties.
            is_tie = not self.is_linear and random.random() < 0.4
            levels = first if is_tie else 0.999 * (0.6 * first + 0.4 * second) + 0.0004
            goal[str(random.choice(["at_least", "at_most"]))] = levels
        return {name: np.resize(values, ROWS).tolist() for name, values in goal.items()}

    def inputs(self, rows):
        rows = self.grid.take(rows, axis=0)
        return rows.set_axis(INDEX) if self.by_name else rows

    def per_row(self, values):
        """For a DataFrame, a Series in another order."""
        return pd.Series(values, INDEX).sort_index() if self.by_name else np.array(values)

    def meets(self, goal, decision, predictions):
        """Which of these predictions meet the goal of a row for which the model has decided so."""
        decisions, confidence = predictions
        label = goal.get("target", decision)
        if goal.keys() <= {"target"}:
            return decisions == label if goal else decisions != label
        classes = list(getattr(self.model, "classes_", ()))
        values = confidence[:, classes.index(label) if label in classes else 0]
        return (values >= goal.get("at_least", -np.inf)) & (values <= goal.get("at_most", np.inf))

    def sizes(self, question, new, old, leniently=False):
        """The distance from `old` to each of `new`; inf where the change is not allowed."""
        parts, norm = [], question.options["norm"]
        for column, scale, cells, cell in zip(self.columns, self.scales, new, old, strict=True):
            moved = differs(cells, cell)
            is_flat = column.is_category or norm == 0
            steps = moved * 1.0 if is_flat else np.abs(cells - cell).astype(float) / scale
            steps = np.where(pd.isna(cells) | pd.isna(cell), np.inf, steps)
            parts.append(np.where(moved, steps ** max(norm, 1), 0))
        sizes = reduce(np.add, parts) ** (1 / max(norm, 1))
        for rule in question.rules:
            test = rule.leniently if leniently and rule.leniently else rule.test
            sizes = np.where(test(new, old), sizes, np.inf)
        return sizes

    def is_possible(self, cells):
        """Whether a row keeps to the levels, ranges and whole numbers of the training rows."""
        for column, cell in zip(self.columns, cells, strict=True):
            known = column.known
            if pd.isna(cell) or cell in known:
                continue
            if column.is_category:
                return False
            is_whole = not (known % 1).any()
            if self.has_data and (not min(known) <= cell <= max(known) or (is_whole and cell % 1)):
                return False
        return True

    def short_of(self, new, old):
        """(rows, tries, columns): each answer with some of one number's change taken back."""
        tries = []
        for at, column in enumerate(self.columns):
            for share in () if column.is_category else SHORTFALLS:
                back = np.where(pd.isna(old[:, at]), 0, (old[:, at] - new[:, at]) * share)
                if not (column.known % 1).any():
                    back = [int(math.copysign(math.ceil(abs(step)), step)) for step in back]
                tries.append(new.copy())
                ends = np.minimum(new[:, at], old[:, at]), np.maximum(new[:, at], old[:, at])
                cells = new[:, at] + np.array(back, object)
                if self.has_data and (decimals := decimals_of(column.known)):
                    cells = cells.astype(float).round(decimals).astype(object)
                tries[-1][:, at] = np.clip(cells, *ends)
        return np.stack(tries, 1)

    def faults(self, question, found):
        """What is amiss with each row of a result."""
        inputs = self.inputs(question.rows)
        old, new = self.cells(inputs), self.cells(found.counterfactual)
        after = self.predictions(found.counterfactual)
        short = self.as_table(self.short_of(new, old).reshape(-1, len(self.columns)).T)
        at_short = [part.reshape(ROWS, -1, *part.shape[1:]) for part in self.predictions(short)]
        short = self.cells(short).reshape(ROWS, -1, len(self.columns))
        for n, row in enumerate(question.rows):
            goal = {name: values[n] for name, values in question.goal.items()}
            meets = partial(self.meets, goal, self.on_grid[0][row])
            on_grid = self.sizes(question, self.mesh, old[n]).ravel()
            nearby = self.sizes(question, short[n].T, old[n])
            smallest = min(
                on_grid[meets(self.on_grid)].min(initial=np.inf),
                nearby[meets([p[n] for p in at_short])].min(initial=np.inf),
            )
            size = self.sizes(question, new[n, :, None], old[n], leniently=True)[0]
            status, most = found.status[n], smallest * (1 + TOLERANCE)
            moved = {
                key for key, a, b in zip(self.keys, new[n], old[n], strict=True) if differs(a, b)
            }
            success, is_legal = found.success[n], size < np.inf and self.is_possible(new[n])
            amiss = {
                "changed untouched cell": not moved <= set(found.changed[n]),
                "wrong class": is_classifier(self.model)
                and (found.predicted[n], found.predicted_after[n])
                != (self.on_grid[0][row], after[0][n]),
                "false success": success and not meets(after)[n],
                "broken constraint": success and not is_legal,
                "wrong distance": success
                and is_legal
                and not math.isclose(found.distance[n], size, rel_tol=TOLERANCE),
                "false optimal": status in ("optimal", "already_met") and most < size < np.inf,
                "false infeasible": status == "infeasible" and smallest < np.inf,
                "false lower bound": status in ("found", "not_found")
                and found.lower_bound[n] > most,
                "missed": status == "not_found" and smallest < np.inf,
                "unproved": status == "found" or (status == "not_found" and smallest == np.inf),
            }
            yield [name for name, is_so in amiss.items() if is_so]


def check(seed, kind=Study):
    """Each case's status, what is amiss with it, and where to find it."""
    study = kind(seed)
    questions = [study.question() for _ in range(QUESTIONS)]
    try:
        explainer = study.explainer()
    except ValueError as error:
        return [("no answer", ["refused"], str(error))] * (QUESTIONS * ROWS)
    results = []
    for number, question in enumerate(questions):
        try:
            found = explainer.explain(study.inputs(question.rows), **question.options)
        except ValueError as error:
            results += [("no answer", ["refused"], f"question {number}: {error}")] * ROWS
            continue
        with np.errstate(invalid="ignore"):  # Gaps are compared, and pass.
            faults = list(study.faults(question, found))
        results += [(str(found.status[n]), faults[n], f"question {number}") for n in range(ROWS)]
    return results
