"""Decimals, steps, orders, uneven costs and formulas, on tables so small that all rows are tried.

The judge knows nothing of the library: it has the model predict every row that could exist.
"""

import math
from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, OrdinalEncoder, StandardScaler

import captum_constrained as cc
from captum_constrained import projectors as P

QUESTIONS, ROWS = 6, 10
TOLERANCE = 2e-4
KINDS = [0.45, 0.35, 0.1, 0.1]
HOMES = ["owner", "parents", "rent"]
LADDERS = (["school", "college", "master", "doctorate"], [6, 12, 24, 60], [4, 3, 2, 1], [2, 4, 6])
OWN = ["a", "b", "level", "home"]
# Each formula, and the same in NumPy.
FORMULAS = {
    "a + b": lambda t: t.a + t.b,
    "(a - 2 * b) / 3": lambda t: (t.a - 2 * t.b) / 3,
    "a / b": lambda t: t.a / t.b,
    "100 * a / (a + b)": lambda t: 100 * t.a / (t.a + t.b),
    "a * b": lambda t: t.a * t.b,
    "a / b ** 2": lambda t: t.a / (t.b * t.b),
    "log(a)": lambda t: np.log(t.a),
    "sqrt(a) - log1p(b)": lambda t: np.sqrt(t.a) - np.log1p(t.b),
    "a": lambda t: t.a,
}


@dataclass
class Question:
    """One call. A test takes the new rows and the old one; a cost is a function of the same."""

    options: dict
    costs: dict
    constraints: list = field(default_factory=list)
    tests: list = field(default_factory=list)
    scale: dict = field(default_factory=dict)

    def add(self, rule, test=None):
        self.constraints.append(rule)
        self.tests += [test] * bool(test)


