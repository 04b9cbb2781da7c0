"""Numbering integer ids with few gaps: all workers unite one bit set, and rank their ids in it.

No id is sorted or sent, so the cost for each entry does not grow with the workers.
"""

from typing import Any

import numpy as np

from distgraph._types import HostArray
from distgraph.devices._cuda import CudaDevice
from distgraph.devices._device import Device
from distgraph.devices._files import read
from distgraph.engine._exchange import Exchange
from distgraph.graph._bitset import PROGRAM, RankedSet
from distgraph.graph._partition import index_dtype
from distgraph.ingest._ranking import BITS_PER_VALUE, add_all, rank_all

FEW_BITS = 1 << 20
"""A bit set this small suits any number of ids."""


def shared_span(exchange: Exchange, columns: list[Any]) -> range | None:
    """Return the range of all workers' integers, if a bit set over it is small beside a share."""
    own = [(int(one.min()), int(one.max()), len(one)) for one in columns if len(one)]
    lowest, highest, count = exchange.combine(_joined(*own), _joined)
    most = max(BITS_PER_VALUE * count // exchange.n_workers, FEW_BITS)
    return range(lowest, highest + 1) if count and highest - lowest < most else None


def rank_in_span(
    exchange: Exchange, device: Device, columns: list[Any], span: range, first_index: int
) -> tuple[int, HostArray, int]:
    """Replace each id by ``first_index`` plus its rank among all workers' distinct ids.

    Return the first index and the ids of this worker's segment of those, and the number of all.
    """
    seen = RankedSet(span.start, len(span))
    if isinstance(device, CudaDevice):
        words = device.xp.zeros(len(seen.words), np.uint64)
        for at, column in enumerate(columns):
            columns[at] = column = device.adopt(read(column))
            given = np.int64(span.start), device.adopt(column, np.int64), np.int64(len(column))
            device.launch(PROGRAM, "add_members", len(column), words, *given)
        seen.words = device.get(words)
    else:
        add_all(device, columns, seen)
    seen.words = exchange.combine(seen.words, np.bitwise_or)
    count = seen.count(first_index)
    dtype = index_dtype(first_index + count)
    if isinstance(device, CudaDevice):
        tables = device.put(seen.words), device.put(seen.before), np.int64(span.start)
        for at, column in enumerate(columns):
            ranks = device.xp.empty(len(column), np.int64)
            given = device.adopt(column, np.int64), np.int64(len(column)), ranks
            device.launch(PROGRAM, "rank_members", len(column), *tables, *given)
            columns[at] = ranks.astype(dtype)
    else:
        rank_all(device.threads, columns, seen, dtype)
    goals = (
        first_index + count * np.arange(exchange.worker, exchange.worker + 2) // exchange.n_workers
    )
    low, high = np.searchsorted(seen.before, goals).tolist()
    first = int(seen.before[low]) if low < len(seen.before) else first_index + count
    return first, seen.members(low, high), count


def _joined(*spans: tuple[int, int, int]) -> tuple[int, int, int]:
    lows, highs, counts = zip((2**63, -(2**63), 0), *spans, strict=True)
    return min(lows), max(highs), sum(counts)
