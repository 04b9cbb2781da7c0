"""Cutting a worker's rows into the blocks of a shard, with their ghosts and routes."""

from functools import partial

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.devices._device import Device
from distgraph.devices._jit import read_only
from distgraph.devices._segments import offsets_of
from distgraph.engine._exchange import Exchange
from distgraph.engine._ghosts import fill_ghosts, fill_ghosts_in_steps
from distgraph.engine._routes import make_routes
from distgraph.graph._block import Block
from distgraph.graph._fingerprint import rows_fingerprint
from distgraph.graph._ids import Ids
from distgraph.graph._partition import (
    Rows,
    blocks_per_worker,
    cut_rows,
    make_block,
)
from distgraph.graph._shard import Shard
from distgraph.io._source import narrowed


def make_blocks(
    exchange: Exchange, device: Device, rows: Rows, ids: Ids, n_blocks: int | None, scratch: str
) -> tuple[list[Block], int | None]:
    """Return this worker's rows as blocks on the device that they are on, and the fingerprint.

    ``rows.columns`` may be overwritten. All workers must call this.
    """
    share = blocks_per_worker(n_blocks, exchange.n_workers)[exchange.worker] if n_blocks else None
    fingerprint = None
    # Only a graph that may be loaded again needs this pass over the arcs.
    if exchange.may_lose_workers:
        own = rows_fingerprint(device, rows, _keys_on(device, ids))
        fingerprint = exchange.allreduce_sum(own) % 2**64
    make = partial(make_block, n_vertices=ids.scheme.n_vertices, device=device, scratch=scratch)
    return device.threads.map(make, cut_rows(rows, share)), fingerprint


def make_shard(
    exchange: Exchange, device: Device, blocks: list[Block], worker_bounds: HostArray, ids: Ids
) -> Shard:
    """Return a shard of this worker's blocks. All workers must call this."""
    xp, n_local = device.xp, sum(block.n_local for block in blocks)
    block_bounds = ids.start + offsets_of(np.array([block.n_owned for block in blocks], np.int64))
    routes = make_routes(exchange, device, blocks, block_bounds, worker_bounds)
    local = xp.empty(0, np.uint64), xp.empty(n_local, np.uint32)
    shard = Shard(device, blocks, block_bounds, worker_bounds, routes, *local)
    for block, degrees in zip(blocks, shard.owned_by_block(shard.degrees), strict=True):
        xp.subtract(block.indptr[1:], block.indptr[:-1], out=degrees, casting="unsafe")
    fill_ghosts_in_steps(exchange, shard, shard.degrees)
    if (base := 0 if ids.listed is None else _base_of(exchange, ids)) is not None:
        indices = shard.indices().view(np.uint64)
        shard.keys = indices + np.uint64(base) if base else indices
    else:
        shard.keys = xp.empty(n_local, np.uint64)
        shard.set_owned(shard.keys, _keys_on(device, ids))
        fill_ghosts_in_steps(exchange, shard, shard.keys)
    shard.keys = read_only(shard.keys)
    return shard


def _base_of(exchange: Exchange, ids: Ids) -> int | None:
    """Return the number by which all workers' keys exceed their indices, if there is one."""
    if ids.scheme.is_text:
        return None
    bases = ids.keys() - np.arange(ids.start, ids.stop, dtype=np.uint64)
    own = {int(bases.min()), int(bases.max())} if len(bases) else set()
    found = exchange.combine(own, set.union)
    return min(found) if len(found) == 1 else None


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
