"""Cutting streams into labelled segments."""

import copy
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from marginmix import trellis
from marginmix.arrays import Array, ArrayLike, Floats, Ints, expect_array
from marginmix.mixture.classifier import MixtureClassifier
from marginmix.multiclass.folds import stratified_sample
from marginmix.recognition.streams import (
    as_streams,
    channel_names,
    counted_transitions,
    frame_groups,
    frame_labels,
    given_transitions,
    is_one_stream,
)
from marginmix.sequences import Sequences
from marginmix.svm.labels import encode_labels
from marginmix.svm.parameters import check_parameters
from marginmix.trellis.graph import label_graph

_MOST_TRAINING_FRAMES = 10_000
_FRAMES_AT_ONCE = 100_000


class Segment(NamedTuple):
    """Frames ``start`` to ``end``, without ``end``. Confidence is the label's mean posterior."""

    start: int
    end: int
    label: Any
    confidence: float


class Segmenter(BaseEstimator):
    """A hidden Markov model with one state for each label, which emits from that label's mixture.

    Streams are a list of arrays of shape (time, channels), a :class:`Sequences` or a 3-D array, and
    results come in a list. A single 2-D array is one stream, and gets its result directly.

    Parameters
    ----------
    mixture : MixtureClassifier, optional
        Scores the frames. One that is fitted already, or in a ``FrozenEstimator``, is used as it
        is. Otherwise a copy is fitted, on at most about 10,000 frames.
    transitions : float or array-like of shape (n_classes, n_classes), optional
        The probability of staying with a label from one frame to the next, or the matrix from row
        to column. By default they are counted.
    min_duration : int, default=1
        The fewest frames in a segment. A shorter stream is one segment.
    switch_penalty : float, default=0.0
        Taken from the log-probability of a path for each change of label.
    unit : {"auto", "frame"}, default="auto"
        What the mixtures model. Both mean single frames, also when learning from pieces.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    mixture_ : MixtureClassifier
    transitions_ : ndarray of shape (n_classes, n_classes)
    n_features_in_ : int
        The number of channels.
    """

    def __init__(
        self,
        mixture: MixtureClassifier | None = None,
        *,
        transitions: ArrayLike = None,
        min_duration: int = 1,
        switch_penalty: float = 0.0,
        unit: str = "auto",
    ) -> None:
        self.mixture = mixture
        self.transitions = transitions
        self.min_duration = min_duration
        self.switch_penalty = switch_penalty
        self.unit = unit

    def fit(self, X: ArrayLike = None, y: ArrayLike = None, groups: ArrayLike = None) -> Self:
        """Learn from streams with a label for each frame, or from pieces with one label each.

        Parameters
        ----------
        X : streams, optional
            Not needed if the mixture is fitted and the transitions are given.
        y : list
            For each stream, an array of labels or a single label.
        groups : array-like of shape (n_streams,) or (n_frames,), optional
            Streams or frames that share a calibration fold, such as those of one speaker.
        """
        check_parameters(self)
        mixture = MixtureClassifier() if self.mixture is None else self.mixture
        mixture = mixture.estimator if isinstance(mixture, FrozenEstimator) else mixture
        if not isinstance(mixture, MixtureClassifier):
            raise ValueError(f"mixture must be a MixtureClassifier; got {mixture!r}.")
        transitions, names = self.transitions, getattr(mixture, "feature_names_in_", None)
        if X is None and not (mixture.__sklearn_is_fitted__() and transitions is not None):
            raise ValueError("fit needs streams, unless it has a fitted mixture and transitions.")
        if X is not None:
            streams, names = as_streams(X), channel_names(X, names)
            by_name, by_frame = frame_labels(streams, [y] if is_one_stream(X) else y)
            labels = encode_labels(by_name, len(by_name))
            if not mixture.__sklearn_is_fitted__():
                held_together = frame_groups(streams, labels.indices, groups, by_frame)
                rng = np.random.RandomState(0)
                rows = stratified_sample(labels.indices, _MOST_TRAINING_FRAMES, rng)
                frames = streams.values[rows]
                mixture = clone(mixture).fit(frames, by_name[rows], groups=held_together[rows])
            _check_channels(streams, mixture)
            indices = _places_among(labels.classes, mixture.classes_)[labels.indices]
            if transitions is None:
                transitions = counted_transitions(streams, indices, len(mixture.classes_), by_frame)
        self.transitions_ = given_transitions(transitions, len(mixture.classes_))
        self.mixture_ = copy.copy(mixture)  # so that fitting the user's again leaves this alone
        # The segmenter checks the names, and gives the mixture plain arrays.
        self.__dict__.pop("feature_names_in_", None)
        self.mixture_.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = names
        return self

    def segment(self, X: ArrayLike) -> Any:
        """The likeliest segmentation: for each stream, a list of :class:`Segment`."""

        def segments(graph: trellis.Graph, emissions: Floats) -> list[Segment]:
            path = _best_labels(graph, emissions)
            support = trellis.posteriors(graph, emissions)[np.arange(len(path)), path]
            starts = np.flatnonzero(np.diff(path, prepend=-1))
            ends = np.append(starts[1:], len(path))
            confidences = np.minimum(np.add.reduceat(support, starts) / (ends - starts), 1)
            columns = starts, ends, self.classes_[path[starts]], confidences
            return list(map(Segment, *(column.tolist() for column in columns)))

        return self._decode(X, segments)

    def predict(self, X: ArrayLike) -> Any:
        """For each stream, the label of each frame in the likeliest segmentation."""
        return self._decode(X, lambda *lattice: self.classes_[_best_labels(*lattice)])

    def predict_proba(self, X: ArrayLike) -> Any:
        """For each stream, the posteriors of shape (time, n_classes) over all segmentations."""
        return self._decode(X, trellis.posteriors)

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """The share of frames that get the right label."""
        streams = as_streams(X)
        labels, _ = frame_labels(streams, [y] if is_one_stream(X) else y)
        return float(
            np.mean(np.hstack([self.predict(X)] if is_one_stream(X) else self.predict(X)) == labels)
        )

    @property
    def classes_(self) -> Array:
        return self.mixture_.classes_

    @property
    def n_features_in_(self) -> int:
        return self.mixture_.n_features_in_

    def _decode(self, X: ArrayLike, decode: Callable[[trellis.Graph, Floats], Any]) -> Any:
        check_is_fitted(self)
        check_parameters(self)
        streams = as_streams(X)
        channel_names(X, getattr(self, "feature_names_in_", None))
        _check_channels(streams, self.mixture_)
        with np.errstate(divide="ignore"):
            switches = 1 - np.eye(len(self.classes_))
            moves = np.log(self.transitions_) - self.switch_penalty * switches
        usual, short = (
            label_graph(np.zeros(len(moves)), moves, self.min_duration, can_cut)
            for can_cut in (False, True)
        )
        results = []
        for number, emissions in enumerate(self._emissions(streams)):
            try:
                results.append(
                    decode(short if len(emissions) < self.min_duration else usual, emissions)
                )
            except trellis.NoPathError:
                raise ValueError(
                    f"The transitions allow no labelling of stream {number}."
                ) from None
        return results[0] if is_one_stream(X) else results

    def _emissions(self, streams: Sequences) -> Iterator[Floats]:
        """Each stream's scores. Short streams are scored together, which is quicker."""
        batches = streams.offsets[:-1] // _FRAMES_AT_ONCE
        for members in np.split(np.arange(len(streams)), np.flatnonzero(np.diff(batches)) + 1):
            offsets = streams.offsets[members[0] : members[-1] + 2]
            scores = self.mixture_.frame_scores(streams.values[offsets[0] : offsets[-1]])
            yield from np.split(scores, offsets[1:-1] - offsets[0])

    def _check_loaded(self) -> None:
        expect_array("transitions", self.transitions_, np.float64, (len(self.classes_),) * 2)


def _best_labels(graph: trellis.Graph, emissions: Floats) -> Ints:
    return graph.columns[trellis.best_path(graph, emissions)]


def _check_channels(streams: Sequences, mixture: MixtureClassifier) -> None:
    if (n_channels := streams.values.shape[1]) != mixture.n_features_in_:
        raise ValueError(
            f"stream 0 has {n_channels} channels, but the model takes {mixture.n_features_in_}. "
            "Each stream needs the shape (time, channels)."
        )


def _places_among(labels: Array, classes: Array) -> Ints:
    places = {label: at for at, label in enumerate(classes.tolist())}
    if unknown := [label for label in labels.tolist() if label not in places]:
        raise ValueError(f"The fitted mixture does not know the label {unknown[0]!r}.")
    return np.array([places[label] for label in labels.tolist()])