class Study:
    """A table, a model fitted on it, and the model's confidence on every possible row."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.units = {name: 10 ** int(random.integers(3)) for name in "ab"}
        self.ladder = LADDERS[random.choice(4, p=[0.55, 0.15, 0.15, 0.15])]
        self.is_stated = random.random() < 0.5
        numbers = [
            (random.integers(1, 30) + np.arange(random.integers(8, 15))) / unit
            for unit in self.units.values()
        ]
        grid = pd.DataFrame(product(*numbers, self.ladder, HOMES), columns=OWN)
        if not self.is_stated:
            grid["level"] = pd.Categorical(grid.level, self.ladder, ordered=True)
        self.grid, self.formulas = grid, {}
        for name in ("c", "d")[: random.choice(3, p=[0.3, 0.5, 0.2])]:
            self._derive(name)
        ends = [each for name in grid for each in np.argsort(grid[name].to_numpy())[[0, -1]]]
        firsts = grid.drop_duplicates(list(self.formulas) or "a").index[:40]
        self.data = grid.iloc[[*ends, *firsts, *random.choice(len(grid), 300)]]
        self.kind = str(random.choice(["forest", "linear", "bins", "scores"], p=KINDS))
        self.model = self._model().fit(self.data, self._labels())
        self.confidence = self.model.predict_proba(self.grid)[:, 1]
        self.columns = self.as_arrays(self.grid)

    def _derive(self, name):
        """Add a column that is a plain result, a rounded one, or a band."""
        random, grid = self.random, self.grid
        text, compute = list(FORMULAS.items())[random.integers(len(FORMULAS))]
        if name == "d" and grid.c.dtype.kind == "f" and random.random() < 0.4:
            text, compute = "c * b", lambda t: t.c * t.b
        raw, form, options = compute(grid).to_numpy(), random.choice(4, p=[0.4, 0.2, 0.1, 0.3]), {}
        if form == 0:  # The library cleans a column of short decimals, as a file would.
            grid[name] = raw.round(9) if np.allclose(raw.round(6), raw, 0, 1e-11) else raw
        elif form < 3:
            decimals = max(0, int(np.ceil(-np.log10(np.ptp(raw) / 12))))
            grid[name] = (np.round, np.floor)[form - 1](raw * 10**decimals) / 10**decimals
            text = f"{('round', 'floor')[form - 1]}({text}, {decimals})"
        else:
            starts = np.unique(np.quantile(raw, [0, 0.3, 0.7], method="lower").round(3))
            labels, right = ["p", "r", "q"][: len(starts)], bool(random.integers(2))
            band = np.searchsorted(starts[1:], raw, "left" if right else "right")
            grid[name] = np.array(labels, object)[band]
            options = {"bands": {k: starts[labels.index(k)] for k in labels}, "right": right}
        self.formulas[name] = P.Derived(f"{name} = {text}", **options)

    def as_arrays(self, table):
        """Each column as numbers, with a level's position in `rank`."""
        arrays = {name: np.asarray(column) for name, column in table.items()}
        return arrays | {"rank": np.array([self.ladder.index(each) for each in table.level])}

    def _labels(self):
        total = 0.5 * self.random.normal(size=len(self.data))
        for _, column in self.data.items():
            if column.dtype.kind == "f":
                total += self.random.normal() * (column - column.mean()) / (column.std() or 1)
            else:
                codes, levels = pd.factorize(column)
                total += self.random.normal(size=len(levels))[codes]
        return (total > np.median(total)) * 1

    def _model(self):
        random, seed = self.random, int(self.random.integers(2**31))
        labels = [name for name, column in self.data.items() if column.dtype.kind != "f"]
        if self.is_stated and self.data.level.dtype.kind == "i" and random.random() < 0.5:
            labels.remove("level")  # The model reads it as a number.
        encoder = OneHotEncoder(sparse_output=False) if random.random() < 0.7 else OrdinalEncoder()
        last = linear_model.LogisticRegression()
        if self.kind in ("forest", "scores"):
            trees = [ensemble.RandomForestClassifier, ensemble.GradientBoostingClassifier]
            last = random.choice(trees)(n_estimators=6, max_depth=4, random_state=seed)
        numbers = StandardScaler() if random.random() < 0.6 else "passthrough"
        if self.kind == "bins":
            numbers = KBinsDiscretizer(4, encode="onehot-dense", strategy="uniform")
        return make_pipeline(make_column_transformer((encoder, labels), remainder=numbers), last)

    def explain(self, rows, question, **options):
        kinds = {"forest": cc.ForestAttribution, "scores": cc.TableAttribution}
        explainer = kinds.get(self.kind, cc.LinearAttribution)(self.model, self.data)
        options |= {"method": "scores", "max_steps": 5} if self.kind == "scores" else {}
        given = {"constraints": question.constraints, "scale": question.scale or None}
        return explainer.explain(rows, target=1, **given, **question.options, **options)

    def question(self):
        random = self.random
        level = np.quantile(self.confidence, random.uniform(0.5, 0.97)) * (1 - 1e-6)
        question = Question({"at_least": level, "norm": random.choice(3, p=[0.2, 0.4, 0.4])}, {})
        if self.is_stated:
            question.add(P.Ordered({"level": self.ladder}))
        question.constraints += list(self.formulas.values())[::-1]
        for name in "ab":
            self._price_number(question, name)
        self._price_levels(question)
        self._price_homes(question)
        for add_rule in random.choice(self._rules(), random.integers(4), replace=False):
            add_rule(question)
        return question

    def _price_number(self, question, name):
        down = up = self.data[name].std(ddof=0)
        if self.random.random() < 0.5:
            down, up = up * self.random.lognormal(size=2)
            question.scale[name] = {"down": down, "up": up}
        question.costs[name] = lambda new, old: np.maximum(
            (new[name] - old[name]) / up, (old[name] - new[name]) / down
        )

    def _price_levels(self, question):
        random, count, scale = self.random, len(self.ladder), {}
        climbs = drops = np.ones(count)
        if random.random() < 0.4:
            climbs = drops = np.where(random.random(count) < 0.7, random.lognormal(size=count), 1)
            scale = {
                at: 1 / cost for at, cost in zip(self.ladder, climbs, strict=True) if cost != 1
            }
        if random.random() < 0.4:
            scale["down"] = random.lognormal()
            drops = np.full(count, 1 / scale["down"])
        question.scale |= {"level": scale} if scale else {}
        up, down = climbs.cumsum(), drops.cumsum()
        question.costs["level"] = lambda new, old: np.maximum(
            up[new["rank"]] - up[old["rank"]], down[old["rank"]] - down[new["rank"]]
        )

    def _price_homes(self, question):
        scale = dict.fromkeys(HOMES, 1.0)
        if self.random.random() < 0.5:
            question.scale["home"] = dict(zip(HOMES, self.random.lognormal(size=2), strict=False))
            scale |= question.scale["home"]
        question.costs["home"] = lambda new, old: (
            (new["home"] != old["home"]) / np.vectorize(scale.get)(new["home"])
        )

    def _rules(self):
        rules = [self._steps, self._climb, self._between, self._most, self._trade, self._freeze]
        return rules + [self._limit_derived] * 2 * bool(self.formulas)

    def _limit_derived(self, question):
        name, draw = str(self.random.choice(list(self.formulas))), self.random.random()
        value = self.random.choice(self.columns[name])
        if isinstance(value, str) and draw < 0.5:
            question.add(P.Frozen(name), lambda new, old: new[name] == old[name])
        elif isinstance(value, str):
            others = sorted(set(self.columns[name]) - {value}) or [value]
            question.add(P.Categories({name: others}), lambda new, old: np.isin(new[name], others))
        elif draw < 0.5:
            most = value * 1.0001
            question.add(P.Bounds({name: (None, most)}), lambda new, old: new[name] <= most)
        else:
            rule = P.Linear(f"change({name}) <= 0.3719 * change(b)")
            question.add(
                rule,
                lambda new, old: new[name] - old[name] <= 0.3719 * (new["b"] - old["b"]) + 1e-11,
            )

    def _steps(self, question):
        name, size = str(self.random.choice(["a", "b"])), int(self.random.integers(2, 5))
        unit, is_relative = self.units[name], self.random.random() < 0.5

        def test(new, old):
            start = old[name] if is_relative else 0
            return (np.rint((new[name] - start) * unit) % size == 0) | (new[name] == old[name])

        question.add(P.Steps({name: size / unit}, start=None if is_relative else 0), test)

    def _climb(self, question):
        rule, sign = (P.IncreaseOnly, 1) if self.random.random() < 0.7 else (P.DecreaseOnly, -1)
        question.add(rule("level"), lambda new, old: sign * (new["rank"] - old["rank"]) >= 0)

    def _between(self, question):
        low, high = np.sort(self.random.choice(len(self.ladder), 2))
        rule = P.Bounds({"level": (self.ladder[low], self.ladder[high])})
        question.add(rule, lambda new, old: (new["rank"] >= low) & (new["rank"] <= high))

    def _most(self, question):
        most = int(self.random.integers(1, 3))
        rule = P.MaxChanged(most)
        question.add(rule, lambda new, old: sum(new[name] != old[name] for name in OWN) <= most)

    def _trade(self, question):
        """Each level climbed takes some of `a`. Rising numbers count as themselves in a rule."""
        rate, key = 2 / self.units["a"], "level" if self.ladder[0] in (2, 6) else "rank"
        question.add(
            P.Linear(f"change(a) >= {rate} * change(level)"),
            lambda new, old: new["a"] - old["a"] >= rate * (new[key] - old[key]) - 1e-9,
        )

    def _freeze(self, question):
        name = str(self.random.choice(OWN))
        question.add(P.Frozen(name), lambda new, old: new[name] == old[name])

    def sizes(self, question, old):
        """The distance from the row `old` to every row; inf where the change is not allowed."""
        new, norm = self.columns, question.options["norm"]
        old = {name: column[old] for name, column in new.items()}
        sizes = np.linalg.norm([cost(new, old) for cost in question.costs.values()], norm, axis=0)
        for test in question.tests:
            sizes = np.where(test(new, old), sizes, np.inf)
        return sizes

    def places(self, rows):
        """Where each row is in the grid, or -1 if no such row could exist."""
        grid, own = (
            pd.MultiIndex.from_frame(each[OWN].astype(object)) for each in (self.grid, rows)
        )
        places = grid.get_indexer(own)
        for name in self.formulas:
            due, found = self.columns[name][places], rows[name].to_numpy()
            places[
                ~(np.isclose(due, found, 1e-10, 1e-14) if due.dtype == float else due == found)
            ] = -1
        return places

    def faults(self, question, rows, found):
        """What is amiss with each row of a result."""
        meets = self.confidence >= question.options["at_least"]
        for n, (row, new) in enumerate(zip(rows, self.places(found.counterfactual), strict=True)):
            sizes, status, success = self.sizes(question, row), found.status[n], found.success[n]
            smallest, size = sizes[meets].min(initial=np.inf), sizes[new] if new >= 0 else np.inf
            most, is_exact = smallest * (1 + TOLERANCE), self.kind != "scores"
            amiss = {
                "false success": success and new >= 0 and not meets[new],
                "broken constraint": success and size == np.inf,
                "wrong distance": success
                and size < np.inf
                and not math.isclose(found.distance[n], size, rel_tol=1e-9),
                "false optimal": status in ("optimal", "already_met") and most < size < np.inf,
                "false infeasible": status == "infeasible" and smallest < np.inf,
                "false lower bound": status in ("found", "not_found")
                and found.lower_bound[n] > most,
                "missed": is_exact and status == "not_found" and smallest < np.inf,
                "unproved": is_exact and status in ("found", "not_found"),
            }
            yield [name for name, is_so in amiss.items() if is_so]


def check(seed):
    """Each case's status, what is amiss with it, and where to find it."""
    study, results = Study(seed), []
    for number in range(QUESTIONS):
        question, rows = study.question(), study.random.choice(len(study.grid), ROWS)
        # The last question has too few steps to finish, and must still claim only what is true.
        options = {"max_steps": 3} if number == QUESTIONS - 1 else {}
        found = study.explain(study.grid.iloc[rows], question, **options)
        for status, faults in zip(found.status, study.faults(question, rows, found), strict=True):
            faults = [name for name in faults if not (options and name in ("missed", "unproved"))]
            results.append((str(status), faults, f"{study.kind}, question {number}"))
    return results
