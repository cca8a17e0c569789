"""Decoders for one-vs-one. Machine m gives r_ij, the probability of class i given i or j."""

import numpy as np

from marginmix import simd
from marginmix.multiclass.decoders.base import Decoder, decode, pull_back, sigmoid_pair
from marginmix.multiclass.decoders.linear_system import factorise, solve
from marginmix.simd import Vectors, exp, fma, helper, implements, log, where

_BRADLEY_TERRY_LIMIT = 16.0
_MOST_NEWTON_STEPS = 100


class _Coupling(Decoder):
    @property
    def work_size(self) -> int:
        return super().work_size + self.code.n_classes**2


class WuLinWeng(_Coupling):
    """LIBSVM's rule: minimise the sum of (r_ji p_i - r_ij p_j)^2, or p'Qp, with sum(p) = 1.

    The minimiser is proportional to the solution u of Q u = 1.
    """


class HastieTibshirani(_Coupling):
    """The p whose p_i / (p_i + p_j) are nearest to the r_ij in Kullback-Leibler divergence.

    Newton's method finds it, since the authors' iteration crawls on confident machines.
    """


class Price(Decoder):
    """p_i is proportional to 1 / (1 + the sum of the odds against i)."""


@helper
def _parts(decoder: Decoder, work: Vectors) -> tuple[Vectors, Vectors, Vectors, Vectors]:
    """Two values a machine, one a class, one more a class, and a matrix of classes."""
    n_entries, n_classes = len(decoder.code.classes), decoder.code.n_classes
    rest = work[n_entries:]
    return (
        work[:n_entries],
        rest[:n_classes],
        rest[n_classes : 2 * n_classes],
        rest[2 * n_classes :],
    )


@implements(decode, WuLinWeng)
def _wu_lin_weng(decoder: Decoder, logits: Vectors, work: Vectors, scores: Vectors) -> None:
    sides, size = decoder.code.classes, len(scores)
    pairwise, solution, _, matrix = _parts(decoder, work)
    for i in range(size):
        matrix[i * size + i], solution[i] = 0, 1
    for machine in range(len(logits)):
        i, j = sides[2 * machine], sides[2 * machine + 1]
        r_ij, r_ji = sigmoid_pair(logits[machine])
        pairwise[2 * machine], pairwise[2 * machine + 1] = r_ij, r_ji
        matrix[min(i, j) * size + max(i, j)] = 0 - r_ij * r_ji
        matrix[i * size + i] = fma(r_ji, r_ji, matrix[i * size + i])
        matrix[j * size + j] = fma(r_ij, r_ij, matrix[j * size + j])
    factorise(matrix, size)
    solve(matrix, solution)
    for i in range(size):
        scores[i] = log(solution[i])


@implements(pull_back, WuLinWeng)
def _wu_lin_weng_back(decoder: Decoder, work: Vectors, slopes: Vectors, logits: Vectors) -> None:
    # The loss changes by -v' dQ u, where Q v is its derivative in u.
    sides = decoder.code.classes
    pairwise, u, _, factors = _parts(decoder, work)
    v = slopes
    for i in range(len(v)):
        v[i] /= u[i]
    solve(factors, v)
    for machine in range(len(logits)):
        i, j = sides[2 * machine], sides[2 * machine + 1]
        r_ij, r_ji = pairwise[2 * machine], pairwise[2 * machine + 1]
        u_misfit, v_misfit = r_ji * u[i] - r_ij * u[j], r_ji * v[i] - r_ij * v[j]
        logits[machine] = r_ij * r_ji * (u_misfit * (v[i] + v[j]) + v_misfit * (u[i] + u[j]))


