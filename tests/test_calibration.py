"""Codes, calibration methods, and what a calibrated model offers."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_blobs
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss
from sklearn.model_selection import cross_val_predict
from sklearn.svm import SVC, LinearSVC

import marginmix as mm
from marginmix.multiclass.codes import make_code

CODES = ["ovo", "ovr", "complete", "ordinal", "dense", "sparse"]
PAIRWISE = ["wu-lin-weng", "price", "hastie-tibshirani"]
ANY_CODE = ["average", "product", "passerini"]


def gaussians(n_rows, seed, shares=(1, 1, 1, 1)):
    """Rows, labels and the true posterior."""
    rng, centres = np.random.default_rng(seed), 2.2 * np.eye(4)
    priors = np.divide(shares, sum(shares))
    y = rng.choice(4, n_rows, p=priors)
    X = centres[y] + rng.normal(size=(n_rows, 4))
    return X, y, softmax(X @ centres + np.log(priors), axis=1)


def matrix(code, n_classes):
    return make_code(code, n_classes, np.random.RandomState(0)).matrix()


def test_named_codes():
    assert matrix("ovo", 3).tolist() == [[1, 1, 0], [-1, 0, 1], [0, -1, -1]]
    assert matrix("ovr", 3).tolist() == [[1, -1, -1], [-1, 1, -1], [-1, -1, 1]]
    assert matrix("ordinal", 3).tolist() == [[-1, -1], [1, -1], [1, 1]]
    splits = {(1, *rest) for rest in itertools.product((-1, 1), repeat=4)} - {(1,) * 5}
    assert sorted(map(tuple, matrix("complete", 5).T.tolist())) == sorted(splits)
    assert matrix("dense", 16).shape == (16, 40)
    assert matrix("dense", 16).all()
    assert matrix("sparse", 16).shape == (16, 60)
    assert 0.4 < np.mean(matrix("sparse", 16) == 0) < 0.6


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize("n_classes", [2, 3, 4, 9])
def test_every_code_is_valid_and_has_no_machine_twice(code, n_classes):
    columns = matrix(code, n_classes)
    assert_array_equal(matrix(columns, n_classes), columns)
    assert len(np.unique(np.hstack([columns, -columns]), axis=1).T) == 2 * columns.shape[1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"code": [[1], [-1]]}, "a row for each of the 3 classes"),
        ({"code": [[2, 1], [-1, 1], [-1, -1]]}, r"only -1, 0 and \+1"),
        ({"code": [[1, 1], [-1, 1], [-1, 0]]}, "Column 1 .* needs both"),
        ({"code": [[1, 1], [1, 0], [-1, -1]]}, "rows 0 and 1"),
        ({"code": "ovr", "decoder": "price"}, "Use code='ovo', or decoder='product'"),
        ({"decoder": "hamming"}, "Use it with calibration=None"),
        ({"decoder": "price", "calibration": None}, "Use calibration='joint'"),
    ],
)
def test_senseless_settings_are_refused_with_advice(blobs, settings, message):
    with pytest.raises(ValueError, match=message):
        mm.SVMClassifier(**settings).fit(*blobs)


def test_a_complete_code_on_many_classes_is_refused():
    with pytest.raises(ValueError, match="Use code='dense'"):
        mm.SVMClassifier(code="complete").fit(*make_blobs(100, centers=20, random_state=0))


@pytest.mark.parametrize("code", CODES[1:])
def test_each_machine_of_a_code_is_the_binary_svm_of_its_column(code):
    X, y, _ = gaussians(150, 0)
    model = mm.SVMClassifier(code=code, gamma=0.1, tol=1e-5).fit(X, y)
    for column, margins in zip(model.code_.T, model.margins(X).T, strict=True):
        sides = column[y]
        binary = SVC(gamma=0.1, tol=1e-5).fit(X[sides != 0], sides[sides != 0])
        assert_allclose(margins, binary.decision_function(X), atol=1e-3)


def test_a_shuffled_pairwise_matrix_is_one_vs_one():
    X, y, _ = gaussians(150, 0)
    shuffled = (matrix("ovo", 4) * [1, -1, 1, -1, -1, 1])[:, ::-1]
    model, usual = (mm.SVMClassifier(code=code, tol=1e-5).fit(X, y) for code in (shuffled, "ovo"))
    assert model.decoder_ == "wu-lin-weng"
    assert_allclose(model.predict_proba(X), usual.predict_proba(X), atol=2e-3)


@pytest.mark.parametrize(
    ("code", "decoder"),
    [*itertools.product(["ovo"], PAIRWISE), *itertools.product(CODES, ANY_CODE)],
)
def test_the_joint_fit_beats_the_independent_one_through_every_decoder(code, decoder):
    X, y, _ = gaussians(600, 0)
    X_test, y_test, posterior = gaussians(1000, 1)
    joint, independent = (
        mm.SVMClassifier(code=code, decoder=decoder, calibration=calibration, gamma=0.05).fit(X, y)
        for calibration in ("joint", "independent")
    )
    assert joint.report_.log_loss < independent.report_.log_loss + 0.002
    assert joint.score(X_test, y_test) > np.mean(posterior.argmax(axis=1) == y_test) - 0.04


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize("decoder", ["hamming", "loss"])
def test_uncalibrated_decoding(code, decoder):
    X, y, _ = gaussians(300, 0)
    model = mm.SVMClassifier(code=code, decoder=decoder, calibration=None).fit(X, y)
    assert not hasattr(model, "predict_proba")
    assert_array_equal(model.decision_function(X).argmax(axis=1), model.predict(X))
    assert model.score(X, y) > 0.8


def test_default_probabilities_approach_the_true_posterior():
    X_test, _, posterior = gaussians(2000, 1)
    model = mm.SVMClassifier(gamma=0.02).fit(*gaussians(4000, 0)[:2])
    assert abs(model.predict_proba(X_test) - posterior).mean() < 0.015


def test_noise_gives_the_base_rates():
    rng = np.random.default_rng(0)
    model = mm.SVMClassifier().fit(rng.normal(size=(900, 5)), rng.choice(3, 900, p=[0.5, 0.3, 0.2]))
    assert abs(model.predict_proba(rng.normal(size=(500, 5))) - [0.5, 0.3, 0.2]).mean() < 0.04


@pytest.mark.parametrize("C", [0.001, 0.01, 0.1, 1])
@pytest.mark.parametrize("shares", [(15, 1, 0, 0), (10, 3, 2, 1)])
def test_margins_that_crowd_round_the_bias_keep_their_signal(shares, C):
    with np.errstate(divide="ignore"):
        (X, y, _), (X_test, y_test, _) = gaussians(1500, 0, shares), gaussians(3000, 1, shares)
    joint, independent = (
        log_loss(y_test, mm.SVMClassifier(C=C, calibration=method).fit(X, y).predict_proba(X_test))
        for method in ("joint", "independent")
    )
    assert joint < 1.05 * independent


def test_reversed_margins_get_a_warning():
    y = np.arange(100) % 2
    with pytest.warns(UserWarning, match="worse than chance"):
        mm.JointCalibrator().fit(np.random.default_rng(0).normal(-4 * y + 2), y)


def test_independent_calibration_is_platts():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    margins = y - 0.3 + rng.normal(size=300)
    ours = mm.JointCalibrator(method="independent").fit(margins, y).predict_proba(margins)
    identity = LogisticRegression().fit([[-1], [1]], [0, 1])
    identity.coef_[:], identity.intercept_[:] = 1, 0
    platt = CalibratedClassifierCV(FrozenEstimator(identity)).fit(margins[:, None], y)
    assert_allclose(ours, platt.predict_proba(margins[:, None]), atol=1e-4)


def test_the_papers_method_is_five_steps_on_its_equation_14():
    X, y, _ = gaussians(120, 0)
    paper, start = (
        mm.SVMClassifier(calibration=calibration, decoder="average", cv="train").fit(X, y)
        for calibration in ("paper", "independent")
    )
    code, margins, counts = paper.code_, paper.margins(X), np.bincount(y)
    targets = np.where(np.eye(4)[y], (counts + 1) / (counts + 2), 1 / (len(y) - counts + 2))

    def equation_14(parameters):
        p = expit(margins * parameters[:6] + parameters[6:])
        return -(targets * np.log((p @ (code > 0).T + (1 - p) @ (code < 0).T) / 3)).sum()

    def parameters(model):
        return np.concatenate([model.calibrator_.slopes_, model.calibrator_.offsets_])

    expected = minimize(equation_14, parameters(start), method="CG", options={"maxiter": 5})
    assert_allclose(parameters(paper), expected.x, atol=0.01)


@pytest.mark.parametrize("method", ["joint", "independent"])
@pytest.mark.parametrize("scale", [1e-6, 1e8, 1e200])
def test_calibrator_takes_margins_of_another_library_at_any_scale(method, scale):
    X, y, _ = gaussians(800, 0)
    X_test, y_test, posterior = gaussians(2000, 1)
    names = np.array(list("abcd"))
    margins = cross_val_predict(LinearSVC(), X, y, method="decision_function")
    new = LinearSVC().fit(X, y).decision_function(X_test)
    scaled, usual = (
        mm.JointCalibrator("ovr", method=method).fit(margins * s, names[y]) for s in (scale, 1)
    )
    assert_allclose(scaled.predict_proba(new * scale), usual.predict_proba(new), atol=1e-4)
    assert log_loss(y_test, usual.predict_proba(new)) < 1.05 * log_loss(y_test, posterior)
    assert set(usual.predict(new)) == set(names)


def test_calibrator_says_which_code_fits_the_margins():
    X, y, _ = gaussians(50, 0)
    with pytest.raises(ValueError, match=r"6 machines.*code='ovr'"):
        mm.JointCalibrator().fit(X, y)


def test_the_classifier_predicts_through_its_calibrator(blobs):
    X, model = blobs[0], mm.SVMClassifier().fit(*blobs)
    assert isinstance(model.calibrator_, mm.JointCalibrator)
    assert_array_equal(model.calibrator_.predict_proba(model.margins(X)), model.predict_proba(X))


def test_the_report_foretells_test_scores():
    model = mm.SVMClassifier(C=30).fit(*gaussians(3000, 0)[:2])
    X, y, _ = gaussians(5000, 1)
    tested, report = mm.metrics.scores(y, model.predict_proba(X)), model.report_
    assert_allclose([report.accuracy, report.log_loss, report.brier], tested[:3], atol=0.03)
    assert report.calibration_error < 0.03
    assert not len(report.small_classes)


@pytest.mark.parametrize("max_error", [0.02, 0.05, 0.1])
def test_abstaining_meets_the_error_rate(max_error):
    model = mm.SVMClassifier().fit(*gaussians(4000, 0)[:2])
    X, y, _ = gaussians(20000, 1)
    accepted = model.is_confident(X, max_error)
    assert accepted.mean() > 0.25
    assert np.mean(model.predict(X)[accepted] != y[accepted]) == pytest.approx(max_error, abs=0.012)


def test_too_few_rows_cannot_vouch_for_a_low_error_rate(blobs):
    assert not mm.SVMClassifier().fit(*blobs).is_confident(blobs[0], 0.001).any()


def test_new_priors_give_the_new_posterior_and_leave_the_model_alone():
    shares = (20, 4, 1, 1)
    model = mm.SVMClassifier(gamma=0.02).fit(*gaussians(4000, 0, (1, 2, 3, 2))[:2])
    X, _, posterior = gaussians(2000, 1, shares)
    before, adjusted = model.predict_proba(X), model.with_priors(dict(enumerate(shares)))
    assert (
        abs(adjusted.predict_proba(X) - posterior).mean() < 0.015 < abs(before - posterior).mean()
    )
    assert_array_equal(adjusted.predict(X), adjusted.predict_proba(X).argmax(axis=1))
    assert_array_equal(model.predict_proba(X), before)
    assert_array_equal(adjusted.with_priors(shares).predict_proba(X), adjusted.predict_proba(X))
    assert not model.with_priors([1, 0, 1, 1]).predict_proba(X)[:, 1].any()
    with pytest.raises(ValueError, match=r"priors needs .* for 3"):
        model.with_priors({0: 1, 1: 1, 2: 1})


def test_scores_match_scikit_learn_and_a_worked_example():
    _, y, probabilities = gaussians(200, 0)
    weights = np.random.default_rng(0).uniform(size=200)
    result = mm.metrics.scores(y, probabilities, sample_weight=weights)
    assert result.log_loss == pytest.approx(log_loss(y, probabilities, sample_weight=weights))
    assert result.brier == pytest.approx(brier_score_loss(y, probabilities, sample_weight=weights))
    # Two rows at 0.9 with one right, and two at 0.7 with both right.
    worked = [[0.9, 0.1], [0.9, 0.1], [0.3, 0.7], [0.3, 0.7]]
    assert mm.metrics.calibration_error(list("abbb"), worked) == pytest.approx((0.4 + 0.3) / 2)
