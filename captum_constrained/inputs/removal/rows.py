"""Sparse or dense rows of numbers. A unit is an entry, and removing it makes it zero."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn.preprocessing import normalize

from ...problem.containers import as_array
from ...problem.devices import has_float64
from ...problem.layout import Layout
from .units import NOTHING, Removed, Units, flattened

ENTRY = np.dtype([("column", "i8"), ("value", "f8")])


class NumberRows(Units):
    """What dense and sparse rows share. `matrix` has an entry for each unit."""

    noun = "feature"

    def __init__(self, matrix: Any, names: Any, protect: Any, index: Any = None) -> None:
        if not matrix.has_canonical_format:
            matrix.sum_duplicates()
        self.matrix, self.width = matrix, matrix.shape[1]
        self.starts, self.features = matrix.indptr.astype(np.intp), matrix.indices
        self.index = np.arange(len(self)) if index is None else np.asarray(index)
        if names is not None and np.asarray(names, object).ndim == 0:
            raise TypeError(f"feature_names must be a list of names, got {names!r}.")
        self.names = None if names is None else tuple(np.asarray(names, object).tolist())
        if self.names is not None and len(self.names) != self.width:
            raise ValueError(f"feature_names has {len(self.names)} names for {self.width} columns.")
        # A missing value is not known to be present, so it is never removed.
        self.is_present = (matrix.data != 0) & (matrix.data == matrix.data)
        self.removable = self.is_present
        if protect is not None:
            layout = Layout(1, ((self.width,),), (torch.float64,), torch.device("cpu"), self.names)
            protected = layout.select("protect", [protect])[0].numpy()
            self.removable = self.is_present & ~protected[self.features]

    def contents(self, batch: Any) -> list[bytes]:
        if not sparse.issparse(batch):
            return [row.tobytes() for row in np.ascontiguousarray(_numbers(batch))]
        entries = np.empty(batch.nnz, ENTRY)
        entries["column"], entries["value"] = batch.indices, batch.data
        data, ends = entries.tobytes(), batch.indptr.astype(np.intp) * ENTRY.itemsize
        return [data[start:stop] for start, stop in pairwise(ends.tolist())]

    def fields(self, removals: Sequence[Removed]) -> dict[str, Any]:
        (owners, places), rows = self.located(removals), np.arange(len(self))
        present = np.flatnonzero(self.is_present)
        delta = self.by_feature(owners, places, -self.matrix.data[places].astype(float))
        return {
            "inputs": self._returned(self.edit(rows, [NOTHING] * len(self))),
            "counterfactual": self._returned(self.edit(rows, removals)),
            "delta": delta,
            "present": self.by_feature(self.owners[present], present, True),
        }

    def _returned(self, batch: Any) -> Any:
        return batch

    def like(self, values: sparse.csr_array) -> Any:
        return type(self.matrix)(values)


class SparseRows(NumberRows):
    """The model is given CSR, whatever format the inputs have.

    Args:
        norm: The norm in which edited rows are brought back to length 1, as a vectorizer would.
    """

    def __init__(
        self, given: Any, names: Any = None, protect: Any = None, norm: str | None = None
    ) -> None:
        _check_numbers(given.shape, [given.dtype])
        super().__init__(given.tocsr(copy=True), names, protect)
        self.sizes, self._format, self._norm = np.diff(self.starts), given.format, norm

    def edit(self, rows: np.ndarray, removals: Sequence[Removed]) -> Any:
        whole, (owners, positions) = self.matrix[rows], flattened(removals)
        kept = np.ones(whole.nnz, bool)
        kept[whole.indptr[owners] + positions] = False
        gone = np.searchsorted(owners, np.arange(len(rows) + 1)).astype(whole.indptr.dtype)
        parts = whole.data[kept], whole.indices[kept], whole.indptr - gone
        batch = type(whole)(parts, shape=whole.shape)
        return batch if self._norm is None else normalize(batch, self._norm, copy=False)

    def _returned(self, batch: Any) -> Any:
        return batch.asformat(self._format)


class DenseRows(NumberRows):
    """An array, a DataFrame or a tensor; the model is given the same."""

    def __init__(self, given: Any, names: Any = None, protect: Any = None) -> None:
        index = None
        if isinstance(given, pd.DataFrame):
            _check_numbers(given.shape, given.dtypes)
            names, index = given.columns if names is None else names, given.index
            self._mixed = len(set(given.dtypes)) > 1 or given.to_numpy().dtype == object
            self._values = given.to_numpy(object if self._mixed else None)
        else:
            self._values = as_array(given)
            _check_numbers(self._values.shape, [self._values.dtype])
        self._given = given
        super().__init__(sparse.csr_array(_numbers(given)), names, protect, index)
        self.sizes = np.full(len(self), self.width)

    def edit(self, rows: np.ndarray, removals: Sequence[Removed]) -> Any:
        values, given, (owners, positions) = self._values[rows], self._given, flattened(removals)
        values[owners, self.features[self.starts[rows[owners]] + positions]] = 0
        if isinstance(given, pd.DataFrame):
            frame = pd.DataFrame(values, given.index[rows], given.columns, copy=False)
            return frame.astype(given.dtypes.to_dict()) if self._mixed else frame
        return torch.from_numpy(values).to(given) if isinstance(given, torch.Tensor) else values

    def like(self, values: sparse.csr_array) -> Any:
        given, dense = self._given, values.toarray()
        if isinstance(given, pd.DataFrame):
            return pd.DataFrame(dense, given.index, given.columns)
        if not isinstance(given, torch.Tensor):
            return dense
        dense = dense if has_float64(given.device) else dense.astype(np.float32)
        return torch.from_numpy(dense).to(given.device)


def _numbers(rows: Any) -> np.ndarray:
    if isinstance(rows, pd.DataFrame):
        return rows.to_numpy(float, na_value=np.nan)
    values = as_array(rows)
    return values.astype(np.float32) if values.dtype == np.float16 else values


def _check_numbers(shape: tuple[int, ...], dtypes: Any) -> None:
    if len(shape) != 2:
        raise ValueError(f"inputs must be strings or (N, features) rows, got shape {shape}.")
    for dtype in dtypes:
        if isinstance(dtype, pd.SparseDtype):
            raise TypeError("inputs has sparse columns. Pass inputs.sparse.to_coo() instead.")
        if dtype.kind not in "biuf":
            raise TypeError(
                f"inputs must hold numbers, got dtype {dtype}. For text, pass the column of "
                "strings by itself (and a function that builds the table, if the model needs one); "
                "for a table with categories, use ForestAttribution."
            )
