"""Building sorted CSR rows without repeats from edges in any order.

Arcs are first spread over buckets of consecutive rows, small enough for the cache, and each bucket
is then radix-sorted by itself. An arc is packed in one 64-bit word: its row within the bucket in
the high bits, and its column in the low bits.
"""

import threading
from typing import Any, NamedTuple, Self

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.devices._files import read
from distgraph.devices._jit import (
    allocating_kernel,
    inline,
    kernel,
    select,
    signed,
    unsigned,
)
from distgraph.devices._radix import DIGIT_BITS, radix_sort
from distgraph.devices._segments import offsets_of
from distgraph.devices._threads import Threads
from distgraph.graph import _tiles
from distgraph.graph._partition import Rows, index_dtype
from distgraph.ingest._stash import kept_like
from distgraph.io._options import DUPLICATES

_ARCS_PER_BUCKET = 1 << 15
_BUCKETS_PER_WORKER = 256
_MAX_BUCKETS = 1 << 20
ROUNDING = 1e-12
"""Weights within this share of each other count as equal, as in a computed symmetric matrix."""
_MAX, _SUM = map(DUPLICATES.index, ("max", "sum"))


class Edges(NamedTuple):
    """Edges as pairs of vertex indices. They may include loops, which give no arcs."""

    sources: HostArray
    targets: HostArray
    weights: HostArray
    """Empty when every weight is 1."""

    def read(self) -> "Edges":
        """Return these edges in memory, if they are on disk."""
        return Edges._make(map(read, self))

    def kept_like(self, old: "Edges") -> "Edges":
        """Return these edges on disk if those that they replace are."""
        return Edges._make(kept_like(old.sources, column) for column in self)

    def kept(self, xp: Any, mask: DeviceArray) -> "Edges":
        """Return the edges for which the mask is true. ``xp`` is NumPy or CuPy."""
        if len(at := xp.flatnonzero(mask)) == len(mask):
            return self
        return Edges._make(column[at] if len(column) else column for column in self)


