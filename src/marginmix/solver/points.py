"""Feature vectors in the form the kernel tiles read: shifted, scaled and in one precision."""

import functools
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from marginmix import simd
from marginmix.arrays import Floats, Ints, Matrix, read_only
from marginmix.simd import LANES, entry


class Points(NamedTuple):
    """Rows held densely, as compressed sparse rows or in panels. The other forms are empty."""

    dense: Floats
    starts: Ints
    features: Ints
    values: Floats
    panels: Floats
    squared_norms: Floats

    @property
    def n_terms(self) -> int:
        """The usual number of terms in a dot product."""
        if len(self.starts):
            return len(self.values) // max(len(self.squared_norms), 1)
        return self.dense.shape[1]


@functools.lru_cache
def _no_points(n_features: int, dtype: Any) -> Points:
    dense, values = read_only(np.empty((0, n_features), dtype)), np.empty(0, dtype)
    starts, features = np.empty(0, np.uint64), np.empty(0, np.uint32)
    return Points(dense, starts, features, values, np.empty((0, 0), dtype), values)


def dense_points(rows: Floats, squared_norms: Floats | None = None) -> Points:
    """Wrap a C-contiguous matrix without copying it."""
    none = _no_points(rows.shape[1], rows.dtype)
    return Points(
        read_only(rows), *none[1:-1], none.values if squared_norms is None else squared_norms
    )


def _sparse_points(
    width: int, starts: Ints, features: Ints, values: Floats, squared_norms: Floats
) -> Points:
    none = _no_points(width, values.dtype)
    return Points(none.dense, starts, features, values, none.panels, squared_norms)


def make_points(X: Matrix, centre: Floats, scale: float, dtype: Any) -> Points:
    """The rows of ``(X - centre) * scale``, worked out in float64 and stored as ``dtype``."""
    squared_norms = np.empty(X.shape[0], dtype)
    if isinstance(X, np.ndarray):
        rows = np.empty(X.shape, dtype)
        _shift_and_scale(read_only(np.ascontiguousarray(X)), centre, scale, rows, squared_norms)
        return dense_points(rows, squared_norms)
    X = shifted(X, centre)
    starts, values = X.indptr.astype(np.uint64), np.empty(len(X.data), dtype)
    _scale_sparse(read_only(X.data), starts, scale, values, squared_norms)
    return _sparse_points(X.shape[1], starts, X.indices.astype(np.uint32), values, squared_norms)


def shifted(X: Matrix, centre: Floats) -> Matrix:
    """``X - centre``, still sparse if X is. Sparse data may have an empty centre, for none."""
    if not len(centre):
        return X
    if not sparse.issparse(X):
        return X - centre
    X = X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(centre[None])
    X.sort_indices()
    return X


def without_zeros(points: Points) -> Points:
    """Dense points as sparse ones."""
    dense, count = points.dense, np.count_nonzero(points.dense != 0)
    starts = np.zeros(len(dense) + 1, np.uint64)
    features, values = np.empty(count + 1, np.uint32), np.empty(count + 1, dense.dtype)
    _list_nonzeros(dense, starts, features, values)
    return _sparse_points(dense.shape[1], starts, features[:-1], values[:-1], points.squared_norms)


def in_panels(points: Points) -> Points:
    """Dense points packed once and for all, which pays when few rows will stream past them."""
    n_rows, n_features = points.dense.shape
    rows = np.zeros((simd.padded(n_rows), n_features + 1), points.dense.dtype)
    rows[:n_rows, :-1], rows[:n_rows, -1] = points.dense, points.squared_norms
    panels = simd.aligned_empty((len(rows) // LANES, n_features + 1, LANES), rows.dtype)
    panels[:] = rows.reshape(-1, LANES, n_features + 1).transpose(0, 2, 1)
    flat = panels.reshape(len(panels), (n_features + 1) * LANES)
    return _no_points(n_features, rows.dtype)._replace(panels=flat)


class Narrowing:
    """Renumbers sparse features to those that some points use, which keeps panels small.

    All other features share one last number. They still count in the norms.
    """

    def __init__(self, points: Points) -> None:
        self._used = np.append(np.unique(points.features), np.iinfo(np.uint32).max)
        self._no_rows = _no_points(len(self._used), points.dense.dtype).dense

    def __call__(self, points: Points) -> Points:
        numbers = np.searchsorted(self._used, points.features)
        numbers[self._used[numbers] != points.features] = len(self._used) - 1
        return points._replace(dense=self._no_rows, features=numbers.astype(np.uint32))


@entry
def _shift_and_scale(
    X: Floats, centre: Floats, scale: float, rows: Floats, squared_norms: Floats
) -> None:
    n_rows, n_features = X.shape
    for row in range(n_rows):
        for feature in range(n_features):
            rows[row, feature] = (X[row, feature] - centre[feature]) * scale
        # Two sums, so that each addition need not wait for the last.
        even = odd = 0.0
        for feature in range(1, n_features, 2):
            even += np.float64(rows[row, feature - 1]) ** 2
            odd += np.float64(rows[row, feature]) ** 2
        if n_features % 2:
            even += np.float64(rows[row, n_features - 1]) ** 2
        squared_norms[row] = even + odd


@entry
def _scale_sparse(
    data: Floats, starts: Ints, scale: float, values: Floats, squared_norms: Floats
) -> None:
    for row in range(len(squared_norms)):
        squared_norm = 0.0
        for at in range(starts[row], starts[row + 1]):
            values[at] = data[at] * scale
            squared_norm += np.float64(values[at]) ** 2
        squared_norms[row] = squared_norm


@entry
def _list_nonzeros(rows: Floats, starts: Ints, features: Ints, values: Floats) -> None:
    count = 0
    for row in range(rows.shape[0]):
        for feature in range(rows.shape[1]):
            # Writing every value and keeping the nonzero ones avoids an unpredictable branch.
            features[count], values[count] = feature, rows[row, feature]
            count += rows[row, feature] != 0
        starts[row + 1] = count
