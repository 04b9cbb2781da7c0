"""Decorators and intrinsics for CPU kernels. Kernels are cached on disk and release the GIL."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from distgraph.devices._compat import cache_on_disk

F = TypeVar("F", bound=Callable[..., Any])

signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""Cast to int64 in a kernel. Numba turns a mix of signed and unsigned 64-bit integers into a float.
"""
unsigned: Callable[[Any], int] = np.uint64  # type: ignore[assignment]
"""Cast to uint64 in a kernel. Numba checks a signed subscript's sign, which slows a tight loop."""
low_half: Callable[[Any], int] = np.uint32  # type: ignore[assignment]


def read_only(array: Any) -> Any:
    """Return a read-only view of a NumPy array, and any other array unchanged.

    Numba compiles a kernel again for each mix of writable and read-only arguments.
    """
    if isinstance(array, np.ndarray):
        array = array.view()
        array.flags.writeable = False
    return array


def kernel(function: F) -> F:
    """Compile a function that Python calls, and that neither makes nor returns arrays.

    It then needs no reference counts, whose atomics would cost a graph kernel most of its time.
    """
    return _cached(function, counts_references=False)


def allocating_kernel(function: F) -> F:
    """Compile a function that Python calls, and that makes arrays."""
    return _cached(function, counts_references=True)


def _cached(function: F, counts_references: bool) -> F:
    options = {"_nrt": counts_references, "no_cfunc_wrapper": True}
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    cache_on_disk(dispatcher)
    return dispatcher


def inline(function: F) -> F:
    """Compile a helper of kernels. LLVM inlines it, so it needs no cache entry or wrapper."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", forceinline=True, **options)(function)


def skeleton(function: F) -> F:
    """Compile a helper that takes other helpers as arguments.

    Numba inlines it into its caller, which could not be cached otherwise.
    """
    return numba.njit(inline="always")(function)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(data, [args[1]])


@intrinsic
def peek(typing_context: Any, array: Any, position: Any) -> Any:
    """Return an entry that another thread may be writing, with a single atomic load."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        return builder.load_atomic(address, "monotonic", array.dtype.bitwidth // 8)

    return array.dtype(array, numba.int64), generate


@intrinsic
def draw_ticket(typing_context: Any, counter: Any, position: Any) -> Any:
    """Add 1 to an int64 entry atomically, and return its previous value."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        return builder.atomic_rmw("add", address, ir.IntType(64)(1), "monotonic")

    return numba.int64(counter, numba.int64), generate


@intrinsic
def select(typing_context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Return one of two integers, by an instruction that the compiler keeps free of branches."""
    kind = typing_context.unify_types(if_true, if_false)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return kind(numba.boolean, kind, kind), generate


@intrinsic
def smaller(typing_context: Any, one: Any, other: Any) -> Any:
    """Return the minimum of two unsigned words, with no branch.

    LLVM compiles ``min`` of a 16-bit load to a branch, which makes a row's loop five times slower.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # The empty assembly hides that this is a minimum, for which the hint would be dropped.
        word = args[0].type
        hidden = builder.asm(ir.FunctionType(word, [word]), "", "=r,0", [args[0]], False)
        chosen = builder.select(builder.icmp_unsigned("<", *args), hidden, args[1])
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return numba.uint64(numba.uint64, numba.uint64), generate


@intrinsic
def popcount(typing_context: Any, word: Any) -> Any:
    """Return the number of set bits in a 64-bit word."""
    return numba.int64(numba.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def folded_product(typing_context: Any, one: Any, other: Any) -> Any:
    """Return the exclusive or of the two halves of two words' 128-bit product."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide, word = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(arg, wide) for arg in args))
        return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), word)

    return numba.uint64(numba.uint64, numba.uint64), generate


@intrinsic
def prefetch(typing_context: Any, array: Any, position: Any) -> Any:
    """Start loading ``array[position]`` into the cache. Any position is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        address = builder.bitcast(_address(context, builder, signature, args), pointer)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        for_reading, keep_close, is_data = word(0), word(3), word(1)
        builder.call(function, [address, for_reading, keep_close, is_data])
        return context.get_dummy_value()

    return numba.void(array, numba.int64), generate


@inline
def lowest_free_bit(word: int) -> int:
    """Return the position of the lowest clear bit of a 64-bit word, or 64 if all are set."""
    return popcount(word & ~(word + unsigned(1)))
