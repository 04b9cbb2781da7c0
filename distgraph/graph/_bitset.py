"""Ranking integers from a narrow range without sorting them."""

import numpy as np

from distgraph._types import HostArray
from distgraph.devices._jit import allocating_kernel, kernel, popcount


class RankedSet:
    """A set of integers in ``[lowest, lowest + span)`` at two bits each. Add all, then rank."""

    def __init__(self, lowest: int, span: int) -> None:
        self._lowest = lowest
        self._words = np.zeros(-(-span // 64), np.uint64)
        self._before = np.empty(0, np.int64)

    def add(self, values: HostArray) -> None:
        _add(self._words, self._lowest, values)

    def members(self) -> HostArray:
        """The sorted members. This ends the adding."""
        counts = np.bitwise_count(self._words)
        self._before = np.cumsum(counts, dtype=np.int64) - counts
        return _members(self._words, self._lowest, int(counts.sum()))

    def rank(self, values: HostArray, out: HostArray) -> HostArray:
        """Each value's position among the members. ``out`` may be ``values``."""
        _rank(self._words, self._before, self._lowest, values, out)
        return out


@kernel
def _add(words: HostArray, lowest: int, values: HostArray) -> None:
    for value in values:
        bit = np.uint64(value - lowest)
        words[bit >> np.uint64(6)] |= np.uint64(1) << (bit & np.uint64(63))


@allocating_kernel
def _members(words: HostArray, lowest: int, count: int) -> HostArray:
    members = np.empty(count, np.int64)
    at = 0
    for number in range(len(words)):
        word = words[number]
        while word:
            below_lowest_bit = (word - np.uint64(1)) & ~word
            members[at] = lowest + 64 * number + popcount(below_lowest_bit)
            word &= word - np.uint64(1)
            at += 1
    return members


@kernel
def _rank(
    words: HostArray, before: HostArray, lowest: int, values: HostArray, out: HostArray
) -> None:
    for at in range(len(values)):
        bit = np.uint64(values[at] - lowest)
        number, below = bit >> np.uint64(6), (np.uint64(1) << (bit & np.uint64(63))) - np.uint64(1)
        out[at] = before[number] + popcount(words[number] & below)
