"""Atomic operations on one element of an int64 array, for counters that threads share."""

from numba import types
from numba.extending import intrinsic

from marginmix.simd.vector import Value

_ORDERING = "seq_cst"


def _element(context: Value, builder: Value, signature: Value, arguments: Value) -> Value:
    counters = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(counters.data, [arguments[1]])


@intrinsic
def read(typing: Value, counters: Value, index: Value) -> Value:
    """``counters[index]``, as other threads have left it."""

    def generate(context: Value, builder: Value, signature: Value, arguments: Value) -> Value:
        return builder.load_atomic(_element(context, builder, signature, arguments), _ORDERING, 8)

    return types.int64(counters, types.intp), generate


@intrinsic
def fetch_add(typing: Value, counters: Value, index: Value, amount: Value) -> Value:
    """Add to ``counters[index]`` and return its earlier value."""

    def generate(context: Value, builder: Value, signature: Value, arguments: Value) -> Value:
        element = _element(context, builder, signature, arguments)
        return builder.atomic_rmw("add", element, arguments[2], _ORDERING)

    return types.int64(counters, types.intp, types.int64), generate


@intrinsic
def replace(typing: Value, counters: Value, index: Value, old: Value, new: Value) -> Value:
    """Set ``counters[index]`` to ``new`` if it still holds ``old``, and say whether it did."""

    def generate(context: Value, builder: Value, signature: Value, arguments: Value) -> Value:
        element = _element(context, builder, signature, arguments)
        return builder.extract_value(builder.cmpxchg(element, *arguments[2:], _ORDERING), 1)

    return types.boolean(counters, types.intp, types.int64, types.int64), generate
