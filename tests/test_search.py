"""Choosing C and gamma."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_moons
from sklearn.metrics import log_loss

import marginmix as mm
from marginmix.multiclass.folds import stratified_sample


def test_scores_are_those_of_separate_fits_and_the_best_is_refitted(blobs):
    X, y = blobs
    search = mm.SVMClassifierCV(Cs=[10, 0.3, 100], gammas=[0.001, 0.03]).fit(X, y)
    results = search.cv_results_
    separate = [
        mm.SVMClassifier(C=C, gamma=gamma).fit(X, y)
        for C, gamma in zip(results["C"], results["gamma"], strict=True)
    ]
    losses = [model.report_.log_loss for model in separate]
    assert_allclose(results["log_loss"], losses, atol=2e-3)
    best = separate[np.argmin(losses)]
    assert search.best_params_ == {"C": best.C, "gamma": best.gamma}
    assert_array_equal(search.predict_proba(X), best.predict_proba(X))


@pytest.mark.parametrize("search_rows", [None, 200])
def test_the_default_grid_beats_the_default_setting(search_rows):
    X, y = make_moons(3000, noise=0.15, random_state=0)
    X = np.column_stack([X[:, 0], X[:, 1] / 8])
    tuned, untuned = (
        log_loss(y[1000:], model.fit(X[:1000], y[:1000]).predict_proba(X[1000:]))
        for model in (mm.SVMClassifierCV(search_rows=search_rows), mm.SVMClassifier())
    )
    assert tuned < 0.85 * untuned


def test_a_sample_keeps_small_classes_whole():
    labels = np.repeat([0, 1, 2], [9000, 997, 3])
    rows = stratified_sample(labels, 1000, np.random.RandomState(0))
    assert np.bincount(labels[rows]).tolist() == [900, 100, 3]


@pytest.mark.parametrize("kernel", ["linear", "precomputed"])
def test_kernels_without_gamma_search_c_alone(blobs, kernel):
    X, y = blobs[0] / 5, blobs[1]
    X = X @ X.T if kernel == "precomputed" else X
    search = mm.SVMClassifierCV(kernel=kernel, search_rows=90).fit(X, y, groups=np.arange(120) // 4)
    assert list(search.best_params_) == ["C"]
    assert len(search.cv_results_["C"]) == 6
    assert search.score(X, y) > 0.8


@pytest.mark.parametrize("settings", [{"calibration": None}, {"cv": "train"}])
def test_a_search_needs_out_of_fold_probabilities(blobs, settings):
    with pytest.raises(ValueError, match="needs calibration and folds"):
        mm.SVMClassifierCV(**settings).fit(*blobs)
