"""Decoders against their textbook definitions, and their gradients against finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from marginmix.multiclass.codes import make_code
from marginmix.multiclass.decoders import DECODERS
from marginmix.multiclass.likelihood import CrossEntropy, Sigmoids, Targets, class_scores
from marginmix.threads import Threads

K = 5
SIZES = np.array([3.0, 10, 7, 20, 5])


def pairwise_matrix(code, positive):
    r = np.zeros((K, K))
    i, j = code.argmax(axis=0), code.argmin(axis=0)
    r[i, j], r[j, i] = positive, 1 - positive
    return r


def wu_lin_weng(code, positive):
    r = pairwise_matrix(code, positive)
    q = np.diag((r**2).sum(axis=0)) - r * r.T
    bordered = np.block([[q, np.ones((K, 1))], [np.ones(K), 0]])
    return np.linalg.solve(bordered, np.eye(K + 1)[K])[:K]


def price(code, positive):
    return 1 / ((1 / (pairwise_matrix(code, positive) + np.eye(K))).sum(axis=1) - 1 - (K - 2))


def hastie_tibshirani(code, positive):
    r, p = pairwise_matrix(code, positive), np.ones(K)
    n = (SIZES + SIZES[:, None]) * (1 - np.eye(K))
    for _ in range(3000):
        p *= (n * r).sum(axis=1) / (n * p[:, None] / (p[:, None] + p)).sum(axis=1)
    return p


def bit_probabilities(code, positive):
    return np.where(code > 0, positive, np.where(code < 0, 1 - positive, np.nan))


def average(code, positive):
    return np.nanmean(bit_probabilities(code, positive), axis=1)


def product(code, positive):
    return np.nanprod(bit_probabilities(code, positive), axis=1)


def passerini(code, positive):
    return product(code, positive) + (1 - product(code, positive).sum()) / K


CASES = [(oracle, "ovo") for oracle in (wu_lin_weng, price, hastie_tibshirani)] + [
    (oracle, code) for oracle in (average, product, passerini) for code in ("ovo", "ovr", "sparse")
]
every_case = pytest.mark.parametrize(("oracle", "code"), CASES)


def build(name, code, n_rows=21):
    rng = np.random.RandomState(0)
    decoder = DECODERS[name.replace("_", "-")](make_code(code, K, rng), SIZES)
    n = decoder.code.n_machines
    sigmoids = Sigmoids(rng.uniform(0.5, 2, n), rng.normal(0, 0.3, n))
    return decoder, sigmoids, rng.normal(size=(n_rows, n))


@every_case
def test_probabilities_match_the_definition(oracle, code):
    decoder, sigmoids, margins = build(oracle.__name__, code)
    positive = expit(margins * sigmoids.slopes + sigmoids.offsets)
    expected = np.array([oracle(decoder.code.matrix(), row) for row in positive])
    expected /= expected.sum(axis=1, keepdims=True)
    assert_allclose(np.exp(class_scores(decoder, sigmoids, margins)), expected, rtol=1e-7)


@every_case
def test_gradient_matches_finite_differences(oracle, code):
    decoder, sigmoids, margins = build(oracle.__name__, code)
    rng = np.random.default_rng(1)
    labels, weights = rng.integers(K, size=len(margins)), rng.uniform(size=len(margins))
    targets = Targets(rng.uniform(0.8, 1, K), rng.uniform(0, 0.1, K))
    loss = CrossEntropy(decoder, margins.astype(np.float32), labels, weights, targets)
    point, threads = np.array(sigmoids), Threads(1)
    numerical = [
        loss(Sigmoids(*point + step), threads).loss - loss(Sigmoids(*point - step), threads).loss
        for step in 1e-5 * np.eye(point.size).reshape(-1, *point.shape)
    ]
    gradient = loss(sigmoids, threads).gradient.ravel()
    assert_allclose(gradient, np.array(numerical) / 2e-5, rtol=1e-5, atol=1e-6)


@every_case
@pytest.mark.parametrize("scale", [0, 20, 1e30])
def test_extreme_margins_give_distributions_alike_alone_and_in_a_batch(oracle, code, scale):
    decoder, sigmoids, margins = build(oracle.__name__, code, n_rows=200)
    log_p = class_scores(decoder, sigmoids, margins * scale)
    assert np.isfinite(log_p).all()
    assert_allclose(np.exp(log_p).sum(axis=1), 1)
    assert_array_equal(class_scores(decoder, sigmoids, margins[7:8] * scale), log_p[7:8])


@pytest.mark.parametrize("name", ["wu-lin-weng", "price", "hastie-tibshirani"])
def test_consistent_pairs_give_back_their_distribution_even_when_tiny(name):
    decoder, sigmoids, _ = build(name, "ovo")
    log_p = np.log(np.random.default_rng(2).dirichlet(np.ones(K), 50) ** 2 + 1e-6)
    log_p -= np.log(np.exp(log_p).sum(axis=1, keepdims=True))
    plain = Sigmoids(np.ones_like(sigmoids.slopes), np.zeros_like(sigmoids.slopes))
    margins = np.ascontiguousarray(log_p @ decoder.code.matrix())
    assert_allclose(class_scores(decoder, plain, margins), log_p, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "loss"),
    [("hamming", lambda z: (1 - np.sign(z)) / 2), ("loss", lambda z: np.maximum(1 - z, 0))],
)
def test_ranking_decoders_score_minus_the_summed_loss(name, loss):
    decoder, _, margins = build(name, "sparse")
    expected = -loss(margins[:, None] * decoder.code.matrix()).sum(axis=2)
    scores = class_scores(decoder, None, margins)
    assert_allclose(scores - scores[:, :1], expected - expected[:, :1], atol=1e-12)
