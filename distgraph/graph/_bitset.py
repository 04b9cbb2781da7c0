"""Ranking integers from a narrow range without sorting them."""

from pathlib import Path

import numpy as np

from distgraph._types import HostArray
from distgraph.devices._jit import allocating_kernel, kernel, popcount

PROGRAM = (Path(__file__).with_name("bitset.cu"),)


class RankedSet:
    """A bit set of integers in ``[lowest, lowest + span)`` that can give each member's rank.

    Call `add` for all values, then `count`, then `rank`. It takes two bits for each integer.
    """

    def __init__(self, lowest: int, span: int) -> None:
        self._lowest = lowest
        self.words = np.zeros(-(-span // 64), np.uint64)
        self.before = np.empty(0, np.int64)
        """The rank of each word's first member."""

    def add(self, values: HostArray) -> None:
        _add(self.words, self._lowest, values)

    def count(self, first_rank: int = 0) -> int:
        """Return the number of members, and prepare for `rank`. Add nothing afterwards."""
        counts = np.bitwise_count(self.words)
        self.before = np.cumsum(counts, dtype=np.int64) - counts + first_rank
        return int(counts.sum())

    def members(self, low: int = 0, high: int | None = None) -> HostArray:
        """Return the members in the words ``low:high``, in ascending order."""
        words = self.words[low:high]
        return _members(
            words, self._lowest + 64 * low * (len(words) > 0), int(np.bitwise_count(words).sum())
        )

    def rank(self, values: HostArray, out: HostArray) -> HostArray:
        """Write each value's position among the members to ``out``, and return ``out``.

        ``out`` may be ``values`` itself.
        """
        _rank(self.words, self.before, self._lowest, values, out)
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