class RowBuckets(NamedTuple):
    """The buckets of rows. Bucket ``b`` has ``2**shift`` rows from ``b << shift``."""

    n_vertices: int
    shift: int
    column_bits: int

    @classmethod
    def fitting(cls, n_vertices: int, n_edges: int, n_workers: int) -> Self:
        """Return buckets that on average fit the cache, and are many enough to share evenly."""
        wanted = max(2 * n_edges // _ARCS_PER_BUCKET, _BUCKETS_PER_WORKER * n_workers)
        column_bits = n_vertices.bit_length()
        # Workers get whole buckets, so a bucket must hold whole tiles.
        shift = max(n_vertices // min(wanted, _MAX_BUCKETS), _tiles.TILE - 1).bit_length()
        return cls(n_vertices, min(shift, 63 - column_bits), column_bits)

    @property
    def first_rows(self) -> HostArray:
        """The first row of each bucket, and the number of vertices."""
        return np.append(np.arange(0, self.n_vertices, 1 << self.shift), self.n_vertices)

    def rows_of(self, low: int, high: int) -> tuple[int, int]:
        """Return the bounds of the rows in the buckets ``low:high``."""
        return min(low << self.shift, self.n_vertices), min(high << self.shift, self.n_vertices)

    def count_arcs(self, edges: Edges, low: int, high: int) -> HostArray:
        """Return how many arcs the edges put into each of the buckets ``low:high``."""
        counts = np.zeros(high - low, np.int64)
        if len(counts):
            _count_arcs(edges.read(), self.shift, low, counts)
        return counts

    def route(self, edges: Edges, owners: HostArray, n_workers: int, low: int = 0) -> list[Edges]:
        """Return, for each worker, the edges with an end in one of its buckets, less any loops.

        ``owners[b]`` is the worker that owns bucket ``low + b``. The last one owns all others too.
        """
        bounds, routed = _route(edges.read(), self.shift, low, owners, n_workers)
        return [
            Edges._make(column[bounds[worker] : bounds[worker + 1]] for column in routed)
            for worker in range(n_workers)
        ]


class RowBuilder:
    """A builder of the rows in consecutive buckets from ``low``, given their numbers of arcs."""

    def __init__(self, buckets: RowBuckets, low: int, sizes: HostArray, weighted: bool) -> None:
        self._buckets = buckets
        self._low, self._high = low, low + len(sizes)
        self._bounds = offsets_of(sizes)
        self._cursors = self._bounds[:-1].copy()
        self._lock = threading.Lock()
        self.has_unequal_repeats = False
        self._arcs = np.empty(self._bounds[-1], np.uint64)
        self._weights = np.empty(self._bounds[-1] if weighted else 0)

    def add(self, edges: Edges) -> None:
        """Add the arcs of these edges that fall in its buckets. Threads may call this at once."""
        counts = self._buckets.count_arcs(edges := edges.read(), self._low, self._high)
        with self._lock:
            cursors = self._cursors.copy()
            self._cursors += counts
        _, shift, column_bits = self._buckets
        _spread(edges, shift, column_bits, self._low, cursors, self._arcs, self._weights)

    def finish(self, threads: Threads, rule: str) -> Rows:
        """Return the sorted rows, with each arc's repeats merged by the rule. Call it once."""
        n_vertices, shift, column_bits = self._buckets
        start, stop = self._buckets.rows_of(self._low, self._high)
        arcs, weights, bounds = self._arcs, self._weights, self._bounds
        del self._arcs, self._weights
        indptr = np.zeros(stop - start + 1, np.int64)
        ends = np.empty(len(bounds) - 1, np.int64)

        def sort(part: slice) -> None:
            degrees = indptr[1 + (part.start << shift) :]
            part_bounds = bounds[part.start : part.stop + 1]
            buffers = arcs, weights, part_bounds, degrees, ends[part]
            if _sort_and_merge(buffers, shift, column_bits, DUPLICATES.index(rule)):
                self.has_unequal_repeats = True

        threads.split(sort, len(ends), grain=16)
        np.cumsum(indptr, out=indptr)
        # Closing the gaps and narrowing in place keeps the peak at what the unsorted arcs took.
        dtype = np.dtype(index_dtype(n_vertices))
        n_arcs = int(indptr[-1])
        _close_gaps(arcs, weights, bounds, ends, column_bits, arcs.view(dtype))
        arcs.resize(-(-n_arcs * dtype.itemsize // 8), refcheck=False)
        weights.resize(min(n_arcs, len(weights)), refcheck=False)
        return Rows(start, indptr, arcs.view(dtype)[:n_arcs], weights)


@kernel
def _count_arcs(edges: Edges, shift: int, low: int, counts: HostArray) -> None:
    for at in range(len(edges.sources)):
        source, target = signed(edges.sources[at]), signed(edges.targets[at])
        if source != target:
            for row in (source, target):
                bucket = unsigned((row >> shift) - low)
                is_here = bucket < unsigned(len(counts))
                counts[bucket * unsigned(is_here)] += is_here


@inline
def _owner_of(row: int, shift: int, low: int, owners: HostArray) -> int:
    return owners[min(unsigned((signed(row) >> shift) - low), unsigned(len(owners) - 1))]


@allocating_kernel
def _route(
    edges: Edges, shift: int, low: int, owners: HostArray, n_workers: int
) -> tuple[HostArray, Edges]:
    sources, targets, weights = edges
    # Entry w + 1 ends as the start of worker w + 1, having served as the cursor of worker w.
    bounds = np.zeros(n_workers + 2, np.int64)
    for at in range(len(sources)):
        one = _owner_of(sources[at], shift, low, owners)
        other = _owner_of(targets[at], shift, low, owners)
        bounds[one + 2] += sources[at] != targets[at]
        bounds[other + 2] += one != other
    for worker in range(n_workers):
        bounds[worker + 2] += bounds[worker + 1]
    total = bounds[-1]
    # An edge within one worker writes its second copy to a spare last entry, to avoid a branch.
    routed = Edges(
        np.empty(total + 1, sources.dtype),
        np.empty(total + 1, sources.dtype),
        np.empty(total + 1 if len(weights) else 0),
    )
    for at in range(len(sources)):
        if sources[at] == targets[at]:
            continue
        one = _owner_of(sources[at], shift, low, owners)
        other = _owner_of(targets[at], shift, low, owners)
        cursors = (
            unsigned(bounds[one + 1]),
            unsigned(select(one == other, total, bounds[other + 1])),
        )
        bounds[one + 1] += 1
        bounds[other + 1] += one != other
        for cursor in cursors:
            routed.sources[cursor], routed.targets[cursor] = sources[at], targets[at]
            if len(weights):
                routed.weights[cursor] = weights[at]
    return bounds, routed


@kernel
def _spread(
    edges: Edges,
    shift: int,
    column_bits: int,
    low: int,
    cursors: HostArray,
    arcs: HostArray,
    weights: HostArray,
) -> None:
    """Write each edge's two packed arcs at their buckets' cursors, skipping other workers' arcs."""
    row_mask = (1 << shift) - 1
    for at in range(len(edges.sources)):
        source, target = signed(edges.sources[at]), signed(edges.targets[at])
        if source == target:
            continue
        for row, column in ((source, target), (target, source)):
            bucket = np.uint64((row >> shift) - low)
            if bucket < np.uint64(len(cursors)):
                cursor = np.uint64(cursors[bucket])
                cursors[bucket] += 1
                arcs[cursor] = (row & row_mask) << column_bits | column
                if len(weights):
                    weights[cursor] = edges.weights[at] if len(edges.weights) else 1.0


@inline
def _ascending_sum(values: HostArray, low: int, high: int) -> float:
    """Return the sum of some values, which this sorts in place by Shell's method."""
    gap = high - low if high - low > 2 else 0
    while gap > 1:
        gap = max(gap * 5 // 11, 1) if gap > 12 else 1
        for at in range(low + gap, high):
            value, to = values[at], at
            while to - gap >= low and values[to - gap] > value:
                values[to], to = values[to - gap], to - gap
            values[to] = value
    total = 0.0
    for at in range(low, high):
        total += values[at]
    return total


@inline
def _merged(values: HostArray, low: int, high: int, rule: int) -> tuple[float, bool]:
    """Return the weight that some repeats merge to, and whether that drops an unequal one."""
    if rule == _SUM:
        return _ascending_sum(values, low, high), False
    least = largest = values[low]
    for at in range(low + 1, high):
        least, largest = min(least, values[at]), max(largest, values[at])
    return largest if rule == _MAX else least, largest - least > ROUNDING * abs(largest)


@allocating_kernel
def _sort_and_merge(
    buffers: tuple[HostArray, ...], shift: int, column_bits: int, rule: int
) -> bool:
    """Sort each bucket and merge its repeats in place. Fill in ``degrees`` and the new ``ends``.

    Return whether any repeats were unequal.
    """
    arcs, weights, bounds, degrees, ends = buffers
    weighted, any_unequal = len(weights) > 0, False
    largest = 0
    for bucket in range(len(ends)):
        largest = max(largest, bounds[bucket + 1] - bounds[bucket])
    spare_arcs, spare_weights = np.empty(largest, np.uint64), np.empty(largest * weighted)
    cursors = np.empty(1 << DIGIT_BITS, np.uint64)
    for bucket in range(len(ends)):
        begin, size = bounds[bucket], bounds[bucket + 1] - bounds[bucket]
        keys, values = arcs[begin : begin + size], weights[begin : begin + size]
        if radix_sort(keys, values, spare_arcs, spare_weights, range(shift + column_bits), cursors):
            keys, values = spare_arcs, spare_weights
        end, low = begin, 0
        for at in range(size):
            if at + 1 == size or keys[at] != keys[at + 1]:
                arcs[end] = keys[at]
                degrees[(bucket << shift) + signed(keys[at] >> np.uint64(column_bits))] += 1
                if weighted and at == low:
                    weights[end] = values[at]
                elif weighted:
                    weights[end], is_unequal = _merged(values, low, at + 1, rule)
                    any_unequal |= is_unequal
                end, low = end + 1, at + 1
        ends[bucket] = end
    return any_unequal


@kernel
def _close_gaps(
    arcs: HostArray,
    weights: HostArray,
    bounds: HostArray,
    ends: HostArray,
    column_bits: int,
    columns: HostArray,
) -> None:
    """Move the merged buckets together, keeping only columns. ``columns`` overlays ``arcs``."""
    mask = np.uint64((1 << column_bits) - 1)
    cursor = 0
    for bucket in range(len(ends)):
        for at in range(bounds[bucket], ends[bucket]):
            columns[cursor] = arcs[at] & mask
            if len(weights):
                # Adding zero turns -0.0 into 0.0, so equal weights have equal bits.
                weights[cursor] = weights[at] + 0.0
            cursor += 1
