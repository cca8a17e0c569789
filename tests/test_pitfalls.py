"""Awkward tables, on which other SVM libraries give wrong or useless answers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit

import marginmix as mm
from marginmix.svm.parameters import random_stream


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("calibration", ["joint", "independent"])
def test_all_predictions_agree(n_classes, calibration):
    X, y = make_blobs(40 * n_classes, centers=n_classes, cluster_std=4, random_state=0)
    queries = np.random.default_rng(0).uniform(-15, 15, (3000, 2))
    model = mm.SVMClassifier(calibration=calibration).fit(X, y)
    probabilities, scores = model.predict_proba(queries), model.decision_function(queries)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_allclose(np.exp(model.predict_log_proba(queries)), probabilities)
    assert_array_equal(probabilities.argmax(axis=1), model.predict(queries))
    assert_array_equal(
        scores > 0 if n_classes == 2 else scores.argmax(axis=1), model.predict(queries)
    )


@pytest.mark.parametrize(("n_classes", "per_class"), [(3, 2), (2, 2), (2, 1), (3, 1), (12, 1)])
def test_tiny_classes_of_noise_keep_the_ranking_of_the_machines(n_classes, per_class):
    y = np.repeat(np.arange(n_classes), per_class)
    for seed in range(20):
        X = np.random.default_rng(seed).normal(size=(len(y), 10))
        model = mm.SVMClassifier(C=10).fit(X, y)
        assert (model.calibrator_.slopes_ > 0).all()
        assert_array_equal(model.predict(X), y)
        assert_array_equal(model.report_.small_classes, model.classes_)


def test_a_class_of_one_row_does_as_well_as_by_voting(digits):
    X, y, X_test, y_test = digits
    recalls, accuracies = [], []
    for rare in range(10):
        keep = (y != rare) | (np.arange(len(y)) == np.argmax(y == rare))
        predictions = [
            mm.SVMClassifier(C=10, gamma=0.003, calibration=calibration)
            .fit(X[keep], y[keep])
            .predict(X_test)
            for calibration in ("joint", None)
        ]
        recalls.append([np.mean(predicted[y_test == rare] == rare) for predicted in predictions])
        accuracies.append([np.mean(predicted == y_test) for predicted in predictions])
    joint, voting = np.mean(recalls, axis=0)
    assert joint >= voting > 0.05
    assert np.diff(np.mean(accuracies, axis=0))[0] < 0.005


def test_200_classes_are_accurate_and_calibrated():
    X, y = make_blobs([16] * 200, 20, cluster_std=4.5, shuffle=False, random_state=0)
    train = np.arange(len(y)) % 16 < 8
    model = mm.SVMClassifier(C=10).fit(X[train], y[train])
    probabilities = model.predict_proba(X[~train])
    accuracy = np.mean(probabilities.argmax(axis=1) == y[~train])
    voting = mm.SVMClassifier(C=10, calibration=None).fit(X[train], y[train])
    assert accuracy > voting.score(X[~train], y[~train]) - 0.005
    assert abs(probabilities.max(axis=1).mean() - accuracy) < 0.03


def test_probabilities_follow_class_weights():
    def draw(sizes, seed):
        return make_blobs(sizes, centers=[[0, 0], [2, 0]], random_state=seed)

    minority = draw([0, 2000], 1)[0]
    recall = {
        (weight, calibration): mm.SVMClassifier(class_weight=weight, calibration=calibration)
        .fit(*draw([380, 20], 0))
        .predict(minority)
        .mean()
        for weight in (None, "balanced")
        for calibration in ("joint", None)
    }
    assert recall["balanced", "joint"] > max(recall["balanced", None] - 0.05, 0.7)
    assert recall[None, "joint"] < 0.5


@pytest.mark.parametrize("names", [["a", "b", "c"], [1, 2, 3]])
def test_class_weight_is_keyed_by_label(blobs, names):
    X, y = blobs
    by_class = mm.SVMClassifier(class_weight={names[0]: 5}, gamma=0.01).fit(X, np.array(names)[y])
    by_row = mm.SVMClassifier(gamma=0.01).fit(X, y, np.where(y == 0, 5, 1))
    assert_array_equal(by_class.predict_proba(X), by_row.predict_proba(X))
    with pytest.raises(ValueError, match="names 'z'"):
        mm.SVMClassifier(class_weight={"z": 2}).fit(X, np.array(names)[y])


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("calibration", ["joint", None])
def test_rows_and_classes_of_no_weight_are_as_if_absent(digits, class_weight, calibration):
    X, y, X_test, _ = digits
    kept = (y != 3) & (np.arange(len(y)) % 7 > 0)
    settings = {"class_weight": class_weight, "calibration": calibration}
    weighted = mm.SVMClassifier(**settings).fit(X, y, sample_weight=kept)
    without = mm.SVMClassifier(**settings).fit(X[kept], y[kept])
    assert weighted.classes_.tolist() == list(range(10))
    assert_array_equal(weighted.support_, np.flatnonzero(kept)[without.support_])
    assert_array_equal(weighted.predict(X_test), without.predict(X_test))
    if calibration:
        expected = np.insert(without.predict_proba(X_test), 3, 0, axis=1)
        assert_allclose(weighted.predict_proba(X_test), expected, rtol=1e-9)


def test_negative_weights_are_refused(blobs):
    with pytest.raises(ValueError, match=r"not negative, but row 7 has -1"):
        mm.SVMClassifier().fit(*blobs, sample_weight=1 - 2 * (np.arange(120) == 7))
    with pytest.raises(ValueError, match="not negative, for 2"):
        mm.SVMClassifier(class_weight={2: -1}).fit(*blobs)


@pytest.mark.parametrize("cv", [5, 100, GroupKFold(3)])
def test_no_group_is_on_both_sides_of_a_fold(blobs, cv):
    groups = np.random.default_rng(0).choice(list("abcdefghijk"), 120)
    folds = mm.SVMClassifier(cv=cv)._pose(*blobs, None, groups, random_stream(0)).folds
    assert len(set(folds)) > 2
    assert all(len(set(folds[groups == group])) == 1 for group in groups)


def test_groups_make_probabilities_honest_for_new_groups():
    def speakers(seed):
        rng = np.random.default_rng(seed)
        labels = np.arange(60) % 3
        X = (np.eye(3, 6)[labels] + rng.normal(size=(60, 6))).repeat(10, axis=0)
        return X + rng.normal(0, 0.05, X.shape), labels.repeat(10)

    grouped = mm.SVMClassifier(C=10).fit(*speakers(0), groups=np.arange(600) // 10)
    leaky = mm.SVMClassifier(C=10).fit(*speakers(0))
    X, y = speakers(1)
    assert log_loss(y, grouped.predict_proba(X)) < 0.5 * log_loss(y, leaky.predict_proba(X))


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        (KFold(5), np.arange(120) % 7, "both sides"),
        (ShuffleSplit(3, random_state=0), None, "every row once"),
        (5, np.zeros(120), "two groups"),
        (5, np.arange(7), "groups has shape"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_folds_that_would_leak_are_refused(blobs, cv, groups, message):
    with pytest.raises(ValueError, match=message):
        mm.SVMClassifier(cv=cv).fit(*blobs, groups=groups)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_fold_may_lack_a_class(n_classes):
    X, y = make_blobs(50 * n_classes, centers=10 * np.eye(n_classes), random_state=0)
    groups = np.where(y == 1, -1, np.arange(len(y)) % 6)
    model = mm.SVMClassifier().fit(X, y, groups=groups)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.score(X, y) == 1
    assert model.report_.small_classes.tolist() == [1]


def test_classes_are_sorted_and_their_names_do_not_matter(blobs):
    X, y = blobs
    renamed = mm.SVMClassifier().fit(X, np.array([7, 2, 5])[y])
    assert renamed.classes_.tolist() == [2, 5, 7]
    expected = mm.SVMClassifier().fit(X, y).predict_proba(X)
    assert_allclose(renamed.predict_proba(X)[:, [2, 0, 1]], expected, atol=0.01)


def test_an_id_column_as_the_label_is_refused_at_once():
    with pytest.raises(ValueError, match=r"5000 classes for 5000 rows.*ID column.*GatedClassifier"):
        mm.SVMClassifier().fit(np.zeros((5000, 3)), np.arange(5000))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("offset", [[0, 1e9, 0, 0], [1e9] * 4])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_offset_changes_nothing(blobs, kernel, offset, form):
    X, y = blobs[0] / 5, blobs[1]
    expected = mm.SVMClassifier(kernel=kernel, tol=1e-5).fit(X, y)
    model = mm.SVMClassifier(kernel=kernel, tol=1e-5).fit(form(X + offset), y)
    assert_allclose(model.margins(form(X + offset)), expected.margins(X), atol=5e-3)
    assert_allclose(model.predict_proba(form(X + offset)), expected.predict_proba(X), atol=0.01)


def test_a_raw_timestamp_is_named(blobs):
    frame = pd.DataFrame(blobs[0], columns=list("abcd")).assign(when=1.7e9 + 60 * np.arange(120))
    with pytest.warns(mm.ScaleWarning, match="Column 'when' of X"):
        mm.SVMClassifier().fit(frame, blobs[1])
    with pytest.warns(mm.ScaleWarning, match="Column 4 of X"):
        mm.SVMClassifier().fit(sparse.csr_array(frame.to_numpy()), blobs[1])


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rows_far_from_the_training_data_are_novel(kernel, form):
    X, y = make_blobs(3000, 5, centers=3, random_state=0)
    model = mm.SVMClassifier(kernel=kernel).fit(form(X[:1500] + 1e9), y[:1500])
    assert np.mean(model.novelty(form(X[1500:] + 1e9)) > 1) < 0.03
    assert (model.novelty(form(X[1500:] + 1e9 + [0, 0, 30, 0, 0])) > 1).all()
