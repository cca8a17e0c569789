"""Kernels between the local models of samples, after Do and Artières.

Each is ``exp(-gamma * D / mean D)`` for its own distance D, with the mean taken on training data.
"""

from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import log_softmax
from sklearn.base import BaseEstimator

from marginmix.arrays import ArrayLike, Floats, Ints
from marginmix.families import Family, Gaussian
from marginmix.families.base import Fitted, fitted_copy

_ROWS_FOR_THE_MEAN = 300


def resolve_family(family: Any) -> Any:
    if isinstance(family, str) and family == "auto":
        return Gaussian()
    is_family = hasattr(family, "fit") and hasattr(family, "build") and not isinstance(family, type)
    if not is_family and not isinstance(family, Fitted):
        raise ValueError(f"family must be 'auto' or an object with fit and build; got {family!r}.")
    return family


class _GenerativeKernel(BaseEstimator):
    family: Any
    gamma: float

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike = None,
        sample_weight: ArrayLike = None,
        groups: ArrayLike = None,
    ) -> Self:
        if not (isinstance(self.gamma, int | float | np.number) and 0 < self.gamma < np.inf):
            raise ValueError(f"The kernel's gamma must be a positive number; got {self.gamma!r}.")
        X, rng = np.asarray(X), np.random.default_rng(0)
        family = resolve_family(self.family)
        self.family_ = fitted_copy(family, X, y, sample_weight=sample_weight, groups=groups)
        self._prepare(X, None if y is None else np.unique(y, return_inverse=True)[1], rng)
        sample = self.embed(X[rng.permutation(len(X))[:_ROWS_FOR_THE_MEAN]])
        self.decay_ = float(self.gamma / (self._distances(sample, sample).mean() or 1))
        return self

    def embed(self, X: ArrayLike) -> Floats:
        """The work that each sample needs once: a row of numbers for ``block`` to compare."""
        raise NotImplementedError

    def block(self, first: Floats, second: Floats) -> Floats:
        """The kernel between the rows of two embeddings."""
        return np.exp(-self.decay_ * self._distances(first, second))

    def diagonal(self, embedded: Floats) -> Floats:
        """The kernel of each embedded sample with itself."""
        return np.ones(len(embedded))

    @property
    def rbf_gamma(self) -> float | None:
        """If ``block`` is an RBF kernel, its gamma; the solver then computes it by itself."""
        return self.decay_

    def _prepare(self, X: Floats, labels: Ints | None, rng: np.random.Generator) -> None:
        raise NotImplementedError

    def _distances(self, first: Floats, second: Floats) -> Floats:
        return cdist(first, second, "sqeuclidean")


class KL(_GenerativeKernel):
    """D is the symmetric Kullback-Leibler divergence between two samples' models.

    A family with ``divergence_coordinates``, such as ``Gaussian``, has it in closed form. For any
    other it is estimated: each model becomes a distribution over reference samples.

    Parameters
    ----------
    family : Family or "auto", default="auto"
    gamma : float, default=2.0
    n_references : int, default=2000
        The most training samples to estimate the divergence on.
    temperature : float, default=3.0
        Divides the log-likelihoods before they are normalised over the references.
    """

    def __init__(
        self,
        family: Family | str = "auto",
        *,
        gamma: float = 2.0,
        n_references: int = 2000,
        temperature: float = 3.0,
    ) -> None:
        self.family = family
        self.gamma = gamma
        self.n_references = n_references
        self.temperature = temperature

    def embed(self, X: ArrayLike) -> Floats:
        if self.references_ is None:
            return self.family_.divergence_coordinates(X)
        scores = self.family_.build(X).log_likelihood(self.references_).T
        # A training sample is its own best reference by far, which a new sample cannot be.
        if scores.shape[1] > 1:
            scores = np.minimum(scores, np.partition(scores, -2, axis=1)[:, -2:-1])
        logs = np.maximum(log_softmax(scores / self.temperature, axis=1), -700)
        return np.hstack([np.exp(logs), logs])

    @property
    def rbf_gamma(self) -> float | None:
        return self.decay_ if self.references_ is None else None

    def _prepare(self, X: Floats, labels: Ints | None, rng: np.random.Generator) -> None:
        self.references_: Floats | None = None
        if not hasattr(self.family_, "divergence_coordinates"):
            self.references_ = X[rng.permutation(len(X))[: self.n_references]]

    def _distances(self, first: Floats, second: Floats) -> Floats:
        if self.references_ is None:
            return super()._distances(first, second)
        (p, log_p), (q, log_q) = np.hsplit(first, 2), np.hsplit(second, 2)
        own = np.vecdot(p, log_p)[:, None] + np.vecdot(q, log_q)
        return np.maximum(own - p @ log_q.T - log_p @ q.T, 0) / 2


class Phi(_GenerativeKernel):
    """D is the squared distance between two samples' log-likelihoods under some anchor models.

    Parameters
    ----------
    family : Family or "auto", default="auto"
    gamma : float, default=2.0
    n_anchors : int, default=10
        How many training samples of each class are drawn as anchors.
    """

    def __init__(
        self, family: Family | str = "auto", *, gamma: float = 2.0, n_anchors: int = 10
    ) -> None:
        self.family = family
        self.gamma = gamma
        self.n_anchors = n_anchors

    def embed(self, X: ArrayLike) -> Floats:
        return self.family_.build(self.anchors_).log_likelihood(X)

    def _prepare(self, X: Floats, labels: Ints | None, rng: np.random.Generator) -> None:
        order = rng.permutation(len(X))
        shuffled = np.zeros(len(X)) if labels is None else labels[order]
        drawn = [order[shuffled == label][: self.n_anchors] for label in np.unique(shuffled)]
        self.anchors_ = X[np.concatenate(drawn)]


class Fisher(_GenerativeKernel):
    """D is the squared distance between two samples' gradients under a model of all samples.

    Parameters
    ----------
    family : Family or "auto", default="auto"
        Its ``background(X, labels)`` gives that model. For a family without one, it is a mixture
        of ten diagonal Gaussians.
    gamma : float, default=1.0
    """

    def __init__(self, family: Family | str = "auto", *, gamma: float = 1.0) -> None:
        self.family = family
        self.gamma = gamma

    def embed(self, X: ArrayLike) -> Floats:
        return self.background_.fisher_scores(np.asarray(X))

    def _prepare(self, X: Floats, labels: Ints | None, rng: np.random.Generator) -> None:
        family = self.family_ if hasattr(self.family_, "background") else Gaussian()
        self.background_ = family.background(X, labels)
