"""Sending numbered edges to the workers that own their ends, and merging them into rows."""

from collections import Counter, deque
from collections.abc import Iterator
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from distgraph._progress import Progress
from distgraph._types import DeviceArray, HostArray
from distgraph.devices._device import Device
from distgraph.devices._files import is_on_disk, read
from distgraph.devices._memory import shown_bytes
from distgraph.devices._segments import SHORTEST_PIECE, offsets_of, pieces_of
from distgraph.engine._exchange import Exchange
from distgraph.engine._ghosts import swap_arrays
from distgraph.engine._memory import Share
from distgraph.graph._doubts import Doubt
from distgraph.graph._partition import (
    Rows,
    balanced_cuts,
    blocks_per_worker,
)
from distgraph.ingest._build import Loading, doubts_of_signs
from distgraph.ingest._csr import Edges, RowBuckets, RowBuilder
from distgraph.ingest._csr_cuda import CudaRowBuckets, CudaRowBuilder
from distgraph.ingest._csr_disk import DiskRowBuilder, Workspace
from distgraph.ingest._memory import (
    GraphSize,
    merging,
    sending_bytes,
)
from distgraph.ingest._stash import bytes_on_host

EDGES_PER_STEP = 1 << 19
"""How many edges a worker sends in a step."""
_ARCS_AT_ONCE = 64, 1 << 25
"""The fewest and the most arcs that are sorted at once, if not all fit."""


class Merged(NamedTuple):
    rows: Rows
    """This worker's, on the device."""
    bounds: HostArray
    """Each worker's first index, and then the number of vertices."""
    n_edges: int
    n_entries: int
    """How many edges were given, with their repeats but without the loops."""
    n_loops: int
    has_unequal_repeats: bool
    """Whether keeping the largest or the smallest weight has dropped another."""
    doubts: list[Doubt]


def merge_rows(
    loading: Loading, device: Device, edges: deque[Edges], n_vertices: int, rule: str
) -> Merged:
    """Return the rows of the edges, with the vertices divided among the workers by work.

    ``edges`` is emptied as it is sent. The weights of an edge's repeats, in either direction, merge
    by ``rule``: ``max``, ``min``, or ``sum`` in ascending order. All workers must call this.
    """
    exchange, placement = loading.exchange, loading.placement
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
    cuts = balanced_cuts(work_before, blocks_per_worker(placement.n_blocks, exchange.n_workers))
    if placement.bounds is not None and n_vertices:
        cuts = balanced_cuts(first_rows, np.diff(placement.bounds).tolist())
    low, high = cuts[exchange.worker : exchange.worker + 2].tolist()
    builder = _builder(
        loading, device, edges, buckets, low, sizes[low:high], n_edges, n_weights > 0
    )
    loading.stash.close()
    owners = device.put(np.repeat(np.arange(exchange.n_workers, dtype=np.int32), np.diff(cuts)))
    n_parts = len(edges)
    for _ in threads.stream(builder.add, _delivered(exchange, device, edges, buckets, owners)):
        if isinstance(builder, DiskRowBuilder):
            builder.space.report("filing", 1 - len(edges) / max(n_parts, 1))
    rows = builder.finish(threads, rule)
    counts = [len(rows.columns), 0, 0, builder.has_unequal_repeats]
    for part in pieces_of(len(rows.weights), rows.weights):
        counts[1] += device.count((weights := read(rows.weights[part])) < 0)
        counts[2] += rule == "sum" and not device.xp.isfinite(weights).all()
    n_arcs, n_negative, overflows, n_unequal = exchange.allreduce_sum(np.array(counts)).tolist()
    doubts = doubts_of_signs(n_negative, n_arcs)
    if overflows:
        doubts.append(Doubt("overflow", "weights", "a sum of weights is too large for a float"))
    n_entries = int(sizes.sum()) // 2
    totals = n_arcs // 2, n_entries, n_edges - n_entries
    return Merged(rows, first_rows[cuts], *totals, n_unequal > 0, doubts)


def _builder(
    loading: Loading,
    device: Device,
    edges: deque[Edges],
    buckets: RowBuckets,
    low: int,
    sizes: HostArray,
    n_edges: int,
    weighted: bool,
) -> RowBuilder | CudaRowBuilder | DiskRowBuilder:
    """Return a builder of the buckets from ``low`` that fits. The edges may move to disk for it."""
    exchange, budget, on_cpu = loading.exchange, loading.budget, device.name == "cpu"
    start, stop = buckets.rows_of(low, low + len(sizes))
    footprint, n_arcs = merging(weighted, on_cpu), int(sizes.sum())
    needed = footprint.bytes_for(Share(stop - start, 0, n_arcs, sizes.max(initial=0)))
    size = GraphSize(buckets.n_vertices, n_edges, weighted)
    budget.require_on_gpu(device, needed)
    needed, sending = needed * on_cpu, sending_bytes(size, exchange.n_workers)
    room = budget.check(needed, held := bytes_on_host(*chain(*edges)), sending)
    # Either builder empties `edges` before it sorts, but the one in memory takes its room first.
    least, size_later = footprint.vertex * (stop - start) * on_cpu, room.size + held
    on_disk = on_cpu and needed > size_later
    if room.is_any_short:
        for _ in range(len(edges) * (room.is_short and not on_disk)):
            edges.append(Edges._make(map(loading.stash.write, edges.popleft())))
        budget.require(max(least - held, 0), held, sending)
        stashed = sum(column.nbytes for column in chain(*edges) if is_on_disk(column))
        budget.require_disk(max(n_arcs * size.entry_bytes - stashed, 1) * on_disk)
    if not on_disk:
        return (RowBuilder if on_cpu else CudaRowBuilder)(buckets, low, sizes, weighted)

    def require(count: int) -> None:
        budget.require_alone(least + count * (footprint.arc + footprint.hub), size_later)

    def report(step: str, share: float) -> None:
        done, total = (shown_bytes(part * n_arcs * size.entry_bytes) for part in (share, 1))
        exchange.report(Progress("loading", f"{step} the edges on disk, {done} of {total}", share))

    # A range may be one bucket, and sorting a bucket takes as much again.
    at_once = np.clip((size_later - least) / (2 * footprint.arc + footprint.hub), *_ARCS_AT_ONCE)
    space = Workspace(int(at_once), budget.scratch, require, report)
    return DiskRowBuilder(buckets, low, sizes, weighted, space)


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
    for step in range(n_steps):
        own = (edges.popleft() for _ in range(sum(parts_in_step[step : step + 1])))
        routed = [buckets.route(part, owners, exchange.n_workers) for part in own]
        messages = [[*chain(*(one[to] for one in routed))] for to in range(exchange.n_workers)]
        arrays = [*chain(*swap_arrays(exchange, device, messages))]
        del routed, messages
        parts = [Edges(*arrays[at : at + 3]) for at in range(0, len(arrays), 3)]
        del arrays
        yield from _joined(device, parts)


def _joined(device: Device, parts: list[Edges]) -> Iterator[Edges]:
    """Yield the parts, which it lets go, with the short ones joined. Each costs a builder time."""
    while parts:
        some = [parts.pop()]
        count, is_weighted = len(some[0].sources), len(some[0].weights) > 0
        while parts and count < SHORTEST_PIECE and (len(parts[-1].weights) > 0) == is_weighted:
            count += len(parts[-1].sources)
            some.append(parts.pop())
        if count:
            yield Edges._make(map(device.put_together, zip(*some, strict=True)))
