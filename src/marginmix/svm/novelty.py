"""Noticing rows that are unlike the training data, whose probabilities mean little."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from marginmix.arrays import Floats, Ints, Matrix, Record, expect_array
from marginmix.kernels.vector import find_centre, sample_rows
from marginmix.solver.points import shifted

_SAMPLE_ROWS = 500
_SAMPLE_BYTES = 4 << 20


@dataclass(frozen=True, eq=False)
class Neighbourhood(Record):
    """A row's novelty is its distance to the nearest support vector or sampled training row.

    The unit is the distance that 99% of the sampled rows keep to the nearest other one.
    """

    extra_rows: Matrix  # the sampled rows that are not support vectors
    sampled_support: Ints  # the positions of those that are

    @classmethod
    def of(cls, X: Matrix, support: Ints, rng: np.random.RandomState) -> Self:
        n_rows, n_bytes = X.shape[0], (X.data if sparse.issparse(X) else X).nbytes
        count = min(n_rows, _SAMPLE_ROWS, max(_SAMPLE_BYTES * n_rows // (n_bytes + 1), 100))
        is_sampled = np.zeros(n_rows, bool)
        is_sampled[np.random.default_rng(rng.randint(2**31)).choice(n_rows, count, False)] = True
        sampled_support = np.flatnonzero(is_sampled[support])
        is_sampled[support] = False
        return cls(X[np.flatnonzero(is_sampled)], sampled_support)

    def check(self, support_vectors: Matrix) -> None:
        expect_array("sampled positions", self.sampled_support, np.int64, (-1,))
        n_support, n_features = support_vectors.shape
        is_inside = (self.sampled_support >= 0) & (self.sampled_support < n_support)
        if self.extra_rows.shape[1:] != (n_features,) or not is_inside.all():
            raise ValueError("the sampled training rows do not match the support vectors")


class NoveltyIndex:
    """The search structure for a ``Neighbourhood``, built when it is first needed."""

    def __init__(self, neighbourhood: Neighbourhood, support_vectors: Matrix) -> None:
        from sklearn.neighbors import NearestNeighbors  # slow to import, and seldom needed

        parts = [support_vectors, neighbourhood.extra_rows]
        self._known = sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.vstack(parts)
        extra = np.arange(support_vectors.shape[0], self._known.shape[0])
        self._sampled = np.concatenate([neighbourhood.sampled_support, extra])
        self._centre = find_centre(sample_rows(self._known))
        self._known = shifted(self._known, self._centre)
        self._search = NearestNeighbors(algorithm="brute").fit(self._known)

    def novelty(self, X: Matrix) -> Floats:
        if sparse.issparse(X) and not sparse.issparse(self._known):
            X = X.toarray()
        return self._search.kneighbors(shifted(X, self._centre), 1)[0][:, 0] / self._unit

    @cached_property
    def _unit(self) -> float:
        distances = self._search.kneighbors(self._known[self._sampled], 2)[0][:, 1]
        # Where rows repeat, that distance is zero; rounding must not make a repeat novel.
        least = 1e-6 * float(abs(self._known).max()) or np.finfo(float).tiny
        return max(float(np.quantile(distances, 0.99, method="higher")), least)
