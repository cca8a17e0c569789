"""Everything that talks to Numba or LLVM: compilation, vectors, atomics and callbacks."""

from marginmix.simd import atomics
from marginmix.simd.callback import Callback, call_back
from marginmix.simd.compiler import entry, helper, implements, inlined
from marginmix.simd.elementary import LOG2_E, exp, exp2, log
from marginmix.simd.panels import pack_rows
from marginmix.simd.vector import (
    LANES,
    Vector,
    Vectors,
    add_square,
    aligned_empty,
    aligned_zeros,
    bits,
    first_lane,
    fma,
    lane_of,
    largest,
    maximum,
    minimum,
    padded,
    prefetch,
    splat,
    total,
    unsigned,
    vectors,
    where,
)

__all__ = [
    "LANES",
    "LOG2_E",
    "Callback",
    "Vector",
    "Vectors",
    "add_square",
    "aligned_empty",
    "aligned_zeros",
    "atomics",
    "bits",
    "call_back",
    "entry",
    "exp",
    "exp2",
    "first_lane",
    "fma",
    "helper",
    "implements",
    "inlined",
    "lane_of",
    "largest",
    "log",
    "maximum",
    "minimum",
    "pack_rows",
    "padded",
    "prefetch",
    "splat",
    "total",
    "unsigned",
    "vectors",
    "where",
]
