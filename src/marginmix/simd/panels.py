"""Panels: ``LANES`` rows of a matrix, transposed so that each column is one vector."""

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from marginmix.arrays import Floats, Ints
from marginmix.simd.compiler import helper
from marginmix.simd.vector import LANES, Value, VectorType, shuffle, vectors

_SQUARE = 8


@helper
def pack_rows(matrix: Floats, rows: Ints, panel: Floats) -> None:
    """Fill the flat ``panel`` so that its vector j holds column j of the first ``LANES`` rows."""
    n_columns = matrix.shape[1]
    if n_columns < _SQUARE:
        for lane in range(LANES):
            for column in range(n_columns):
                panel[column * LANES + lane] = matrix[rows[lane], column]
        return
    columns = vectors(panel)
    for start in range(0, n_columns, _SQUARE):
        first = start if start + _SQUARE <= n_columns else n_columns - _SQUARE
        for offset, vector in enumerate(_load_columns(matrix, rows, first)):
            columns[first + offset] = vector


@intrinsic
def _load_columns(typing: Value, matrix: Value, rows: Value, first: Value) -> Value:
    """Eight neighbouring columns of ``LANES`` rows, transposed in registers."""
    assert matrix.layout == "C"
    result = types.UniTuple(VectorType(matrix.dtype), _SQUARE)

    def generate(context: Value, builder: Value, signature: Value, arguments: Value) -> Value:
        source = context.make_array(matrix)(context, builder, arguments[0])
        indices = context.make_array(rows)(context, builder, arguments[1])
        piece = ir.VectorType(context.get_value_type(matrix.dtype), _SQUARE).as_pointer()
        last = builder.add(arguments[2], arguments[2].type(_SQUARE - 1))

        def pointer(array: Value, view: Value, *index: Value) -> Value:
            return cgutils.get_item_pointer(
                context, builder, array, view, index, boundscheck=context.enable_boundscheck
            )

        def load_row(lane: int) -> Value:
            row = builder.load(pointer(rows, indices, cgutils.intp_t(lane)))
            row = context.cast(builder, row, rows.dtype, types.intp)
            pointer(matrix, source, row, last)
            start = builder.bitcast(pointer(matrix, source, row, arguments[2]), piece)
            return builder.load(start, align=1)

        # Stack 8 x 8 squares side by side, then transpose them all at once.
        lines = [load_row(lane) for lane in range(LANES)]
        while (half := len(lines) // 2) >= _SQUARE:
            joined = list(range(2 * lines[0].type.count))
            lines = [
                shuffle(builder, lines[line], lines[line + _SQUARE], joined)
                for line in (k // _SQUARE * 2 * _SQUARE + k % _SQUARE for k in range(half))
            ]
        for step in (1, 2, 4):
            upper = [LANES + lane - step if lane & step else lane for lane in range(LANES)]
            lower = [LANES + lane if lane & step else lane + step for lane in range(LANES)]
            lines = [
                shuffle(builder, lines[k & ~step], lines[k | step], lower if k & step else upper)
                for k in range(_SQUARE)
            ]
        return context.make_tuple(builder, result, lines)

    return result(matrix, rows, types.intp), generate
