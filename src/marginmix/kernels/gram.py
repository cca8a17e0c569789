"""Kernels whose values come from the user: as a matrix, or from a function."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from marginmix.arrays import ArrayLike, Floats, Ints, Matrix, Record
from marginmix.kernels.base import Scorer
from marginmix.solver import source
from marginmix.solver.expansion import Expansion
from marginmix.solver.points import dense_points
from marginmix.solver.source import RowSource
from marginmix.solver.training import TrainingKernel
from marginmix.threads import spans

_VALUES_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class PrecomputedKernel(Record):
    """Each row of X holds a sample's kernel values against all the training samples."""

    def on_training_rows(self, X: Matrix, precise: bool) -> TrainingKernel:
        return _stored(np.ascontiguousarray(X, np.float64))

    def scorer(self, support_vectors: Matrix, machines: Expansion, precise: bool) -> Scorer:
        return _scorer(lambda X: X[:, machines.support], machines, thread_safe=True)


@dataclass(frozen=True, eq=False)
class FunctionKernel(Record):
    """``function(A, B)`` gives the kernel between the rows of A and those of B.

    The Gram matrix is computed once if it fits in ``gram_bytes``, and otherwise in blocks as the
    solver asks for them.
    """

    function: Callable[[Matrix, Matrix], ArrayLike]
    gram_bytes: int

    def on_training_rows(self, X: Matrix, precise: bool) -> TrainingKernel:
        n_rows = X.shape[0]
        if 8 * n_rows**2 <= self.gram_bytes:
            gram = np.empty((n_rows, n_rows))
            for span in spans(n_rows, max(_VALUES_AT_ONCE // n_rows, 1)):
                gram[span] = self._block(X[span], X)
            return _stored(gram)._replace(held_bytes=gram.nbytes)

        def block(rows: Ints, columns: Ints) -> Floats:
            return self._block(X[rows], X[columns])

        rows = RowSource(dense_points(np.empty((0, 0))), source.PYTHON)
        return TrainingKernel(rows, np.zeros(n_rows), block)

    def scorer(self, support_vectors: Matrix, machines: Expansion, precise: bool) -> Scorer:
        return _scorer(lambda X: self._block(X, support_vectors), machines, thread_safe=False)

    def _block(self, first: Matrix, second: Matrix) -> Floats:
        if not second.shape[0]:  # a fit that was stopped at once has no support vectors
            return np.empty((first.shape[0], 0))
        values = self.function(first, second)
        block = values.toarray() if sparse.issparse(values) else np.asarray(values, np.float64)
        if block.shape != (expected := (first.shape[0], second.shape[0])):
            raise ValueError(f"The kernel function returned shape {block.shape}, not {expected}.")
        if not np.isfinite(block).all():
            raise ValueError("The kernel function returned NaN or infinity.")
        return block


def _stored(gram: Floats) -> TrainingKernel:
    return TrainingKernel(RowSource(dense_points(gram), source.STORED), np.zeros(len(gram)))


def _scorer(
    against_support: Callable[[Matrix], Floats], machines: Expansion, thread_safe: bool
) -> Scorer:
    coef = machines.as_matrix()
    widest = max(*coef.shape, 1)
    return Scorer(
        lambda X: np.ascontiguousarray((coef @ against_support(X).T).T + machines.biases),
        lambda n_rows: max(_VALUES_AT_ONCE // widest, 1),
        thread_safe,
    )
