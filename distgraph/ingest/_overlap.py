"""Finding out whether two columns of indices, spread over the workers, have one in common."""

from collections.abc import Sequence

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.devices._device import Device
from distgraph.devices._files import read
from distgraph.devices._segments import distinct_in
from distgraph.engine._exchange import Exchange
from distgraph.graph._bitset import RankedSet
from distgraph.ingest._owners import by_worker
from distgraph.ingest._ranking import dense_span

_PROBES = 1 << 14


def unshared(
    exchange: Exchange, device: Device, one: Sequence[DeviceArray], other: Sequence[DeviceArray]
) -> HostArray | None:
    """Return this worker's share of the distinct indices in ``one``, or None if ``other`` has any.

    All workers must call this.
    """
    one, other = ([part for part in some if len(part)] for some in (one, other))
    # In most graphs the first rows show a common index, at no cost to speak of.
    is_shared = bool(one and other) and _meet(
        device, device.xp.unique(read(one[0])[:_PROBES]), read(other[0])[:_PROBES]
    )
    if exchange.allreduce(is_shared, any):
        return None
    mine = [_distinct(device, some) for some in (one, other)]
    for at, indices in enumerate(mine if exchange.n_workers > 1 else ()):
        parts = [indices[own] for own in by_worker(exchange, indices % exchange.n_workers)]
        mine[at] = _distinct(None, exchange.all_to_all(parts))
    is_shared = bool(np.isin(mine[1], mine[0], assume_unique=True).any())
    return None if exchange.allreduce(is_shared, any) else mine[0]


def _meet(device: Device, ordered: DeviceArray, values: DeviceArray) -> bool:
    at = device.xp.minimum(device.xp.searchsorted(ordered, values), len(ordered) - 1)
    return device.count(ordered[at] == values) > 0


def _distinct(device: Device | None, parts: Sequence[DeviceArray]) -> HostArray:
    if not (count := sum(map(len, parts))):
        return np.empty(0, np.int64)
    if device and device.name == "gpu":
        return device.get(distinct_in(device.xp, parts)).astype(np.int64)
    if not (span := dense_span([*parts], count)):
        return distinct_in(np, map(read, parts)).astype(np.int64)
    seen = RankedSet(span.start, len(span))
    for part in parts:
        seen.add(read(part))
    return seen.members()
