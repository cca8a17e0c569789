"""The innermost loops: sums over features, between some rows and the points in panels.

Each sum runs through the features in order, so the dense and sparse loops agree to the last bit.
Several sums are kept going at once, since one addition takes longer than it takes to start several.
"""

from typing import Any

from marginmix.arrays import Floats, Ints
from marginmix.simd import Vectors, add_square, fma, helper, inlined, splat, unsigned
from marginmix.solver.points import Points

SPARSE_PANELS = 4


@inlined
def dense_sums(
    dense: Floats, rows: Ints, panel: Vectors, out: Vectors, out_rows: Ints, by_differences: bool
) -> None:
    """Dot products or squared distances, six rows at a time: as many sums as AVX2 can hold."""
    for first in range(0, len(rows), 6):
        r0, r1, r2, r3, r4, r5 = _six_from(rows, first)
        x0, x1, x2, x3, x4, x5 = dense[r0], dense[r1], dense[r2], dense[r3], dense[r4], dense[r5]
        sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = splat(0, panel)
        if by_differences:
            for feature in range(len(x0)):
                z = panel[feature]
                sum0, sum1 = add_square(z - x0[feature], sum0), add_square(z - x1[feature], sum1)
                sum2, sum3 = add_square(z - x2[feature], sum2), add_square(z - x3[feature], sum3)
                sum4, sum5 = add_square(z - x4[feature], sum4), add_square(z - x5[feature], sum5)
        else:
            for feature in range(len(x0)):
                z = panel[feature]
                sum0, sum1 = fma(z, x0[feature], sum0), fma(z, x1[feature], sum1)
                sum2, sum3 = fma(z, x2[feature], sum2), fma(z, x3[feature], sum3)
                sum4, sum5 = fma(z, x4[feature], sum4), fma(z, x5[feature], sum5)
        r0, r1, r2, r3, r4, r5 = _six_from(out_rows[: len(rows)], first)
        out[r0], out[r1], out[r2], out[r3], out[r4], out[r5] = sum0, sum1, sum2, sum3, sum4, sum5


@helper
def _six_from(indices: Ints, first: int) -> tuple[Any, ...]:
    """Six indices from ``first`` on, repeating the last if they run out."""
    last = len(indices) - 1
    return (
        unsigned(indices[unsigned(first)]),
        unsigned(indices[unsigned(min(first + 1, last))]),
        unsigned(indices[unsigned(min(first + 2, last))]),
        unsigned(indices[unsigned(min(first + 3, last))]),
        unsigned(indices[unsigned(min(first + 4, last))]),
        unsigned(indices[unsigned(min(first + 5, last))]),
    )


@inlined
def sparse_products(
    points: Points, rows: Ints, panels: Vectors, out: Vectors, out_rows: Ints
) -> None:
    """Dot products with up to four panels at a time, repeating the last if there are fewer."""
    last = len(panels) - 1
    k1, k2, k3 = unsigned(min(1, last)), unsigned(min(2, last)), unsigned(min(3, last))
    panel0, panel1, panel2, panel3 = panels[0], panels[k1], panels[k2], panels[k3]
    for r in range(len(rows)):
        sum0 = sum1 = sum2 = sum3 = splat(0, panels)
        for at in range(points.starts[unsigned(rows[r])], points.starts[unsigned(rows[r] + 1)]):
            feature, x = points.features[at], points.values[at]
            sum0, sum1 = fma(panel0[feature], x, sum0), fma(panel1[feature], x, sum1)
            sum2, sum3 = fma(panel2[feature], x, sum2), fma(panel3[feature], x, sum3)
        row = out[unsigned(out_rows[r])]
        row[0], row[k1], row[k2], row[k3] = sum0, sum1, sum2, sum3
