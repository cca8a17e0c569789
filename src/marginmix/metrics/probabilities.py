"""Measures of how far probabilities can be trusted."""

from typing import NamedTuple

import numpy as np

from marginmix.arrays import ArrayLike, Bools, Floats, Ints

_BINS = 15


class Scores(NamedTuple):
    """Weighted means over rows. Lower is better, except for accuracy."""

    accuracy: float
    log_loss: float
    brier: float
    """The squared error, summed over the classes."""
    calibration_error: float
    """The gap between the top probability and accuracy, in 15 bins of equal width."""


def scores(
    y: ArrayLike,
    probabilities: ArrayLike,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> Scores:
    """Score probabilities against the true labels.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        True labels. One that is not among ``classes`` counts as having probability zero.
    probabilities : array-like of shape (n_samples, n_classes)
    classes : array-like of shape (n_classes,), optional
        The label of each column, such as a model's ``classes_``. By default, those in ``y``.
    sample_weight : array-like of shape (n_samples,), optional
    """
    probabilities = np.asarray(probabilities, np.float64)
    seen, positions = np.unique(y, return_inverse=True)
    names = (seen if classes is None else np.asarray(classes)).tolist()
    if probabilities.shape != (len(positions), len(names)):
        raise ValueError(
            f"Expected probabilities for {len(positions)} rows and {len(names)} classes, got shape "
            f"{probabilities.shape}. If y lacks some classes, pass the model's classes_."
        )
    if not ((probabilities >= 0) & (probabilities <= 1 + 1e-6)).all():
        raise ValueError("Probabilities must lie between 0 and 1.")
    column_of = {name: column for column, name in enumerate(names)}
    labels = np.array([column_of.get(name, -1) for name in seen.tolist()])[positions]
    weights = np.ones(len(labels)) if sample_weight is None else np.asarray(sample_weight, float)
    return Outcomes.of(probabilities, labels).scores(weights)


def calibration_error(
    y: ArrayLike,
    probabilities: ArrayLike,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The expected calibration error of the top class. The parameters are those of ``scores``."""
    return scores(y, probabilities, classes, sample_weight).calibration_error


class Outcomes(NamedTuple):
    """What the scores need to know of each row."""

    confidence: Floats
    is_right: Bools
    true_probability: Floats
    sum_of_squares: Floats

    @classmethod
    def of(cls, probabilities: Floats, labels: Ints) -> "Outcomes":
        rows, best = np.arange(len(labels)), probabilities.argmax(axis=1)
        true = np.where(labels >= 0, probabilities[rows, labels], 0)
        squares = np.einsum("ij,ij->i", probabilities, probabilities)
        return cls(probabilities[rows, best], best == labels, true, squares)

    def scores(self, weights: Floats) -> Scores:
        shares = weights / weights.sum()
        floored = np.maximum(self.true_probability, np.finfo(float).eps)  # as scikit-learn does
        bins = np.minimum((self.confidence * _BINS).astype(int), _BINS - 1)
        gaps = np.bincount(bins, shares * (self.confidence - self.is_right))
        return Scores(
            accuracy=float((weights * self.is_right).sum() / weights.sum()),
            log_loss=float(-(shares * np.log(floored)).sum()),
            brier=float((shares * (self.sum_of_squares - 2 * self.true_probability + 1)).sum()),
            calibration_error=float(abs(gaps).sum()),
        )
