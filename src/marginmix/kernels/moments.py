"""The columns' variances, from which the default kernel width follows."""

import numpy as np
from scipy import sparse

from marginmix.arrays import Floats, Matrix, read_only, totals
from marginmix.simd import entry


def column_moments(X: Matrix, weights: Floats) -> tuple[Floats, Floats]:
    """Weighted means and variances, unharmed by large offsets. Empty sparse columns have none."""
    shares, n_features = weights / weights.sum(), X.shape[1]
    if sparse.issparse(X):
        used, columns = np.unique(X.indices, return_inverse=True)
        entry_shares = np.repeat(shares, np.diff(X.indptr))
        means = totals(columns, entry_shares * X.data, len(used))
        squares = totals(columns, entry_shares * (X.data - means[columns]) ** 2, len(used))
        has_zeros = np.bincount(columns, minlength=len(used)) < X.shape[0]
        zeros_share = has_zeros * (1 - totals(columns, entry_shares, len(used)))
        return means, squares + np.maximum(zeros_share, 0) * means**2
    origin = X[weights.argmax()].astype(np.float64)
    sums, squares = np.zeros((2, n_features))
    _accumulate(read_only(X), shares, origin, sums, squares)
    return origin + sums, np.maximum(squares - sums**2, 0)


@entry
def _accumulate(X: Floats, shares: Floats, origin: Floats, sums: Floats, squares: Floats) -> None:
    for row in range(X.shape[0]):
        share = shares[row]
        for feature in range(X.shape[1]):
            deviation = X[row, feature] - origin[feature]
            sums[feature] += share * deviation
            squares[feature] += share * deviation * deviation


def resolve_gamma(gamma: str | float, X: Matrix, weights: Floats) -> float:
    """The number that ``gamma`` stands for."""
    if not isinstance(gamma, str):
        return float(gamma)
    if gamma == "auto":
        return 1 / X.shape[1]
    means, variances = column_moments(X, weights if gamma == "variance" else np.ones(len(weights)))
    # "scale" pools all columns into one variance, so differences between their means count.
    spread = variances.sum()
    if gamma == "scale":
        overall = means.sum() / X.shape[1]
        spread += ((means - overall) ** 2).sum() + (X.shape[1] - len(means)) * overall**2
    if not np.isfinite(spread):
        raise ValueError("The features are too large to compute with. Scale them first.")
    return 1 / float(spread) if spread > np.finfo(float).tiny else 1.0