@implements(decode, Price)
@helper
def _price(decoder: Decoder, logits: Vectors, work: Vectors, scores: Vectors) -> None:
    sides = decoder.code.classes
    odds_against, totals, _, _ = _parts(decoder, work)
    for i in range(len(scores)):
        totals[i] = 1
    for machine in range(len(logits)):
        odds = exp(0 - logits[machine])
        odds_against[2 * machine], odds_against[2 * machine + 1] = odds, 1 / odds
        for entry in (2 * machine, 2 * machine + 1):
            totals[sides[entry]] += odds_against[entry]
    for i in range(len(scores)):
        scores[i] = 0 - log(totals[i])


@implements(pull_back, Price)
def _price_back(decoder: Decoder, work: Vectors, slopes: Vectors, logits: Vectors) -> None:
    sides = decoder.code.classes
    odds_against, totals, _, _ = _parts(decoder, work)
    for i in range(len(slopes)):
        slopes[i] /= totals[i]
    for machine in range(len(logits)):
        gain = slopes[sides[2 * machine]] * odds_against[2 * machine]
        logits[machine] = gain - slopes[sides[2 * machine + 1]] * odds_against[2 * machine + 1]


@implements(decode, HastieTibshirani)
def _hastie_tibshirani(decoder: Decoder, logits: Vectors, work: Vectors, scores: Vectors) -> None:
    sides, size = decoder.code.classes, len(scores)
    pairwise, step, _, hessian = _parts(decoder, work)
    for machine in range(len(logits)):
        # Beyond the limit, rounding among the losing classes would drown the winner's pull.
        floored = simd.maximum(logits[machine], -_BRADLEY_TERRY_LIMIT)
        logits[machine] = simd.minimum(floored, _BRADLEY_TERRY_LIMIT)
    _price(decoder, logits, work, scores)
    for machine in range(len(logits)):
        pairwise[2 * machine], pairwise[2 * machine + 1] = sigmoid_pair(logits[machine])
    unsettled = simd.splat(1, scores)
    for _attempt in range(_MOST_NEWTON_STEPS):
        for i in range(size):
            hessian[i * size + i] = step[i] = 0
        for machine in range(len(logits)):
            i, j = sides[2 * machine], sides[2 * machine + 1]
            count = decoder.class_sizes[i] + decoder.class_sizes[j]
            fit_ij, fit_ji = sigmoid_pair(scores[i] - scores[j])
            pull = count * (pairwise[2 * machine] * fit_ji - pairwise[2 * machine + 1] * fit_ij)
            step[i], step[j] = step[i] + pull, step[j] - pull
            curvature = count * fit_ij * fit_ji
            hessian[min(i, j) * size + max(i, j)] = 0 - curvature
            hessian[i * size + i] += curvature
            hessian[j * size + j] += curvature
        factorise(hessian, size)
        solve(hessian, step)
        highest, lowest = simd.splat(-np.inf, step), simd.splat(np.inf, step)
        for i in range(size):
            highest, lowest = simd.maximum(step[i], highest), simd.minimum(step[i], lowest)
        # This damping always descends. Settled lanes rest, so that no row depends on another.
        spread = highest - lowest
        length = unsettled * where(spread > 0.01, log(1 + spread) / spread, 1)
        for i in range(size):
            scores[i] = fma(length, step[i] - lowest, scores[i])
        unsettled = where(spread > 1e-7, unsettled, 0)
        if simd.largest(unsettled) == 0:
            break


@implements(pull_back, HastieTibshirani)
def _hastie_tibshirani_back(
    decoder: Decoder, work: Vectors, slopes: Vectors, logits: Vectors
) -> None:
    sides = decoder.code.classes
    pairwise, _, _, factors = _parts(decoder, work)
    solve(factors, slopes)
    for machine in range(len(logits)):
        i, j = sides[2 * machine], sides[2 * machine + 1]
        count = decoder.class_sizes[i] + decoder.class_sizes[j]
        slope = count * pairwise[2 * machine] * pairwise[2 * machine + 1] * (slopes[i] - slopes[j])
        is_inside = logits[machine] * logits[machine] < _BRADLEY_TERRY_LIMIT**2
        logits[machine] = where(is_inside, slope, 0)
