"""Working with segments of an array, such as the rows of a CSR matrix."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.devices._files import is_on_disk
from distgraph.devices._jit import kernel, read_only

_N_PIECES, SHORTEST_PIECE, _LONGEST_PIECE = 32, 1 << 16, 1 << 23
FILE_PIECE = 1 << 18
"""Reading this many entries at once is as fast as more, and needs only a fixed buffer."""


def piece_length(count: int) -> int:
    """Return how many of so many entries to take at once, so that temporary arrays stay small."""
    return min(max(count // _N_PIECES, SHORTEST_PIECE), _LONGEST_PIECE)


def pieces_of(count: int, array: Any = None) -> Iterator[slice]:
    """Yield slices that cover ``range(count)``, of `piece_length` or, for a file, shorter."""
    step = min(piece_length(count), FILE_PIECE if is_on_disk(array) else _LONGEST_PIECE)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def distinct_in(xp: Any, arrays: Iterable[DeviceArray]) -> DeviceArray:
    """Return the sorted distinct values of one or more arrays of a type, without joining them all.

    Arrays wait until they outnumber the values so far, so no value is sorted many times over.
    """
    waiting: list[DeviceArray] = []
    for array in arrays:
        waiting.append(array)
        if sum(map(len, waiting)) > 2 * len(waiting[0]) + SHORTEST_PIECE:
            waiting = [xp.concatenate(waiting)]  # This frees the parts before the sort.
            waiting = [xp.unique(waiting[0])]
    waiting = [xp.concatenate(waiting)]
    return xp.unique(waiting[0])


def gather_segments(source: HostArray, starts: HostArray, lengths: HostArray) -> HostArray:
    """Return the segments ``source[start:start + length]``, joined into one array."""
    gathered = np.empty(int(lengths.sum()), source.dtype)
    _gather(read_only(source), starts.astype(np.int64), lengths.astype(np.int64), gathered)
    return gathered


def offsets_of(lengths: HostArray) -> HostArray:
    """Return where consecutive segments of these lengths begin, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


@kernel
def _gather(source: HostArray, starts: HostArray, lengths: HostArray, out: HostArray) -> None:
    at = 0
    for number in range(len(starts)):
        for value in source[starts[number] : starts[number] + lengths[number]]:
            out[at] = value
            at += 1
