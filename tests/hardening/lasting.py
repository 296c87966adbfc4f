"""The sweep's tables with a second model that must agree, an outlier detector, and ranges."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from captum_constrained.projectors import Plausible

from .tables import Study


class LastingStudy(Study):
    """Its predictions go on with those of the second model, and then the detector's."""

    def fitted(self, table, scores):
        model, table, is_linear = super().fitted(table, scores)
        has_other, has_detector = self.random.random(2) < [0.6, 0.4]
        self.other = self._noisy_copy(model, table) if has_other else None
        self.detector = self._detector(table) if has_detector else None
        return model, table, is_linear

    def _noisy_copy(self, model, table):
        labels = np.array(model.predict(table)).ravel()
        some = self.random.choice(len(labels), len(labels) // 5, replace=False)
        labels[some] = labels[some[::-1]]
        if is_classifier(model):  # Every class needs rows enough for a wrapper's folds.
            labels[: 6 * len(model.classes_)] = np.tile(model.classes_, 6)
        return clone(model).fit(table, labels)

    def _detector(self, table):
        levels = [at for at, column in enumerate(self.columns) if column.is_category]
        steps = make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore", sparse_output=False), levels),
            remainder=SimpleImputer(),
        )
        forest = IsolationForest(n_estimators=4, max_samples=32, contamination=0.3, random_state=0)
        return make_pipeline(steps, forest).fit(table)

    def predictions(self, rows):
        own = other = super().predictions(rows)
        if self.other is not None:
            model, self.model = self.model, self.other
            other, self.model = super().predictions(rows), model
        is_inlier = self.detector.predict(rows) == 1 if self.detector else np.ones(len(rows), bool)
        return (*own, *other, is_inlier)

    def meets(self, goal, decision, predictions):
        own, other = (Study.meets(self, goal, decision, predictions[at : at + 2]) for at in (0, 2))
        return own & other & predictions[4]

    def question(self):
        question = super().question()
        options = {**question.options, "ranges": True, "robust": self.other}
        if self.detector is not None:
            options["constraints"] = [*options["constraints"], Plausible(detector=self.detector)]
        return replace(question, options=options)

    def faults(self, question, found):
        old, new = (self.cells(rows) for rows in (self.inputs(question.rows), found.counterfactual))
        boxes = [self._box(cells, ranges) for cells, ranges in zip(new, found.ranges, strict=True)]
        predictions = self.predictions(self.as_table(np.concatenate(boxes).T))
        ends = np.cumsum([0, *map(len, boxes)])
        for n, faults in enumerate(super().faults(question, found)):
            goal = {name: values[n] for name, values in question.goal.items()}
            decision = self.on_grid[0][question.rows[n]]
            inside = [part[ends[n] : ends[n + 1]] for part in predictions]
            if found.status[n] == "already_met":  # An outlier may stay where it is.
                is_met = self.meets(goal, decision, [*inside[:4], True])[0]
                faults = [fault for fault in faults if fault != "false success" or not is_met]
            if found.ranges[n] and found.ranges_proved[n]:
                sizes = self.sizes(question, boxes[n].T, old[n], leniently=True)
                is_legal = np.isfinite(sizes).all() and all(map(self.is_possible, boxes[n]))
                faults += ["false range"] * (
                    not (is_legal and self.meets(goal, decision, inside).all())
                )
            yield faults

    def _box(self, cells, ranges):
        """Every combination of the ranges' ends, and of the grid's values between them."""
        values = [[cell] for cell in cells]
        for key, ends in ranges.items():
            at = self.keys.index(key)
            known = [value for value in self.columns[at].values if not pd.isna(value)]
            if isinstance(ends[0], str):
                values[at] = list(ends)
                continue
            values[at] += [end for end in ends if np.isfinite(end)]
            values[at] += [value for value in known if ends[0] < value < ends[1]]
        return np.array(list(product(*values)), object)
