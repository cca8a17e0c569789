"""Calling a Python function from compiled code, with arrays as its arguments."""

import ctypes
import math
from collections.abc import Callable

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from marginmix.arrays import Array
from marginmix.simd.vector import Value

# The arguments travel as integers: their count, then for each its dtype's character code, its
# address, its number of axes and its shape.
_Signature = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_int64))


class Callback:
    """Gives ``function`` an ``address`` for ``call_back``, valid while this object lives.

    An exception cannot cross compiled code, so it is passed to ``on_error``.
    """

    def __init__(
        self, function: Callable[..., None], on_error: Callable[[BaseException], None]
    ) -> None:
        def receive(words: Value) -> None:
            try:
                function(*_decode(words))
            except BaseException as error:
                on_error(error)

        self._pointer = _Signature(receive)
        self.address = ctypes.cast(self._pointer, ctypes.c_void_p).value or 0


def _decode(words: Value) -> list[Array]:
    arrays, at = [], 1
    for _ in range(words[0]):
        dtype, address, n_axes = np.dtype(chr(words[at])), words[at + 1], words[at + 2]
        shape = words[at + 3 : at + 3 + n_axes]
        memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
        arrays.append(np.frombuffer(memoryview(memory), dtype).reshape(shape))
        at += 3 + n_axes
    return arrays


@intrinsic
def call_back(typing: Value, address: Value, arrays: Value) -> Value:
    """Call the ``Callback`` at ``address`` with a tuple of C-contiguous arrays."""
    assert all(array.layout == "C" for array in arrays)
    word = ir.IntType(64)

    def generate(context: Value, builder: Value, signature: Value, arguments: Value) -> Value:
        words = [word(len(arrays))]
        for array, value in zip(arrays, cgutils.unpack_tuple(builder, arguments[1]), strict=True):
            view = context.make_array(array)(context, builder, value)
            words += [word(ord(np.dtype(array.dtype.name).char)), builder.ptrtoint(view.data, word)]
            words += [word(array.ndim), *cgutils.unpack_tuple(builder, view.shape)]
        message = cgutils.alloca_once_value(builder, cgutils.pack_array(builder, words))
        function = ir.FunctionType(ir.VoidType(), [message.type])
        builder.call(builder.inttoptr(arguments[0], function.as_pointer()), [message])
        return context.get_dummy_value()

    return types.none(types.int64, arrays), generate
