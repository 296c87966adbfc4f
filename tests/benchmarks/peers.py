"""Timing, and running DiCE."""

import contextlib
import gc
import io
import time
from unittest import mock

import numpy as np
import pandas as pd


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def each_timed(function, rows):
    results, seconds = zip(*(timed(function, row) for row in rows), strict=True)
    return results, np.array(seconds)


def by_row(explain, rows, **options):
    """One forest call on all rows, and each row's seconds: its search, plus a share of the rest."""
    from captum_constrained.search.forest.anytime import RowSearch

    searches, answer = [], RowSearch.answer

    def clocked(search):
        result, seconds = timed(answer, search)
        searches.append(seconds)
        return result

    gc.collect()  # Or what a peer left behind may be collected on our time.
    with mock.patch.object(RowSearch, "answer", clocked):
        found, total = timed(explain, rows, **options)
    assert len(searches) == len(rows)
    return found, np.array(searches) + (total - sum(searches)) / len(rows)


def dice_answers(model, train, rows, method):
    """DiCE's counterfactual toward class 1 for each row of a frame, or None, and the seconds."""
    return each_timed(dice_explainer(model, train, rows, method), range(len(rows)))


def dice_explainer(model, train, rows, method):
    """A function from a position among `rows` to DiCE's counterfactual, or None."""
    import dice_ml
    from raiutils.exceptions import UserConfigValidationException

    numbers = list(train.select_dtypes("number"))
    labelled = train.assign(label=(model.predict_proba(train)[:, 1] >= 0.5) * 1)
    data = dice_ml.Data(dataframe=labelled, continuous_features=numbers, outcome_name="label")
    dice = dice_ml.Dice(data, dice_ml.Model(model=model, backend="sklearn"), method=method)
    options = {"random_seed": 0} if method == "random" else {}

    def explain(position):
        try:
            with (
                contextlib.redirect_stderr(io.StringIO()),
                contextlib.redirect_stdout(io.StringIO()),
            ):
                found = dice.generate_counterfactuals(
                    rows.iloc[[position]], 1, desired_class=1, **options
                )
        except UserConfigValidationException:  # Its way to say that it found nothing.
            return None
        (example,) = found.cf_examples_list
        best = (
            example.final_cfs_df
            if example.final_cfs_df_sparse is None
            else example.final_cfs_df_sparse
        )
        return None if best is None or best.empty else best[train.columns].iloc[0]

    return explain


def dice_costs(model, train, rows, cost):
    """DiCE's random search on arrays: each row's cost, NaN where it fails, and the seconds."""
    names = [f"x{column}" for column in range(train.shape[1])]
    answers, seconds = dice_answers(
        model, *(pd.DataFrame(part, columns=names) for part in (train, rows)), "random"
    )
    costs = [
        np.nan if new is None else cost(new.to_numpy(float), row)
        for new, row in zip(answers, rows, strict=True)
    ]
    return np.array(costs), seconds
