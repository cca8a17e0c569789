"""Sequential minimal optimisation of a small problem whose kernel matrix is at hand.

Each step takes the coefficient with the highest gradient that can rise, pairs it with the one
whose fall gains most by the second-order estimate of Fan, Chen and Lin (2005), and moves both as
far as pays. The searches are branch-free passes over vectors.
"""

from typing import Any, NamedTuple

import numpy as np

from marginmix import simd
from marginmix.arrays import Floats
from marginmix.simd import LANES, Vector, helper, maximum, splat, vectors, where
from marginmix.solver.dual import ROUNDING

# Stands in for a curvature that is zero (equal points) or negative (an indefinite kernel), so
# that the step runs to a bound.
_LEAST_CURVATURE = 1e-12


class Subproblem(NamedTuple):
    """The dual problem on a few points. The first five arrays have the kernel's precision."""

    kernel: Floats
    diagonal: Floats
    gradient: Floats
    rise_barrier: Floats  # 0 where the coefficient can rise, and -inf where it cannot
    fall_barrier: Floats
    coef: Floats
    lower: Floats
    upper: Floats


def allocate_subproblem(capacity: int, dtype: Any) -> Subproblem:
    # An odd row length in vectors keeps a column from falling into a single cache set.
    kernel = simd.aligned_empty((capacity, (capacity // LANES | 1) * LANES), dtype)
    return Subproblem(kernel, *simd.aligned_zeros((4, capacity), dtype), *np.zeros((3, capacity)))


@helper
def optimise(problem: Subproblem, size: int, tolerance: float, budget: int) -> tuple[int, float]:
    """Step until the gap is below ``tolerance`` or ``budget`` steps are spent.

    Returns the number of steps and the middle of the gap that remains.
    """
    coef, lower, upper = problem.coef, problem.lower, problem.upper
    kernel, diagonal = vectors(problem.kernel), vectors(problem.diagonal)
    gradient = vectors(problem.gradient)
    rise_barrier, fall_barrier = vectors(problem.rise_barrier), vectors(problem.fall_barrier)
    n_vectors = (size + LANES - 1) // LANES
    zero = splat(0, gradient)
    n_steps = rising = falling = 0
    step = 0.0
    while True:
        # One pass applies the last step to the gradient and finds the new extremes.
        tops = negated_bottoms = splat(-np.inf, gradient)
        best_at = at = zero
        for k in range(n_vectors):
            updated = simd.fma(step, kernel[falling, k] - kernel[rising, k], gradient[k])
            gradient[k] = updated
            candidates = updated + rise_barrier[k]
            best_at = where(candidates > tops, at, best_at)
            tops = maximum(candidates, tops)
            negated_bottoms = maximum(fall_barrier[k] - updated, negated_bottoms)
            at += LANES
        top, bottom = simd.largest(tops), -simd.largest(negated_bottoms)
        if n_steps >= budget or not top - bottom >= tolerance:
            return n_steps, (top + bottom) / 2
        rising = _position_of(top, tops, best_at)

        gains = splat(-1, gradient)
        best_at = at = zero
        for k in range(n_vectors):
            slopes = maximum(top - gradient[k] + fall_barrier[k], 0)
            curvatures = simd.fma(kernel[rising, k], -2, diagonal[k] + problem.diagonal[rising])
            candidates = slopes * slopes / maximum(curvatures, _LEAST_CURVATURE)
            best_at = where(candidates > gains, at, best_at)
            gains = maximum(candidates, gains)
            at += LANES
        falling = _position_of(simd.largest(gains), gains, best_at)

        curvature = problem.diagonal[rising] + problem.diagonal[falling]
        curvature = max(curvature - 2.0 * problem.kernel[rising, falling], _LEAST_CURVATURE)
        headroom, legroom = upper[rising] - coef[rising], coef[falling] - lower[falling]
        step = min((top - problem.gradient[falling]) / curvature, min(headroom, legroom))
        reach = step * (1 + ROUNDING)
        coef[rising] = upper[rising] if reach >= headroom else coef[rising] + step
        coef[falling] = lower[falling] if reach >= legroom else coef[falling] - step
        problem.rise_barrier[rising] = 0 if coef[rising] < upper[rising] else -np.inf
        problem.fall_barrier[falling] = 0 if coef[falling] > lower[falling] else -np.inf
        problem.fall_barrier[rising] = problem.rise_barrier[falling] = 0
        n_steps += 1


@helper
def _position_of(best: float, lane_bests: Vector, lane_offsets: Vector) -> int:
    """Where the best value stood, given each lane's best and the offset of its vector."""
    lane = simd.first_lane(simd.bits(lane_bests == best))
    return int(simd.lane_of(lane_offsets, lane)) + lane
