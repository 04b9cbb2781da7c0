"""The GPU's forms of the steps in `_csr`, by CuPy's own sorts and scans.

An arc is one word, with its row in the high half and its column in the low. Arcs are sorted a piece
at a time and filed under ranges of rows, and each range is then sorted by itself. So no step needs
more than a fraction of the blocks' memory for its temporary arrays.
"""

from itertools import pairwise

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.devices import _cupy
from distgraph.devices._cuda import SUM_PROGRAM, CudaDevice
from distgraph.devices._segments import offsets_of, piece_length
from distgraph.devices._threads import Threads
from distgraph.graph._partition import Rows
from distgraph.ingest._csr import ROUNDING, Edges, RowBuckets

_HALF = np.uint64(32)


class CudaRowBuckets(RowBuckets):
    """The buckets of rows, for edges that are on a GPU. There must be under 2^32 vertices."""

    def count_arcs(self, edges: Edges, low: int, high: int) -> HostArray:
        xp, is_arc = _cupy.load(), edges.sources != edges.targets
        if not len(is_arc):  # CuPy refuses to count nothing.
            return np.zeros(high - low, np.int64)
        # Loops are counted past the last bucket.
        buckets = [xp.where(is_arc, end >> self.shift, np.uint32(high)) for end in edges[:2]]
        counts = xp.bincount(xp.concatenate(buckets).view(np.int32), minlength=high + 1)
        return xp.asnumpy(counts[low:high].astype(np.uint32))

    def route(self, edges: Edges, owners: DeviceArray, n_workers: int, low: int = 0) -> list[Edges]:
        xp = _cupy.load()
        one, other = (owners[end >> self.shift] for end in edges[:2])
        crossing = xp.flatnonzero(one != other)
        workers = xp.concatenate([one, other[crossing]])
        order = xp.argsort(workers)
        at = xp.concatenate([xp.arange(len(one)), crossing])[order]
        cuts = xp.searchsorted(workers[order], xp.arange(n_workers + 1, dtype=np.int32))
        routed = [column[at] if len(column) else column for column in edges]
        bounds = pairwise(xp.asnumpy(cuts).tolist())
        return [Edges._make(column[low:high] for column in routed) for low, high in bounds]


class CudaRowBuilder:
    """A builder of the rows in consecutive buckets from ``low``, given their numbers of arcs."""

    def __init__(self, buckets: RowBuckets, low: int, sizes: HostArray, weighted: bool) -> None:
        self._xp, self._weighted = _cupy.load(), weighted
        before = offsets_of(sizes)
        self._length = piece_length(int(before[-1]))
        cuts = np.searchsorted(before, np.arange(0, before[-1], self._length))
        self._first_rows = buckets.first_rows[low + np.union1d(cuts, [0, len(sizes)])]
        self._first_arcs = self._xp.asarray(self._first_rows.astype(np.uint64) << _HALF)
        self._ranges: list[list[list[DeviceArray]]] = [[] for _ in self._first_rows[1:]]
        self._waiting: list[Edges] = []
        self.has_unequal_repeats = False

    def add(self, edges: Edges) -> None:
        """Add the arcs of these edges that fall in its buckets."""
        if self._weighted and not len(edges.weights):
            edges = edges._replace(weights=self._xp.full(len(edges.sources), 1.0))
        self._waiting.append(edges)
        if 2 * sum(len(part.sources) for part in self._waiting) >= self._length:
            self._file_waiting()

    def finish(self, threads: Threads, rule: str) -> Rows:
        """Return the sorted rows, with each arc's repeats merged by the rule. Call it once."""
        self._file_waiting()
        xp, n_arcs = self._xp, 0
        starts, columns, weights = [], [xp.empty(0, np.uint32)], [xp.empty(0, np.float64)]
        for low, high in pairwise(self._first_rows.tolist()):
            parts = self._ranges.pop(0) or [[xp.empty(0, np.uint64)]]
            arcs, *values = self._merged(rule, *map(xp.concatenate, zip(*parts, strict=True)))
            del parts
            firsts = xp.arange(low, high, dtype=np.uint64) << _HALF
            starts.append(xp.searchsorted(arcs, firsts) + n_arcs)
            columns.append(arcs.astype(np.uint32))
            weights += values
            n_arcs += len(arcs)
        indptr = xp.concatenate([*starts, xp.full(1, n_arcs, np.int64)])
        all_columns = xp.concatenate(columns)
        del starts, columns
        return Rows(int(self._first_rows[0]), indptr, all_columns, xp.concatenate(weights))

    def _file_waiting(self) -> None:
        if not self._waiting:
            return
        xp = self._xp
        sources, targets, weights = map(xp.concatenate, zip(*self._waiting, strict=True))
        self._waiting = []
        kept = xp.flatnonzero(sources != targets)
        one, other = (end[kept].astype(np.uint64) for end in (sources, targets))
        arcs = xp.concatenate([one << _HALF | other, other << _HALF | one])
        order = xp.argsort(arcs)
        # Adding zero turns -0.0 into 0.0, so equal weights have equal bits.
        values = [xp.concatenate([weights[kept] + 0.0] * 2)[order]] if self._weighted else []
        arcs = arcs[order]
        cuts = pairwise(xp.asnumpy(xp.searchsorted(arcs, self._first_arcs)).tolist())
        for parts, (low, high) in zip(self._ranges, cuts, strict=True):
            if low < high:  # A copy can be freed by itself.
                parts.append([column[low:high].copy() for column in (arcs, *values)])

    def _merged(self, rule: str, arcs: DeviceArray, *weights: DeviceArray) -> list[DeviceArray]:
        """Return the distinct arcs in order, and each one's merged weight if there are weights."""
        xp = self._xp
        if not weights or not len(arcs):
            return [xp.unique(arcs)]
        # A float's bits order as it does, once a negative one has its other bits flipped.
        bits = weights[0].view(np.int64)
        order = xp.argsort(bits ^ (bits >> 63 & np.int64(2**63 - 1)))
        order = order[xp.argsort(arcs[order], kind="stable")]
        arcs = arcs[order]
        is_bound = xp.concatenate([xp.full(1, True), arcs[1:] != arcs[:-1], xp.full(1, True)])
        ends = xp.flatnonzero(is_bound[1:])
        if rule != "sum":
            least, largest = weights[0][order[is_bound[:-1]]], weights[0][order[ends]]
            self.has_unequal_repeats |= bool((largest - least > ROUNDING * abs(largest)).max())
            return [arcs[ends], largest if rule == "max" else least]
        totals, count = xp.empty(len(ends), np.float64), np.int64(len(ends))
        CudaDevice().launch(
            SUM_PROGRAM, "sum_runs", len(ends), weights[0][order], ends, count, totals
        )
        return [arcs[ends], totals]
