"""The RBF, linear, polynomial and sigmoid kernels, on dense or sparse feature vectors."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from marginmix.arrays import Floats, Matrix
from marginmix.simd import LOG2_E
from marginmix.solver import source
from marginmix.solver.points import Points, make_points, without_zeros
from marginmix.solver.source import RowSource
from marginmix.solver.training import Kernel

NAMES = ("rbf", "linear", "poly", "sigmoid")

_SAMPLE_ROWS = 101
_MOSTLY_ZERO = 0.3


@dataclass(frozen=True)
class VectorKernel:
    """A kernel, with the choices made for computing it on one data set."""

    name: str
    gamma: float
    degree: int
    coef0: float
    centre: Floats  # subtracted from every row; zero if that would change the model
    skips_zeros: bool = False
    precise: bool = False

    @classmethod
    def for_data(cls, X: Matrix, name: str, gamma: float, degree: int, coef0: float) -> Self:
        # An offset costs precision, and neither of these kernels' models depends on it. The
        # median, unlike the mean, also gives standardised sparse data its zeros back.
        shifts = name in ("rbf", "linear")
        sample = X[:: max(X.shape[0] // _SAMPLE_ROWS, 1)]
        centre = np.zeros(X.shape[1])
        if sparse.issparse(X):
            counts = np.bincount(sample.indices, minlength=X.shape[1])
            if shifts and len(full := np.flatnonzero(counts > 0.9 * sample.shape[0])):
                columns = sample[:, full].toarray()
                median = _median(columns)
                far = abs(median) > 10 * _median(abs(columns - median))
                centre[full[far]] = median[far]
            return cls(name, gamma, degree, coef0, centre)
        if shifts:
            centre[:] = _median(sample)
        skips_zeros = X.shape[1] > 32 and (sample != centre).mean() < _MOSTLY_ZERO
        return cls(name, gamma, degree, coef0, centre, bool(skips_zeros))

    def points(self, X: Matrix) -> Points:
        scale = math.sqrt({"rbf": self.gamma * LOG2_E, "linear": 1.0}.get(self.name, self.gamma))
        return make_points(X, self.centre, scale, np.float64 if self.precise else np.float32)

    def row_source(self, X: Matrix) -> RowSource:
        points = self.points(X)
        if self.name == "rbf" and len(points.dense):
            # Far from the origin the dot product's terms cancel. With few features it saves little.
            is_far = points.squared_norms.max() > (1000 if self.skips_zeros else 64)
            if is_far or X.shape[1] <= 16:
                return RowSource(points, source.RBF_BY_DIFFERENCES)
        if self.skips_zeros and len(points.dense):
            points = without_zeros(points)
        if self.name == "linear":
            return RowSource(points, source.POLYNOMIAL)
        method = {"rbf": source.RBF, "poly": source.POLYNOMIAL, "sigmoid": source.SIGMOID}
        return RowSource(points, method[self.name], self.degree, self.coef0)

    def on_training_rows(self, X: Matrix, precise: bool) -> Kernel:
        rows = replace(self, precise=precise).row_source(X)
        with np.errstate(over="ignore", invalid="ignore"):
            noise = _rounding_noise(rows)
            overflows = not np.isfinite(np.square(noise, dtype=rows.points.values.dtype)).all()
        if overflows and not precise:
            return self.on_training_rows(X, precise=True)
        if overflows:
            raise ValueError(
                "The kernel values are too large to compute. Scale the features, for example "
                "with StandardScaler, or lower gamma or degree."
            )
        return Kernel(rows, noise)


def _median(rows: Floats) -> Floats:
    """The upper median, which is one of each column's values."""
    return np.sort(rows, axis=0)[len(rows) // 2]


def _rounding_noise(rows: RowSource) -> Floats:
    """The error that each row's kernel values may add to the KKT gap, for a coefficient of 1.

    The shape follows from how the values are computed. The constants leave room above the errors
    measured against float64, which ``tests/test_solver.py`` checks.
    """
    points = rows.points
    squared_norms = points.squared_norms.astype(np.float64)
    unit = float(np.finfo(points.values.dtype).eps) * (1 + math.sqrt(points.n_terms) / 8)
    if rows.method == source.RBF_BY_DIFFERENCES:
        return unit * (1 + np.sqrt(squared_norms))
    if rows.method == source.RBF:
        return unit * (1 + squared_norms)
    largest_base = np.sqrt(squared_norms * squared_norms.max()) + abs(rows.coef0)
    if rows.method == source.SIGMOID:
        return unit * (4 + largest_base)
    return unit * rows.degree * largest_base**rows.degree
