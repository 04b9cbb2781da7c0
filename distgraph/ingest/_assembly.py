"""Cutting a worker's rows into the blocks of a shard, with their ghosts and routes."""

from collections.abc import Callable

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.devices._device import Device
from distgraph.devices._jit import read_only
from distgraph.engine._exchange import Exchange
from distgraph.engine._ghosts import fill_ghosts
from distgraph.engine._memory import Share
from distgraph.engine._routes import make_routes
from distgraph.graph._fingerprint import rows_fingerprint
from distgraph.graph._ids import Ids
from distgraph.graph._partition import (
    Rows,
    blocks_per_worker,
    cut_rows,
    make_block,
)
from distgraph.graph._shard import Shard
from distgraph.ingest._memory import (
    Budget,
    routing,
)
from distgraph.io._source import narrowed


def make_shard(
    exchange: Exchange,
    device: Device,
    rows: Rows,
    worker_bounds: HostArray,
    ids: Ids,
    n_blocks: int | None,
    budget: Budget,
    neighbor_buffer: Callable[[HostArray], HostArray] | None = None,
) -> Shard:
    """Return this worker's rows as a shard on the device that they are on. All must call this.

    ``neighbor_buffer(columns)`` gives the uint32 array for a block's neighbours. Without it,
    ``rows.columns`` may be overwritten.
    """
    n_vertices, xp = int(worker_bounds[-1]), device.xp
    share = blocks_per_worker(n_blocks, exchange.n_workers)[exchange.worker] if n_blocks else None
    keys, fingerprint = None if ids.listed is None else _keys_on(device, ids), None
    # Only a graph that may be loaded again needs this pass over the arcs.
    if exchange.may_lose_workers:
        own = rows_fingerprint(device, rows, _keys_on(device, ids) if keys is None else keys)
        fingerprint = exchange.allreduce_sum(own) % 2**64
    parts = cut_rows(rows, share)
    blocks = device.threads.map(
        lambda part: make_block(part, n_vertices, device, neighbor_buffer), parts
    )
    n_owned, n_local = ids.stop - ids.start, sum(block.n_local for block in blocks)
    is_cut = n_owned < n_vertices or len(blocks) > 1
    needed = routing(is_cut).bytes_for(Share(n_owned, n_local - n_owned))
    budget.require_on(device, needed, releases=is_cut or ids.listed is not None)
    block_bounds = np.array([*(part.start for part in parts), ids.stop])
    routes = make_routes(exchange, device, blocks, block_bounds, worker_bounds)
    local = xp.empty(n_local, np.uint64), xp.empty(n_local, np.uint32)
    shard = Shard(device, blocks, block_bounds, worker_bounds, routes, *local)
    shard.fingerprint = fingerprint
    for block, degrees in zip(blocks, shard.owned_by_block(shard.degrees), strict=True):
        xp.subtract(block.indptr[1:], block.indptr[:-1], out=degrees, casting="unsafe")
    fill_ghosts(exchange, shard, shard.degrees)
    if ids.listed is None:
        shard.keys = shard.indices().view(np.uint64)
    else:
        shard.set_owned(shard.keys, keys)
        fill_ghosts(exchange, shard, shard.keys)
    shard.keys = read_only(shard.keys)
    return shard


def set_masses(exchange: Exchange, shard: Shard, owned: HostArray) -> None:
    """Give a shard the masses of its own vertices and of its ghosts. All must call this."""
    shard.masses = shard.local_array(0, np.int64)
    shard.set_owned(shard.masses, shard.device.put(owned))
    fill_ghosts(exchange, shard, shard.masses)


def _keys_on(device: Device, ids: Ids) -> DeviceArray:
    """Return the keys of ids on a device, with as few bytes uploaded as they allow."""
    keys = ids.keys()
    if device.name == "cpu" or not len(keys):
        return device.put(keys)
    if (np.diff(keys) == 1).all():
        return device.xp.arange(len(keys), dtype=np.uint64) + keys[0]
    return device.put(narrowed(keys)).astype(np.uint64)
