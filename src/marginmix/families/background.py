"""The background model for Fisher scores of feature vectors."""

import warnings
from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from marginmix.arrays import Floats

_SAMPLE_ROWS = 5000
_VARIANCE_FLOOR = 0.01  # as a share of the feature's own


class DiagonalMixture(BaseEstimator):
    """A mixture of Gaussians with diagonal covariances, fitted by EM."""

    def __init__(self, n_components: int) -> None:
        self.n_components = n_components

    def fit(self, X: Floats) -> Self:
        from sklearn.mixture import GaussianMixture  # slow to import, and seldom needed

        X = np.asarray(X[:: max(len(X) // _SAMPLE_ROWS, 1)], np.float64)
        centre, units = X.mean(axis=0), np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
        mixture = GaussianMixture(
            self.n_components, covariance_type="diag", reg_covar=_VARIANCE_FLOOR, random_state=0
        )
        # A rough fit gives scores that are as good.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mixture.fit((X - centre) / units)
        self.weights_ = mixture.weights_
        self.means_ = centre + mixture.means_ * units
        self.deviations_ = np.sqrt(mixture.covariances_) * units
        return self

    def fisher_scores(self, X: Floats) -> Floats:
        """The log-likelihood's gradient in the weights and means, scaled by their information."""
        residuals = np.clip((X[:, None] - self.means_) / self.deviations_, -1e6, 1e6)
        log_priors = np.log(self.weights_) - np.log(self.deviations_).sum(axis=1)
        shares = softmax(log_priors - np.vecdot(residuals, residuals) / 2, axis=1)
        gradients = np.dstack([shares - self.weights_, shares[..., None] * residuals])
        return (gradients / np.sqrt(self.weights_)[:, None]).reshape(len(X), -1)
