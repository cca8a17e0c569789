"""Calibration of margins from any library."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse

from marginmix.arrays import Array, ArrayLike, Bools, Floats, Ints
from marginmix.multiclass.codes import Code, make_code
from marginmix.multiclass.decoders import choose_decoder
from marginmix.multiclass.decoding import Decoding
from marginmix.multiclass.joint import FEWEST_TRUSTED_ROWS, Care
from marginmix.svm.features import as_matrix, check_finite
from marginmix.svm.labels import Labels, check_sample_weight, encode_labels, weighted_rows
from marginmix.svm.parameters import check_parameters, random_stream
from marginmix.svm.probabilities import DecodingClassifier
from marginmix.svm.report import OutOfFoldReport
from marginmix.threads import Threads, map_spans, thread_count


class JointCalibrator(DecodingClassifier):
    """Turns the margins of binary machines into class probabilities.

    Each machine gets a sigmoid, and all are fitted together on the likelihood of the decoded
    probabilities. Fit it on margins of rows that the machines were not trained on, for example
    from ``cross_val_predict``. Their overall scale does not matter.

    Parameters
    ----------
    code : str or array-like of shape (n_classes, n_machines), default="ovo"
        Which classes each column of the margins opposes; a positive margin favours the +1
        classes. "ovo" has the columns (0, 1), (0, 2) ... (1, 2) ... of ``SVC``, and "ovr" one for
        each class. Two classes have one column, positive for ``classes_[1]``. See
        :class:`SVMClassifier` for the other codes.
    decoder : str, default="auto"
        As in :class:`SVMClassifier`.
    method : {"joint", "independent", "paper"}, default="joint"
        As ``calibration`` in :class:`SVMClassifier`.
    random_state : int or RandomState, optional
        Draws a random code.
    n_jobs : int, optional
        The number of threads.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    slopes_, offsets_ : ndarray of shape (n_machines,)
        A machine's +1 side has the probability ``expit(slope * margin + offset)``.
    code_ : ndarray of shape (n_classes, n_machines)
    decoder_ : str
    report_ : OutOfFoldReport
        Scores on the margins given to ``fit``.
    """

    def __init__(
        self,
        code: str | ArrayLike = "ovo",
        *,
        decoder: str = "auto",
        method: str = "joint",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.code = code
        self.decoder = decoder
        self.method = method
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike = None) -> Self:
        """Fit the sigmoids to margins ``X`` of shape (n_samples, n_machines)."""
        self._forget()
        check_parameters(self)
        margins = self._as_margins(X, fitting=True)
        labels = encode_labels(y, len(margins))
        weights = check_sample_weight(sample_weight, len(margins))
        rows = weighted_rows(labels, weights)
        code = make_code(self.code, len(labels.classes), random_stream(self.random_state))
        if margins.shape[1] != code.n_machines:
            raise ValueError(
                f"X has {margins.shape[1]} feature(s), but with {code.n_classes} classes this code "
                f"has {code.n_machines} machines. Margins with one column a class need code='ovr'; "
                "SVC gives one-vs-one margins with decision_function_shape='ovo'."
            )
        if len(rows) < len(margins):
            margins, weights = margins[rows], weights[rows]
            labels = Labels(labels.classes, labels.indices[rows])
        with Threads(thread_count(self.n_jobs)) as threads:
            self._fit_checked(code, margins, labels, weights, False, threads, Care())
        if len(margins) >= 50 and self.report_.accuracy < 0.6 / code.n_classes:
            warnings.warn(
                "These margins predict worse than chance. Check their order, and that a positive "
                "margin favours the code's +1 classes.",
                stacklevel=2,
            )
        return self

    def _fit_checked(
        self,
        code: Code,
        margins: Floats,
        labels: Labels,
        weights: Floats,
        is_untested: Bools | bool,
        threads: Threads,
        care: Care,
    ) -> Self:
        """``is_untested`` marks the classes whose margins are not out of fold."""
        decoder = choose_decoder(self.decoder, code, calibrated=True)
        rows = (margins, labels.indices, weights)
        decoding = Decoding.fit(code, decoder, self.method, *rows, threads, care)
        counts: Ints = np.bincount(labels.indices, minlength=code.n_classes)
        small_classes = labels.classes[(counts < FEWEST_TRUSTED_ROWS) | is_untested]
        self.report_ = OutOfFoldReport.of(decoding, *rows, small_classes, threads)
        self.classes_, self.n_features_in_ = labels.classes, code.n_machines
        self._decoding = decoding
        return self

    @property
    def slopes_(self) -> Floats:
        return np.array(self._decoding.sigmoids)[0]

    @property
    def offsets_(self) -> Floats:
        return np.array(self._decoding.sigmoids)[1]

    def _as_margins(self, X: ArrayLike, fitting: bool) -> Floats:
        if sparse.issparse(X):
            raise TypeError("Margins must be dense, but a sparse matrix was passed.")
        if np.ndim(X) == 1 and (fitting or self.n_features_in_ == 1):
            X = np.reshape(np.asarray(X), (-1, 1))  # as a binary decision_function gives them
        margins = as_matrix(self, X, fitting)
        check_finite(self, margins)
        return margins

    def _map_margins(self, X: ArrayLike, finish: Callable[[Floats], Array]) -> Array:
        self._check_fitted()
        margins = self._as_margins(X, fitting=False)
        shares = self._decoding.spans(len(margins))
        return map_spans(lambda span: finish(margins[span]), shares, self.n_jobs)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if self.n_features_in_ != self._decoding.code.n_machines:
            raise ValueError("the number of margins does not match the code")
