"""The row source: all that the solver sees of the data and the kernel.

Its one operation, ``fill_block``, gives the kernel values between two lists of points. For vectors
it packs ``LANES`` points of the second list into a panel and streams the first list past it, so
that every instruction serves ``LANES`` kernel values. A value depends on its two points alone,
never on its place in a block, which makes results independent of threads and cache size.
"""

from typing import NamedTuple

import numpy as np

from marginmix import simd
from marginmix.arrays import Floats, Ints
from marginmix.simd import LANES, Vector, Vectors, add_square, fma, helper, inlined, splat, vectors
from marginmix.solver.points import Points

# How a source finds a kernel value. Gamma is already in the points' scale.
RBF = 0  # 2 ** -(|x|^2 + |z|^2 - 2 x.z)
RBF_BY_DIFFERENCES = 1  # 2 ** -|x - z|^2: exact far from the origin, but for dense points only
POLYNOMIAL = 2  # (x.z + coef0) ** degree
SIGMOID = 3  # tanh(x.z + coef0)
STORED = 4  # the dense points are the Gram matrix
PYTHON = 5  # ask ``callback(rows, columns, out, out_rows)``


class RowSource(NamedTuple):
    points: Points
    method: int
    degree: int = 1
    coef0: float = 0.0
    callback: int = 0


def allocate_panel(source: RowSource) -> Floats:
    """A vector for each feature, and one for the squared norms."""
    n_features = 0 if source.method == STORED else source.points.dense.shape[1]
    return simd.aligned_zeros(((n_features + 1) * LANES,), source.points.values.dtype)


@helper
def fill_block(
    source: RowSource,
    rows: Ints,
    targets: Points,
    columns: Ints,
    panel: Floats,
    out: Floats,
    out_rows: Ints,
) -> None:
    """Set ``out[out_rows[r], c]`` to the kernel of point ``rows[r]`` and target ``columns[c]``.

    ``columns`` is a whole number of vectors long. ``panel`` is scratch space; for sparse targets
    it must hold zeros, and is left that way.
    """
    points, method = source.points, source.method
    if method == PYTHON:
        simd.call_back(source.callback, (rows, columns, out, out_rows))
        return
    if method == STORED:
        for r in range(len(rows)):
            for c in range(len(columns)):
                out[out_rows[r], c] = points.dense[rows[r], columns[c]]
        return
    features, block = vectors(panel), vectors(out)
    for k in range(len(columns) // LANES):
        group = columns[k * LANES : (k + 1) * LANES]
        if len(targets.dense):
            simd.pack_rows(targets.dense, group, panel)
        else:
            _scatter(targets, group, panel)
        if len(points.starts):
            for r in range(len(rows)):
                start, stop = points.starts[rows[r]], points.starts[rows[r] + 1]
                block[out_rows[r], k] = sparse_dot(
                    start, stop, points.features, points.values, features
                )
        else:
            _dense_sums(points.dense, rows, features, block, out_rows, k, method)
        if not len(targets.dense):
            _wipe(targets, group, features)

        for lane in range(LANES):
            panel[len(panel) - LANES + lane] = targets.squared_norms[group[lane]]
        target_norms = features[len(features) - 1]
        for r in range(len(rows)):
            norms = target_norms + points.squared_norms[rows[r]]
            block[out_rows[r], k] = _profile(
                block[out_rows[r], k], norms, method, source.degree, source.coef0
            )


@inlined
def _scatter(targets: Points, group: Ints, panel: Floats) -> None:
    for lane in range(LANES):
        in_lane = panel[lane:]
        for at in range(targets.starts[group[lane]], targets.starts[group[lane] + 1]):
            in_lane[np.uint64(targets.features[at] * LANES)] = targets.values[at]


@inlined
def _wipe(targets: Points, group: Ints, panel: Vectors) -> None:
    """Undo ``_scatter``, by the shorter way."""
    if len(panel) * len(targets.squared_norms) < LANES * len(targets.values):
        for feature in range(len(panel)):
            panel[feature] = 0
        return
    for target in group:
        for at in range(targets.starts[target], targets.starts[target + 1]):
            panel[targets.features[at]] = 0


@inlined
def sparse_dot(at: int, stop: int, positions: Ints, values: Floats, panel: Vectors) -> Vector:
    """The sum of ``values[i] * panel[positions[i]]`` for unsigned i from ``at`` to ``stop``."""
    one = np.uint64(1)
    even = odd = splat(0, values)  # two sums, so that each addition need not wait for the last
    while at + one < stop:
        even = fma(panel[positions[at]], values[at], even)
        odd = fma(panel[positions[at + one]], values[at + one], odd)
        at += one + one
    if at < stop:
        even = fma(panel[positions[at]], values[at], even)
    return even + odd


@inlined
def _dense_sums(
    dense: Floats, rows: Ints, panel: Vectors, block: Vectors, out_rows: Ints, k: int, method: int
) -> None:
    """Dot products or squared distances, six rows at a time: as many sums as AVX2 can hold."""
    last = len(rows) - 1
    for r0 in range(0, len(rows), 6):
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        r4, r5 = min(r0 + 4, last), min(r0 + 5, last)
        x0, x1, x2 = dense[rows[r0]], dense[rows[r1]], dense[rows[r2]]
        x3, x4, x5 = dense[rows[r3]], dense[rows[r4]], dense[rows[r5]]
        sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = splat(0, panel)
        if method == RBF_BY_DIFFERENCES:
            for j in range(len(x0)):
                z = panel[j]
                sum0, sum1 = add_square(z - x0[j], sum0), add_square(z - x1[j], sum1)
                sum2, sum3 = add_square(z - x2[j], sum2), add_square(z - x3[j], sum3)
                sum4, sum5 = add_square(z - x4[j], sum4), add_square(z - x5[j], sum5)
        else:
            for j in range(len(x0)):
                z = panel[j]
                sum0, sum1 = fma(z, x0[j], sum0), fma(z, x1[j], sum1)
                sum2, sum3 = fma(z, x2[j], sum2), fma(z, x3[j], sum3)
                sum4, sum5 = fma(z, x4[j], sum4), fma(z, x5[j], sum5)
        block[out_rows[r0], k], block[out_rows[r1], k] = sum0, sum1
        block[out_rows[r2], k], block[out_rows[r3], k] = sum2, sum3
        block[out_rows[r4], k], block[out_rows[r5], k] = sum4, sum5


@helper
def _profile(summed: Vector, norms: Vector, method: int, degree: int, coef0: float) -> Vector:
    """The kernel value that goes with a dot product or a squared distance."""
    if method == RBF:
        return simd.exp2(simd.minimum(0, fma(summed, 2, 0 - norms)))
    if method == RBF_BY_DIFFERENCES:
        return simd.exp2(0 - summed)
    base = summed + coef0
    if method == SIGMOID:
        return 1 - 2 / (1 + simd.exp(simd.minimum(2 * base, 70)))
    power = base * 0 + 1
    for _ in range(degree):
        power *= base
    return power
