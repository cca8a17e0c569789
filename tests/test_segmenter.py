"""Segmenting streams, and the measures of a segmentation."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import cross_val_score

import marginmix as mm
from marginmix.metrics import boundary_f1, edit_errors

NAMES, CENTRES = np.array(["rest", "run", "walk"]), 2.0 * np.eye(3, 2)


def stream(n_frames, seed):
    """A label stays with probability 0.95."""
    rng = np.random.default_rng(seed)
    states = (
        seed + np.cumsum((rng.uniform(size=n_frames) < 0.05) * rng.integers(1, 3, n_frames))
    ) % 3
    return CENTRES[states] + rng.normal(size=(n_frames, 2)), NAMES[states]


def streams(count, first_seed=0):
    return map(
        list,
        zip(
            *(stream(200 + seed, seed) for seed in range(first_seed, first_seed + count)),
            strict=True,
        ),
    )


@pytest.fixture(scope="module")
def segmenter():
    return mm.Segmenter().fit(*streams(8))


def test_context_beats_single_frames_and_transitions_are_counted(segmenter):
    X, y = stream(3000, 99)
    assert segmenter.score(X, y) > max(segmenter.mixture_.score(X, y) + 0.15, 0.93)
    assert_allclose(segmenter.transitions_.diagonal(), 0.95, atol=0.025)


def test_segments_labels_and_posteriors_agree(segmenter):
    X, _ = streams(3, 50)
    for frames, segments, labels, posteriors in zip(
        X, segmenter.segment(X), segmenter.predict(X), segmenter.predict_proba(X), strict=True
    ):
        assert [0] + [segment.end for segment in segments] == [s.start for s in segments] + [
            len(frames)
        ]
        assert all(a.label != b.label for a, b in itertools.pairwise(segments))
        assert_allclose(posteriors.sum(axis=1), 1)
        for start, end, label, confidence in segments:
            assert (labels[start:end] == label).all()
            assert confidence == pytest.approx(posteriors[start:end, label == NAMES].mean())


def test_posteriors_are_calibrated(segmenter):
    X, y = stream(20000, 99)
    assert mm.metrics.calibration_error(y, segmenter.predict_proba(X)) < 0.02


def test_every_form_of_streams_gives_the_same_answer(segmenter):
    X, _ = streams(3, 50)
    padded = np.full((3, 300, 2), np.nan)
    for row, frames in zip(padded, X, strict=True):
        row[: len(frames)] = frames
    expected = segmenter.predict(X)
    singly = [segmenter.predict(pd.DataFrame(frames)) for frames in X]
    for result in (segmenter.predict(padded), segmenter.predict(mm.Sequences(X)), singly):
        assert list(map(list, result)) == list(map(list, expected))


@pytest.mark.parametrize("n_stray", [1, 5, 12])
def test_a_stray_label_does_not_take_over(n_stray):
    X, y = stream(1500, 0)
    y[5 : 5 + n_stray] = "oops"
    assert mm.Segmenter().fit(X, y).score(*stream(3000, 99)) > 0.92


def test_columns_are_checked_by_name():
    X, y = stream(500, 0)
    frame = pd.DataFrame(X, columns=["a", "b"])
    wrapped = mm.Segmenter(mm.MixtureClassifier().fit(frame, y), transitions=0.95).fit()
    for model in (mm.Segmenter().fit([frame], [y]), wrapped):
        assert model.score(frame, y) > 0.9
        with pytest.raises(ValueError, match=r"stream 1 has the columns \['b', 'a'\]"):
            model.predict([frame, frame[["b", "a"]]])


def test_one_channel_may_be_a_flat_array():
    X, y = stream(500, 0)
    model = mm.Segmenter().fit(X[:, 0], y == "rest")
    assert model.segment(X[:, 0].tolist()) == model.segment([X[:, :1]])[0]


def test_learning_from_pieces():
    rng, labels = np.random.default_rng(0), np.arange(30) % 3
    pieces = [CENTRES[label] + rng.normal(size=(20, 2)) for label in labels]
    model = mm.Segmenter(unit="frame").fit(pieces, NAMES[labels])
    assert_allclose(model.transitions_.diagonal(), 0.95, atol=0.01)
    assert model.score(*stream(3000, 99)) > 0.92
    assert mm.Segmenter().fit(pieces[:3], NAMES).score(*stream(3000, 99)) > 0.8


def test_least_duration_and_penalty_on_a_wrapped_mixture(segmenter):
    X, mixture = stream(1000, 99)[0], segmenter.mixture_

    def lengths(frames=X, **settings):
        wrapped = mm.Segmenter(mixture, transitions=0.5, **settings).fit()
        return [end - start for start, end, _, _ in wrapped.segment(frames)]

    assert min(lengths()) == 1
    assert min(lengths(min_duration=7)) == 7
    assert lengths(X[:3], min_duration=7) == [3]
    assert len(lengths()) > len(lengths(switch_penalty=3)) > len(lengths(switch_penalty=1e5)) == 1


def test_a_frozen_mixture_survives_cloning(segmenter):
    X, y = streams(4, 20)
    model = clone(mm.Segmenter(FrozenEstimator(segmenter.mixture_))).fit(X, y)
    assert_array_equal(model.mixture_.support_, segmenter.mixture_.support_)
    assert cross_val_score(model, mm.Sequences(X), y, cv=2).min() > 0.85


def test_forbidden_moves_are_never_made(segmenter):
    cycle = 0.9 * np.eye(3) + 0.1 * np.roll(np.eye(3), 1, axis=1)
    segments = (
        mm.Segmenter(segmenter.mixture_, transitions=cycle).fit().segment(stream(2000, 99)[0])
    )
    order = np.searchsorted(NAMES, [segment.label for segment in segments])
    assert (np.diff(order) % 3 == 1).all()
    with pytest.raises(ValueError, match="no labelling of stream 0"):
        mm.Segmenter(segmenter.mixture_, transitions=0, min_duration=2).fit().predict(
            np.ones((5, 2))
        )


def test_a_long_stream_with_a_wild_outlier_in_little_memory(segmenter):
    X, y = stream(200_000, 99)
    X[1234] = 1e12
    segmenter.segment(X[:50])  # compile
    tracemalloc.start()
    posteriors = segmenter.predict_proba(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.mean(NAMES[posteriors.argmax(axis=1)] == y) > 0.93
    assert peak < len(X) * segmenter.mixture_.n_components_.sum() * 8 / 2


GOOD = np.ones((4, 2))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([GOOD, np.ones((0, 2))], "stream 1 is empty"),
        ([GOOD, [[1, 2], [3, np.nan]]], "stream 1 contains NaN or infinity in frame 1, channel 1"),
        ([GOOD, np.ones((4, 3))], "stream 1 has 3 channels"),
        ([np.ones((4, 3)), GOOD], "stream 0 has 3"),
        ([np.ones((4, 3))], "stream 0 has 3 channels, but the model takes 2"),
        ([GOOD, [["a", "b"]]], "stream 1 is not an array of numbers"),
        (GOOD.tolist(), "one stream or many"),
        ([], "At least one stream"),
    ],
)
def test_bad_streams_are_named(segmenter, X, message):
    with pytest.raises(ValueError, match=message):
        segmenter.segment(X)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([[0, 0, 1, 1], [0, 1]], r"stream 1 has 4 frames, but its labels have shape \(2,\)"),
        ([[0, 0, 1, 1], [0, 1, None, 1]], "stream 1 contains NaN or a missing value in row 2"),
        ([0, 1, 0], "2 streams need as many entries"),
    ],
)
def test_bad_labels_are_named(y, message):
    with pytest.raises(ValueError, match=message):
        mm.Segmenter().fit([GOOD, GOOD], y)


def test_edit_errors():
    assert edit_errors("kitten", "sitting") == (2, 0, 1, 6)
    errors = edit_errors([[1, 2, 3, 4], [5, 5]], [np.array([1, 3, 4]), [5, 5, 6]])
    assert (errors, errors.rate, errors.rate_without_insertions) == ((0, 1, 1, 6), 2 / 6, 1 / 6)
    assert edit_errors(list("aabba"), list("abbbb"), merge_repeats=True) == (0, 1, 0, 3)


def test_boundary_f1():
    true, predicted = list("aaaabbbbcccc"), list("aaababbbcccc")
    assert boundary_f1(true, predicted) == pytest.approx(2 * 2 / 6)
    assert boundary_f1(true, list("aaaaabbbbccc")) == 0
    assert boundary_f1([true, true], [list("aaaaabbbbccc"), true], tolerance=1) == 1
    assert boundary_f1(true, predicted, tolerance=9) == pytest.approx(2 * 2 / 6)
    assert boundary_f1([1, 1], [2, 2]) == 1
