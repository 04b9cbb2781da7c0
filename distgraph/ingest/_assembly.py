"""Sending numbered edges to the workers that own their ends, and building each worker's shard."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from itertools import accumulate, chain

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.devices._device import Device
from distgraph.devices._jit import read_only
from distgraph.devices._segments import offsets_of
from distgraph.engine._exchange import Exchange
from distgraph.engine._ghosts import fill_ghosts, receive_arrays, send_arrays
from distgraph.engine._memory import Share
from distgraph.engine._routes import make_routes
from distgraph.graph._fingerprint import rows_fingerprint
from distgraph.graph._ids import Ids
from distgraph.graph._partition import (
    Rows,
    balanced_cuts,
    blocks_per_worker,
    cut_rows,
    make_block,
)
from distgraph.graph._shard import Shard
from distgraph.ingest._csr import Edges, RowBuckets, RowBuilder
from distgraph.ingest._csr_cuda import CudaRowBuckets, CudaRowBuilder
from distgraph.ingest._memory import (
    Budget,
    GraphSize,
    merging,
    merging_on_gpu,
    routing,
    sending_bytes,
)
from distgraph.io._source import narrowed

EDGES_PER_STEP = 1 << 19
"""How many edges a worker sends in a step. It holds those of two steps at most."""


def merge_rows(
    exchange: Exchange,
    device: Device,
    edges: deque[Edges],
    n_vertices: int,
    n_blocks: int | None,
    budget: Budget,
    bounds: HostArray | None = None,
    sums: bool = False,
) -> tuple[Rows, HostArray]:
    """Partition the vertices by work, and send each edge to the owners of its ends.

    Return this worker's rows on the device, and each worker's first index followed by the number of
    vertices. ``edges`` is emptied as it is sent. With ``bounds``, the workers' ranges end near
    those. Repeats keep their largest weight or, with ``sums``, are added in ascending order. All
    workers must call this.
    """
    threads, on_cpu = device.threads, device.name == "cpu"
    counts = [sum(len(part.sources) for part in edges), sum(len(part.weights) for part in edges)]
    n_edges, n_weights = exchange.allreduce_sum(np.array(counts)).tolist()
    buckets = (RowBuckets if on_cpu else CudaRowBuckets).fitting(
        n_vertices, n_edges, exchange.n_workers
    )
    first_rows = buckets.first_rows
    n_buckets = len(first_rows) - 1
    sizes = np.zeros(n_buckets, np.int64)
    for part_sizes in threads.stream(lambda part: buckets.count_arcs(part, 0, n_buckets), edges):
        sizes += part_sizes
    sizes = exchange.allreduce_sum(sizes)
    work_before = first_rows + offsets_of(sizes)
    cuts = balanced_cuts(work_before, blocks_per_worker(n_blocks, exchange.n_workers))
    if bounds is not None:
        cuts = balanced_cuts(first_rows, np.diff(bounds).tolist()) if n_vertices else cuts
    low, high = cuts[exchange.worker : exchange.worker + 2].tolist()
    n_rows, own = first_rows[high] - first_rows[low], sizes[low:high]
    share = Share(n_rows, 0, own.sum(), own.max(initial=0))
    sending = sending_bytes(GraphSize(n_vertices, n_edges, n_weights > 0), exchange.n_workers)
    budget.require(merging(n_weights > 0).bytes_for(share) * on_cpu + sending)
    budget.require_on_gpu(device, merging_on_gpu(n_weights > 0).bytes_for(share))
    builder = (RowBuilder if on_cpu else CudaRowBuilder)(buckets, low, own, n_weights > 0)
    owners = device.put(np.repeat(np.arange(exchange.n_workers, dtype=np.int32), np.diff(cuts)))
    deque(
        threads.stream(builder.add, _delivered(exchange, device, edges, buckets, owners)), maxlen=0
    )
    return builder.finish(threads, sums), first_rows[cuts]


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
    budget.require(needed * (device.name == "cpu"), releases=is_cut or ids.listed is not None)
    budget.require_on_gpu(device, needed)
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


def _delivered(
    exchange: Exchange,
    device: Device,
    edges: deque[Edges],
    buckets: RowBuckets,
    owners: DeviceArray,
) -> Iterator[Edges]:
    """Send the edges to their owners in steps, and yield those with an end on this worker."""
    if exchange.n_workers == 1:
        while edges:
            yield edges.popleft()
        return
    ends = accumulate(len(part.sources) for part in edges)
    parts_in_step = [*Counter((end - 1) // EDGES_PER_STEP for end in ends).values()]
    n_steps = exchange.allreduce(len(parts_in_step), max)
    for step in range(n_steps + 1):
        if step < n_steps:
            own = (edges.popleft() for _ in range(sum(parts_in_step[step : step + 1])))
            routed = [buckets.route(part, owners, exchange.n_workers) for part in own]
            workers = range(exchange.n_workers)
            send_arrays(
                exchange, device, [[*chain(*(one[to] for one in routed))] for to in workers]
            )
        # Staying one step behind lets the messages travel while this worker sorts.
        for arrays in receive_arrays(exchange, device) if step else ():
            yield from (Edges(*arrays[at : at + 3]) for at in range(0, len(arrays), 3))
