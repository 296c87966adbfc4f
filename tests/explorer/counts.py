"""What the panels should say, counted with pandas."""

import numpy as np
import pandas as pd


def instances(found, labels, terms=None):
    """A line for each explained row, with its explanation as a sorted tuple."""
    terms = found.changed if terms is None else terms
    table = pd.DataFrame({"predicted": found.predicted, "truth": np.asarray(labels)})
    table["terms"] = [tuple(sorted(set(own))) for own in terms]
    table["wrong"] = table.predicted != table.truth
    table["mended"] = table.wrong & (found.predicted_after == table.truth)
    return table[np.isin(found.status, ["optimal", "found"])]


def holding(table, *features):
    return table[table.terms.map(set(features).issubset)]


def check_features(analyst, table):
    shown = analyst.features().query("not greyed")
    counted = table.explode("terms").groupby("terms").wrong.agg(["size", "sum"])
    assert shown["count"].to_dict() == counted["size"].to_dict()
    assert shown.errors.to_dict() == counted["sum"].to_dict()
    return shown


def check_explanations(analyst, table):
    shown = [group for group in analyst.explanations() if group["reason"] is None]
    for group in shown:
        cells = zip(group["rows"], group["cells"], strict=True)
        group["crossed"] = [row for row, cell in cells if cell["crossed"]]
    counted = {
        terms: (len(rows), rows.wrong.sum(), set(rows.index), set(rows.index[rows.wrong]))
        for terms, rows in table.groupby("terms")
    }
    assert counted == {
        tuple(sorted(g["terms"])): (g["total"], g["errors"], set(g["rows"]), set(g["crossed"]))
        for g in shown
    }
    assert all(group["mends"] == table.mended[group["rows"]].sum() for group in shown)
    assert pd.Series([group["total"] for group in shown]).is_monotonic_decreasing
    return shown
