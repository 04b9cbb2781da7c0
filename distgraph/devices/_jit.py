"""Numba, set up once: every CPU kernel is cached on disk and releases the GIL."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])

signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""A cast for kernels. Numba turns a mix of signed and unsigned 64-bit integers into a float."""


def kernel(function: F) -> F:
    """Compile a function that Python calls, and that neither makes nor returns arrays.

    It then needs no reference counts, whose atomics would cost a graph kernel most of its time.
    """
    return numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function)


def allocating_kernel(function: F) -> F:
    """Compile a function that Python calls, and that makes arrays."""
    return numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=True)(function)


def inline(function: F) -> F:
    """Compile a helper of kernels. LLVM inlines it, so it needs no cache entry or wrapper."""
    wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", forceinline=True, _nrt=False, **wrappers)(function)


@intrinsic
def popcount(typing_context: Any, word: Any) -> Any:
    """The number of set bits in a 64-bit word."""
    return numba.int64(numba.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def prefetch(typing_context: Any, array: Any, position: Any) -> Any:
    """Start loading ``array[position]`` into the cache. Any position is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        word = cgutils.int32_t
        function = builder.module.declare_intrinsic(
            "llvm.prefetch.p0",
            fnty=ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word]),
        )
        for_reading, keep_close, is_data = word(0), word(3), word(1)
        builder.call(function, [address, for_reading, keep_close, is_data])
        return context.get_dummy_value()

    return numba.void(array, numba.int64), generate
