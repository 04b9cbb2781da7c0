"""The CPU as a device: NumPy arrays and Numba kernels."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import numpy as np

from distgraph._types import HostArray
from distgraph.devices._jit import allocating_kernel, kernel, signed, unsigned
from distgraph.devices._radix import argsort
from distgraph.devices._threads import Threads

T = TypeVar("T")

_HUGE_PAGE = 1 << 21


def on_huge_pages(count: int, dtype: Any) -> HostArray:
    """An empty array that is cheap to first touch and to jump about in.

    NumPy asks Linux for huge pages only from 4 MiB on, and Linux gives them only where aligned.
    """
    size = count * np.dtype(dtype).itemsize
    if size < _HUGE_PAGE // 4:
        return np.empty(count, dtype)
    memory = np.empty(size + 3 * _HUGE_PAGE, np.uint8)
    start = _HUGE_PAGE - memory.ctypes.data % _HUGE_PAGE
    return memory[start : start + size].view(dtype)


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

    def full(self, count: int, value: Any, dtype: Any) -> HostArray:
        array = on_huge_pages(count, dtype)
        array.fill(value)
        return array

    def run_all(self, steps: Sequence[Callable[[], T]]) -> list[T]:
        return self.threads.map(lambda step: step(), steps)

    def find_flagged(self, flags: HostArray, items: HostArray) -> HostArray:
        positions = np.empty(len(items), np.int64)
        return positions[: _find_flagged(flags, items, positions)]

    def copy_flagged(
        self,
        flags: HostArray,
        source: HostArray,
        items: HostArray,
        target: HostArray,
        places: HostArray,
    ) -> None:
        self.threads.split(
            lambda part: _copy_flagged(flags, source, items[part], target, places[part]), len(items)
        )

    def argsort(self, keys: HostArray) -> HostArray:
        return argsort(keys)


@kernel
def _find_flagged(flags: HostArray, items: HostArray, positions: HostArray) -> int:
    count = unsigned(0)
    for position in range(len(items)):
        positions[count] = position
        count += unsigned(flags[items[position]])
    return signed(count)


@allocating_kernel
def _copy_flagged(
    flags: HostArray, source: HostArray, items: HostArray, target: HostArray, places: HostArray
) -> None:
    # Finding, then copying, needs no branch that the flags would make unpredictable.
    positions = np.empty(2048, np.uint32)
    for start in range(0, len(items), len(positions)):
        some_items, some_places = items[start : start + len(positions)], places[start:]
        for position in positions[: _find_flagged(flags, some_items, positions)]:
            target[some_places[position]] = source[some_items[position]]
