"""Panels: ``LANES`` rows of a matrix, transposed so that each column is one vector."""

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from marginmix.arrays import Floats, Ints
from marginmix.simd.compiler import helper
from marginmix.simd.vector import LANES, Value, VectorType, shuffle, vectors

_SQUARE = LANES // 2


@helper
def pack_rows(matrix: Floats, rows: Ints, panel: Floats) -> None:
    """Fill the flat ``panel`` so that its vector j holds column j of the first ``LANES`` rows."""
    n_columns = matrix.shape[1]
    if n_columns < _SQUARE:
        for lane in range(LANES):
            for column in range(n_columns):
                panel[column * LANES + lane] = matrix[rows[lane], column]
        return
    _pack_wide_rows(matrix, rows, vectors(panel))


@intrinsic
def _pack_wide_rows(typing: Value, matrix: Value, rows: Value, panel: Value) -> Value:
    assert matrix.layout == "C"

    def generate(context: Value, builder: Value, signature: Value, arguments: Value) -> Value:
        source, indices, target = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )

        def pointer(kind: Value, array: Value, *index: Value) -> Value:
            return cgutils.get_item_pointer(
                context, builder, kind, array, index, boundscheck=context.enable_boundscheck
            )

        integer, starts = cgutils.intp_t, []
        for lane in range(LANES):
            row = builder.load(pointer(rows, indices, integer(lane)))
            starts.append(pointer(matrix, source, row, integer(0)))
        piece = ir.VectorType(context.get_value_type(matrix.dtype), _SQUARE).as_pointer()
        width = builder.extract_value(source.shape, 1)
        last = builder.sub(width, integer(_SQUARE))
        with cgutils.for_range_slice(builder, integer(0), width, integer(_SQUARE)) as (at, _):
            first = builder.select(builder.icmp_signed("<", at, last), at, last)  # may overlap
            pieces = [
                builder.load(builder.bitcast(builder.gep(start, [first]), piece), align=1)
                for start in starts
            ]
            for offset, column in enumerate(_emit_transpose(builder, pieces)):
                column = context.cast(builder, column, VectorType(matrix.dtype), panel.dtype)
                place = pointer(panel, target, builder.add(first, integer(offset)))
                builder.store(column, place, align=1)
        return context.get_dummy_value()

    return types.none(matrix, rows, panel), generate


def _emit_transpose(builder: Value, pieces: list[Value]) -> list[Value]:
    """From eight values of each of ``LANES`` rows to eight vectors, in registers."""
    # Set the two 8 x 8 squares side by side, then transpose both at once.
    lines = [
        shuffle(builder, left, right, list(range(LANES)))
        for left, right in zip(pieces[:_SQUARE], pieces[_SQUARE:], strict=True)
    ]
    for step in (1, 2, 4):
        upper = [LANES + lane - step if lane & step else lane for lane in range(LANES)]
        lower = [LANES + lane if lane & step else lane + step for lane in range(LANES)]
        lines = [
            shuffle(builder, lines[k & ~step], lines[k | step], lower if k & step else upper)
            for k in range(_SQUARE)
        ]
    return lines
