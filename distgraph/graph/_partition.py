"""Cutting a graph into contiguous ranges of about equal work, and finding their ghosts.

The *work* of a range is its number of arcs plus its number of vertices.
"""

from bisect import bisect_left
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from distgraph._errors import InputError, option
from distgraph._types import DeviceArray, HostArray
from distgraph.devices._cpu import on_host
from distgraph.devices._device import Device
from distgraph.devices._files import ArrayFile, is_on_disk, is_writable, read
from distgraph.devices._jit import read_only
from distgraph.devices._segments import distinct_in, pieces_of
from distgraph.graph import _tiles
from distgraph.graph._bitset import RankedSet
from distgraph.graph._block import MAX_BLOCK_WORK, Block


class Rows(NamedTuple):
    """The adjacency lists of a range of vertices, sorted, with no loop and no repeat.

    The arrays are all on one GPU, or on the host, where the last two may lie in files.
    """

    start: int
    indptr: HostArray
    columns: HostArray
    """The neighbours' indices in the whole graph."""
    weights: HostArray
    """Empty when every weight is 1."""

    def part(self, low: int, high: int) -> "Rows":
        """Return the rows ``low:high``, counted from ``start``, without copying their arcs."""
        begin, end = int(self.indptr[low]), int(self.indptr[high])
        indptr = self.indptr[low : high + 1]
        return Rows(
            self.start + low,
            indptr - begin if begin else indptr,
            self.columns[begin:end],
            self.weights[begin:end],
        )


def index_dtype(count: int) -> Any:
    """Return uint32 if it can hold ``count``, and otherwise int64."""
    return np.uint32 if count < 2**32 else np.int64


def blocks_per_worker(n_blocks: int | None, n_workers: int) -> list[int]:
    """Return how many of the blocks each worker gets: an even share, or one by default."""
    if n_blocks is None:
        return [1] * n_workers
    return [n_blocks // n_workers + (worker < n_blocks % n_workers) for worker in range(n_workers)]


def balanced_cuts(work_before: HostArray, shares: list[int]) -> HostArray:
    """Return the bounds of consecutive ranges of items whose work is in proportion to ``shares``.

    ``work_before[i]`` is the work of all the items before ``i``, and its last entry is the total.
    """
    goals = np.cumsum([0, *shares]) / sum(shares) * work_before[-1]
    cuts = np.searchsorted(work_before, goals)
    nearer_below = goals - work_before[cuts - 1] < work_before[cuts] - goals
    return np.where(nearer_below & (cuts > 0), cuts - 1, cuts)


def cut_rows(rows: Rows, n_blocks: int | None) -> list[Rows]:
    """Return one worker's rows cut at tile bounds into ``n_blocks`` parts of about equal work.

    By default there are as few as `MAX_BLOCK_WORK` allows. Raise `InputError` if a part exceeds it.
    Arcs in a file do not count against that, since kernels get only slices of them.
    """
    if n_blocks == 0:
        return []
    n_rows = len(rows.indptr) - 1
    is_held = not is_on_disk(rows.columns)
    if (n_blocks or 1) == 1 and len(rows.columns) * is_held + n_rows <= MAX_BLOCK_WORK:
        return [rows]
    tile_bounds = np.append(np.arange(0, n_rows, _tiles.TILE), n_rows)
    work_before = (
        np.append(on_host(rows.indptr[: -1 : _tiles.TILE]), len(rows.columns)) + tile_bounds
    )
    count = n_blocks or 1
    if n_blocks is None and work_before[-1] > MAX_BLOCK_WORK:
        capacity = MAX_BLOCK_WORK - int(np.diff(work_before).max())
        count = -(-int(work_before[-1]) // max(capacity, MAX_BLOCK_WORK // 16))
    cuts = balanced_cuts(work_before, [1] * count)
    if (
        largest := int(np.diff((work_before if is_held else tile_bounds)[cuts]).max())
    ) > MAX_BLOCK_WORK:
        raise InputError(
            f"a block would hold {largest:,} arcs and vertices, and the limit is "
            f"{MAX_BLOCK_WORK:,}; raise {option('blocks')}, or leave it out"
        )
    return [rows.part(low, high) for low, high in pairwise(tile_bounds[cuts].tolist())]


def work_bounds(indptr: HostArray, shares: list[int]) -> HostArray:
    """Return the bounds of ranges of rows, at tile bounds, with work in proportion to ``shares``.

    They are found by bisection, so that only a few of the offsets are read.
    """
    n_rows, first = len(indptr) - 1, int(indptr[0])
    work = int(indptr[-1]) - first + n_rows
    goals = [first + work * before // sum(shares) for before in accumulate(shares)]
    cuts = [
        bisect_left(range(n_rows), goal, key=lambda row: int(indptr[row]) + row) for goal in goals
    ]
    return _tiles.on_tile_bounds(np.array([0, *cuts[:-1], n_rows]))


def make_block(
    rows: Rows,
    n_vertices: int,
    device: Device,
    scratch: str = "",
    known: DeviceArray = None,
) -> Block:
    """Return rows that are on a device as a block, with their columns renumbered to local indices.

    These overwrite the columns if they can, and otherwise go to memory or, if the columns are on
    disk, to the folder ``scratch``. A block that holds the whole graph needs no new numbers.
    ``known`` has the indices that are local even without an arc; by default the owned ones.
    """
    xp, n_owned, columns = device.xp, len(rows.indptr) - 1, rows.columns
    if n_owned == n_vertices:
        return Block(rows.indptr, columns, rows.weights, xp.arange(n_owned), 0, n_owned).moved(
            read_only
        )
    if columns.dtype == np.uint32 and is_writable(columns):
        neighbors: Any = columns
    elif is_on_disk(columns):
        neighbors = ArrayFile.in_scratch(scratch).allocate(len(columns), np.uint32)
    else:
        neighbors = xp.empty(len(columns), np.uint32)
    known = xp.arange(rows.start, rows.start + n_owned) if known is None else known
    pieces = [*pieces_of(len(columns), columns)]
    seen = chain([known.astype(columns.dtype)], (read(columns[part]) for part in pieces))
    if device.name == "cpu" and n_vertices <= 128 * (len(columns) + n_owned):
        ranked = RankedSet(0, n_vertices)
        for values in seen:
            ranked.add(values)
        ranked.count()
        indices = ranked.members()

        def renumber(part: slice) -> None:
            if is_on_disk(neighbors):
                out = np.empty(part.stop - part.start, np.uint32)
                neighbors[part] = ranked.rank(read(columns[part]), out)
            else:
                ranked.rank(read(columns[part]), neighbors[part])

        device.threads.map(renumber, pieces)
    else:
        indices = distinct_in(xp, seen)
        for part in pieces:
            neighbors[part] = xp.searchsorted(indices, read(columns[part]))
        indices = indices.astype(np.int64)
    first = int(xp.searchsorted(indices, xp.full(1, rows.start))[0])
    block = Block(rows.indptr, neighbors, rows.weights, indices, first, first + n_owned)
    return block.moved(read_only)
