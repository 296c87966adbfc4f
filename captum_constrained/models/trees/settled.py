"""Splits on hidden inputs, which each row settles before its search starts."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .ensemble import Ensemble


@dataclass(frozen=True, eq=False)
class HiddenSplits:
    """The splits of an ensemble that test some of its inputs.

    Attributes:
        places: Their positions among the nodes, which recoding does not change.
        columns: Which of those inputs each tests.
    """

    ensemble: Ensemble
    places: np.ndarray
    columns: np.ndarray

    @classmethod
    def of(cls, ensemble: Ensemble, inputs: np.ndarray) -> HiddenSplits:
        features = ensemble.nodes["feature"]
        places = np.flatnonzero(np.isin(features, inputs))
        return cls(ensemble, places, np.searchsorted(inputs, features[places]))

    def bypassed(self, visible: int) -> Ensemble:
        """The ensemble with each replaced by a split on a `visible` input that sends all left."""
        if len(self.places) == 0:
            return self.ensemble
        ensemble, places = self.ensemble, set(self.places.tolist())
        nodes, missing_left = ensemble.nodes.copy(), ensemble.missing_left.copy()
        nodes["feature"][self.places], nodes["cut"][self.places] = visible, np.inf
        nodes["right"][self.places], missing_left[self.places] = nodes["left"][self.places], True
        left_sets = {at: codes for at, codes in ensemble.left_sets.items() if at not in places}
        return replace(ensemble, nodes=nodes, missing_left=missing_left, left_sets=left_sets)

    def settled(self, recoded: Ensemble, values: np.ndarray) -> Ensemble:
        """The bypassed and recoded ensemble, with each leading where the inputs' `values` do."""
        splits, values = self.ensemble.nodes[self.places], values[self.columns]
        goes_left, left_sets = values <= splits["cut"], self.ensemble.left_sets
        for split in np.flatnonzero(np.isin(self.places, list(left_sets))):
            goes_left[split] = values[split] in left_sets[self.places[split]]
        goes_left = np.where(np.isnan(values), self.ensemble.missing_left[self.places], goes_left)
        nodes, children = recoded.nodes.copy(), np.where(goes_left, splits["left"], splits["right"])
        nodes["left"][self.places] = nodes["right"][self.places] = children
        return replace(recoded, nodes=nodes)
