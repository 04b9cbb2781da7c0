"""The CPU as a device: NumPy arrays and Numba kernels."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import numpy as np

from distgraph._types import HostArray
from distgraph.devices._jit import allocating_kernel, kernel
from distgraph.devices._radix import DIGIT_BITS, radix_sort
from distgraph.devices._threads import Threads

T = TypeVar("T")


class CpuDevice:
    name = "cpu"
    xp: Any = np

    def __init__(self, threads: Threads) -> None:
        self.threads = threads

    def active(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def put(self, array: HostArray) -> HostArray:
        return array

    def get(self, array: HostArray) -> HostArray:
        return array

    def run_all(self, steps: Sequence[Callable[[], T]]) -> list[T]:
        return self.threads.map(lambda step: step(), steps)

    def find_flagged(self, flags: HostArray, items: HostArray) -> HostArray:
        positions = np.empty(len(items), np.int64)
        return positions[: _find_flagged(flags, items, positions)]

    def argsort(self, keys: HostArray) -> HostArray:
        """Sort positions packed under the keys' top bits: much faster than ``np.argsort``."""
        if not len(keys):
            return np.empty(0, np.int64)
        position_bits = len(keys).bit_length()
        lowest = keys.min()
        key_bits = int(keys.max() - lowest).bit_length()
        dropped_bits = max(0, key_bits + position_bits - 64)
        packed, spare = np.empty((2, len(keys)), np.uint64)
        _pack(keys, lowest, np.uint64(dropped_bits), np.uint64(position_bits), packed)
        if _sort(packed, spare, position_bits, position_bits + key_bits - dropped_bits):
            packed = spare
        tied = _unpack(packed, np.uint64(position_bits))
        order = packed.view(np.int64)
        if dropped_bits:
            unsure = order[tied]
            order[tied] = unsure[np.argsort(keys[unsure], kind="stable")]
        return order


@kernel
def _find_flagged(flags: HostArray, items: HostArray, positions: HostArray) -> int:
    count = 0
    for position in range(len(items)):
        positions[count] = position
        count += flags[items[position]]
    return count


@kernel
def _pack(
    keys: HostArray,
    lowest: np.uint64,
    dropped_bits: np.uint64,
    position_bits: np.uint64,
    packed: HostArray,
) -> None:
    for position in range(len(keys)):
        prefix = (keys[position] - lowest) >> dropped_bits
        packed[position] = prefix << position_bits | np.uint64(position)


@allocating_kernel
def _sort(packed: HostArray, spare: HostArray, low_bit: int, high_bit: int) -> bool:
    places = np.empty(1 << DIGIT_BITS, np.uint64)
    return radix_sort(packed, packed[:0], spare, spare[:0], range(low_bit, high_bit), places)


@allocating_kernel
def _unpack(packed: HostArray, position_bits: np.uint64) -> HostArray:
    """Leave only the positions, and tell which of them shared a prefix with a neighbour."""
    tied = np.zeros(len(packed), np.bool_)
    previous = ~np.uint64(0)
    for at in range(len(packed)):
        prefix = packed[at] >> position_bits
        packed[at] -= prefix << position_bits
        if prefix == previous:
            tied[at - 1] = tied[at] = True
        previous = prefix
    return tied
