"""Building rows that do not fit in memory.

The edges are filed on disk under ranges of buckets that do fit, and each range is then built as
usual and appended to the rows' files. A bucket that is too large by itself is cut into finer ones.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from distgraph._types import HostArray
from distgraph.devices._files import ArrayFile, Spool
from distgraph.devices._segments import FILE_PIECE, offsets_of
from distgraph.devices._threads import Threads
from distgraph.graph._partition import Rows, index_dtype
from distgraph.ingest._csr import Edges, RowBuckets, RowBuilder

_MOST_FILES = 32
_FINER_BITS = 8


class DiskRowBuilder:
    """A `RowBuilder` that holds at most ``n_arcs`` arcs at once, or else those of one row.

    It calls ``before_range(done, next)`` with the arcs that it has sorted, and that it takes next.
    """

    def __init__(
        self,
        buckets: RowBuckets,
        low: int,
        sizes: HostArray,
        weighted: bool,
        n_arcs: int,
        folder: str,
        before_range: Callable[[int, int], None],
    ) -> None:
        self._buckets, self._low, self._sizes, self._weighted = buckets, low, sizes, weighted
        self._n_arcs, self._folder, self._before_range = n_arcs, folder, before_range
        self._lock, self.has_unequal_repeats = threading.Lock(), False
        before, self._cuts = offsets_of(sizes), [0]
        while (at := self._cuts[-1]) < len(sizes):
            self._cuts.append(
                max(at + 1, int(before.searchsorted(before[at] + n_arcs, "right")) - 1)
            )
        counts, dtype = np.diff(before[self._cuts]).tolist(), index_dtype(buckets.n_vertices)
        # Edges of other workers' buckets go to one more range, which is dropped.
        self._ranges = np.repeat(
            np.arange(len(counts) + 1, dtype=np.int32), [*np.diff(self._cuts), 1]
        )
        files = [ArrayFile.in_scratch(folder) for _ in counts[:_MOST_FILES]]
        self._filed, self._n_filed = deque[Edges](), [0] * len(counts)
        for at, count in enumerate(counts):
            allocate = files[at * len(files) // len(counts)].allocate
            ends = allocate(count, dtype), allocate(count, dtype)
            self._filed.append(Edges._make([*ends, allocate(count * weighted, np.float64)]))

    def add(self, edges: Edges) -> None:
        """File these edges under the ranges of their ends. Threads may call this at once."""
        if self._weighted and not len((edges := edges.read()).weights):
            edges = edges._replace(weights=np.ones(len(edges.sources)))
        routed = self._buckets.route(edges.read(), self._ranges, len(self._filed) + 1, self._low)
        for at, (filed, part) in enumerate(zip(self._filed, routed, strict=False)):
            with self._lock:
                start = self._n_filed[at]
                self._n_filed[at] += len(part.sources)
            for column, values in zip(filed, part, strict=True):
                if len(values):
                    column[start : start + len(values)] = values

    def finish(self, threads: Threads, rule: str) -> Rows:
        """Return the sorted rows, whose arcs are on disk. Call it once."""
        start, stop = self._buckets.rows_of(self._low, self._low + len(self._sizes))
        indptr = np.zeros(stop - start + 1, np.int64)
        columns = Spool(self._folder, index_dtype(self._buckets.n_vertices))
        weights, done = Spool(self._folder, np.float64), [0]
        for part in self._parts(threads, rule, done):
            indptr[part.start - start :][: len(part.indptr)] = part.indptr + len(columns)
            columns.append(part.columns)
            weights.append(part.weights)
            del part
        return Rows(start, indptr, columns.array(), weights.array())

    def _parts(self, threads: Threads, rule: str, done: list[int]) -> Iterator[Rows]:
        for (low, high), count in zip(pairwise(self._cuts), self._n_filed, strict=True):
            filed, sizes = self._filed.popleft(), self._sizes[low:high]
            pieces = [
                Edges._make(column[:count][start : start + FILE_PIECE] for column in filed)
                for start in range(0, count, FILE_PIECE)
            ]
            builder: RowBuilder | DiskRowBuilder
            if (size := int(sizes.sum())) > self._n_arcs and self._buckets.shift:
                builder = self._finer(self._low + low, pieces)
            else:
                self._before_range(done[0], size)
                builder = RowBuilder(self._buckets, self._low + low, sizes, self._weighted)
                done[0] += size
            threads.map(builder.add, pieces)
            del filed, pieces
            if isinstance(builder, RowBuilder):
                yield builder.finish(threads, rule)
            else:
                yield from builder._parts(threads, rule, done)
            self.has_unequal_repeats |= builder.has_unequal_repeats

    def _finer(self, bucket: int, pieces: list[Edges]) -> "DiskRowBuilder":
        """Return a builder for one bucket's rows, in smaller buckets."""
        start, stop = self._buckets.rows_of(bucket, bucket + 1)
        finer = self._buckets._replace(shift=max(self._buckets.shift - _FINER_BITS, 0))
        low, high = start >> finer.shift, -(-stop >> finer.shift)
        sizes = np.sum([finer.count_arcs(piece, low, high) for piece in pieces], axis=0)
        rest = self._weighted, self._n_arcs, self._folder, self._before_range
        return DiskRowBuilder(finer, low, sizes, *rest)
