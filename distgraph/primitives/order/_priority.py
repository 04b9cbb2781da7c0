"""A user's priorities, which go before any order.

A sample sort gives each vertex its position in the whole order, so that a rank stays one word.
"""

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.devices._device import Device
from distgraph.devices._radix import lexsort
from distgraph.engine._exchange import Exchange
from distgraph.engine._run import Run
from distgraph.engine._sample_sort import sample_sort
from distgraph.primitives.order._order import Order, listed_ranks


def by_priority(run: Run, order: Order, priorities: HostArray | None) -> Order:
    """Return an order in which the priorities go first, and ``order`` breaks their ties.

    They are two rows of uint64 keys, on the host or the device, with a column for each owned
    vertex. The lowest goes first.
    """
    if priorities is None:
        return order
    shard, device = run.shard, run.shard.device
    keys = [
        device.adopt(priorities[0]),
        device.adopt(priorities[1]),
        shard.owned(listed_ranks(device, order)),
    ]
    ranks = shard.local_array(0, np.uint64)
    shard.set_owned(ranks, positions_of(run.exchange, device, keys))
    run.update_ghosts(ranks)
    return order.with_ranks(ranks)


def positions_of(exchange: Exchange, device: Device, keys: list[DeviceArray]) -> DeviceArray:
    """Return the rank of each vertex's keys among all workers'. Ties go by index."""
    in_order, positions = device.lexsort(*keys), device.xp.empty(len(keys[0]), np.uint64)
    if exchange.n_workers == 1:
        positions[in_order] = device.xp.arange(len(positions), dtype=np.uint64)
        return positions
    ordered = np.stack([device.get(key[in_order]) for key in keys])
    ranks, _, _ = sample_sort(
        exchange,
        len(positions),
        lambda at: (*ordered[:, at].tolist(), exchange.worker, at),
        lambda low, high: ordered[:, low:high].copy(),
        _merge,
    )
    positions[in_order] = device.put(ranks)
    return positions


def _merge(segments: list[HostArray]) -> tuple[list[HostArray], HostArray]:
    ends = np.cumsum([segment.shape[1] for segment in segments])
    ranks = np.empty(ends[-1], np.uint64)
    ranks[lexsort(*np.hstack(segments))] = np.arange(ends[-1])
    return np.split(ranks, ends[:-1]), ranks
