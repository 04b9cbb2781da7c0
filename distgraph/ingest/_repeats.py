"""Adding up the entries that a matrix stores more than once, as its library would.

The two directions of an edge are not added, so this cannot be left to the merging of rows. All
workers must call these functions together.
"""

from collections import deque
from functools import partial
from itertools import chain, pairwise, takewhile

import numpy as np

from distgraph._errors import InputError
from distgraph._types import DeviceArray, HostArray
from distgraph.devices._device import Device
from distgraph.devices._files import is_on_disk, read
from distgraph.devices._segments import pieces_of
from distgraph.engine._ghosts import swap_arrays
from distgraph.graph._partition import index_dtype
from distgraph.ingest._build import Loading
from distgraph.ingest._csr import Edges
from distgraph.ingest._merge import merge_rows
from distgraph.ingest._stash import bytes_on_host

_N_MARKS = 1 << 16


def sum_repeats(loading: Loading, device: Device, edges: deque[Edges], n_vertices: int) -> None:
    """Replace the entries with one row and one column by their sum, taken in ascending order."""
    marked = _rows_with_repeats(loading, device, edges) if n_vertices < 2**32 else np.ones(1, bool)
    if not marked.any():
        return
    marks, summed = device.put(marked), deque[Edges]()
    # Between rows and columns that are separate vertices, each edge has only one direction.
    xp, wide, narrow = device.xp, index_dtype(2 * n_vertices), index_dtype(n_vertices)
    for _ in range(len(edges)):
        part = (old := edges.popleft()).read()
        is_marked = marks[part.sources & (len(marks) - 1)]
        if device.count(is_marked) < len(is_marked):
            edges.append(part.kept(xp, ~is_marked).kept_like(old))
        part = part.kept(xp, is_marked)
        ends = part.sources.astype(wide), part.targets.astype(wide) + wide(n_vertices)
        summed.append(Edges(*ends, part.weights).kept_like(old))
    rows, *_, doubts = merge_rows(loading, device, summed, 2 * n_vertices, "sum")
    for doubt in doubts:
        if doubt.concerns == "weights":
            raise InputError(str(doubt.message))
    n_rows = min(max(n_vertices - rows.start, 0), len(rows.indptr) - 1)
    keep = loading.stash.write if is_on_disk(rows.columns) else loading.stash.keep
    for piece in pieces_of(int(rows.indptr[n_rows]), rows.columns):
        sources = xp.searchsorted(rows.indptr, xp.arange(piece.start, piece.stop), "right")
        ends = sources + (rows.start - 1), read(rows.columns[piece]) - wide(n_vertices)
        columns = *(end.astype(narrow) for end in ends), read(rows.weights[piece]).copy()
        edges.append(Edges._make(map(keep, columns)))


def _rows_with_repeats(loading: Loading, device: Device, edges: deque[Edges]) -> HostArray:
    """Return a mask in which each row that has a repeat is marked, modulo the mask's length."""
    exchange, xp = loading.exchange, device.xp
    # Most matrices are in order, by rows or by columns, which one pass shows.
    for major in (0, 1):
        spans = [*takewhile(bool, device.threads.stream(partial(_span, device, major), edges))]
        every = exchange.allgather((len(spans) == len(edges), spans))
        ordered = sorted(span for _, some in every for span in some)
        if all(is_sorted for is_sorted, _ in every) and all(
            a[1] < b[0] for a, b in pairwise(ordered)
        ):
            return np.zeros(1, bool)
    needed, on_cpu = 24 * sum(len(part.sources) for part in edges), device.name == "cpu"
    loading.budget.require_on_gpu(device, needed)
    if loading.budget.check(needed * on_cpu, bytes_on_host(*chain(*edges))).is_any_short:
        return np.ones(1, bool)
    keys = xp.concatenate([xp.empty(0, np.uint64), *(_keys(part.read(), 0) for part in edges)])
    keys.sort()
    if (n_workers := exchange.n_workers) > 1:
        sample = device.get(keys[:: len(keys) // n_workers + 1])
        pool = np.sort(np.concatenate([np.zeros(1, np.uint64), *exchange.allgather(sample)]))
        splitters = device.put(pool[np.arange(1, n_workers) * len(pool) // n_workers])
        cuts = [0, *device.get(xp.searchsorted(keys, splitters)).tolist(), len(keys)]
        received = swap_arrays(exchange, device, [[keys[low:high]] for low, high in pairwise(cuts)])
        keys = xp.concatenate([keys[:0], *chain(*received)])
        del received
        keys.sort()
    marks = np.zeros(_N_MARKS, bool)
    marks[device.get(keys[1:][keys[1:] == keys[:-1]] >> np.uint64(32)) % _N_MARKS] = True
    return exchange.allreduce(marks, np.logical_or.reduce)


def _span(device: Device, major: int, edges: Edges) -> tuple[int, ...]:
    """Return the first and last key of some entries if they rise strictly, or else nothing."""
    edges = edges._replace(weights=np.empty(0)).read()
    if device.count(edges[major][1:] < edges[major][:-1]):
        return ()
    keys = _keys(edges, major)
    return () if device.count(keys[1:] <= keys[:-1]) else (int(keys[0]), int(keys[-1]))


def _keys(edges: Edges, major: int) -> DeviceArray:
    return edges[major].astype(np.uint64) << np.uint64(32) | edges[1 - major]
