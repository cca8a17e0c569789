"""Training on a file, with scaling and tuning."""

import errno
import os
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from marginmix.io.dataset import Dataset
from marginmix.io.delimited import is_number
from marginmix.kernels.moments import resolve_gamma
from marginmix.svm.classifier import SVMClassifier
from marginmix.svm.parameters import check_parameters
from marginmix.svm.search import SVMClassifierCV

_SEARCH_ROWS = 5000


def check_output(output: Path, source: Path) -> None:
    """Refuse before training what would fail, or lose data, after it."""
    if output.exists() and source.exists() and output.samefile(source):
        raise ValueError(f"{output}: the model would overwrite the data; choose another name")
    if output.is_dir() or not output.parent.is_dir():
        cause = errno.EISDIR if output.is_dir() else errno.ENOENT
        raise OSError(cause, os.strerror(cause), str(output))


def train(
    data: Dataset, C: float | None, gamma: str | None, scale: bool, **settings: Any
) -> Pipeline:
    """Fit a pipeline that remembers the file's columns, tuning whichever of C and gamma is None."""
    if settings["kernel"] == "precomputed":
        raise ValueError("a precomputed kernel can be used from Python only")
    steps, X = [], data.X
    if scale:
        steps.append(("scale", StandardScaler(with_mean=not sparse.issparse(X))))
        X = steps[0][1].fit_transform(X)
    width = "variance" if gamma is None else float(gamma) if is_number(gamma) else gamma
    model: Any = SVMClassifier(C="auto" if C is None else C, gamma=width, **settings)
    check_parameters(model)
    if C is None or (gamma is None and settings["kernel"] != "linear"):
        search = SVMClassifierCV(
            Cs="auto" if C is None else [C],
            gammas="auto" if gamma is None else [resolve_gamma(width, X, np.ones(X.shape[0]))],
            search_rows=_SEARCH_ROWS,
            **settings,
        )
        if settings["calibration"] is None:  # the search needs probabilities; the model does not
            search.set_params(calibration="joint", decoder="auto").fit(
                X, data.y, groups=data.groups
            )
            model.set_params(**search.best_params_)
        else:
            model = search
    pipeline = Pipeline([*steps, ("svm", model.fit(X, data.y, groups=data.groups))])
    model.verbose, pipeline.columns_ = False, data.columns
    return pipeline
