"""Building rows that do not fit in memory.

The edges are filed on disk under ranges of buckets that do fit, and each range is then built as
usual and appended to the rows' files. A bucket that is too large by itself is cut into finer ones.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from distgraph._types import HostArray
from distgraph.devices._files import ArrayFile, Spool
from distgraph.devices._memory import release_freed
from distgraph.devices._segments import FILE_PIECE, offsets_of
from distgraph.devices._threads import Threads, one_ahead
from distgraph.graph._partition import Rows, index_dtype
from distgraph.ingest._csr import Edges, RowBuckets, RowBuilder

_MOST_FILES = 32
_FINER_BITS = 8


class Workspace(NamedTuple):
    """What a builder may use, and whom it tells."""

    n_arcs: int
    """The most arcs in a range, unless it is one row. Two ranges are in memory at a time."""
    folder: str
    require: Callable[[int], None]
    """Raises unless there is room for a row with so many arcs."""
    report: Callable[[str, float], None]
    """Is told a step, and the share of it that is done."""


class DiskRowBuilder:
    """A `RowBuilder` whose arcs are on disk."""

    def __init__(
        self, buckets: RowBuckets, low: int, sizes: HostArray, weighted: bool, space: Workspace
    ) -> None:
        self._buckets, self._low, self._sizes, self._weighted = buckets, low, sizes, weighted
        self.space, self._lock, self.has_unequal_repeats = space, threading.Lock(), False
        before, self._cuts = offsets_of(sizes), [0]
        while (at := self._cuts[-1]) < len(sizes):
            self._cuts.append(
                max(at + 1, int(before.searchsorted(before[at] + space.n_arcs, "right")) - 1)
            )
        counts, dtype = np.diff(before[self._cuts]).tolist(), index_dtype(buckets.n_vertices)
        # Edges of other workers' buckets go to one more range, which is dropped.
        self._ranges = np.repeat(
            np.arange(len(counts) + 1, dtype=np.int32), [*np.diff(self._cuts), 1]
        )
        files = [ArrayFile.in_scratch(space.folder) for _ in counts[:_MOST_FILES]]
        self._filed, self._n_filed = deque[Edges](), [0] * len(counts)
        for at, count in enumerate(counts):
            allocate = files[at * len(files) // len(counts)].allocate
            ends = allocate(count, dtype), allocate(count, dtype)
            self._filed.append(Edges._make([*ends, allocate(count * weighted, np.float64)]))

    def add(self, edges: Edges) -> None:
        """File these edges under the ranges of their ends. Threads may call this at once."""
        if self._weighted and not len(edges.weights):
            edges = edges._replace(weights=np.ones(len(edges.sources)))
        routed = self._buckets.route(edges, self._ranges, len(self._filed) + 1, self._low)
        for at, (filed, part) in enumerate(zip(self._filed, routed, strict=False)):
            with self._lock:
                start = self._n_filed[at]
                self._n_filed[at] += len(part.sources)
            for column, values in zip(filed, part, strict=True):
                if len(values):
                    column[start : start + len(values)] = values

    def finish(self, threads: Threads, rule: str) -> Rows:
        """Return the sorted rows, whose arcs are on disk. Call it once."""
        release_freed()  # The ranges would not reuse what the edges took.
        start, stop = self._buckets.rows_of(self._low, self._low + len(self._sizes))
        indptr = np.zeros(stop - start + 1, np.int64)
        columns = Spool(self.space.folder, index_dtype(self._buckets.n_vertices))
        weights = Spool(self.space.folder, np.float64)
        for part in self._parts(threads, rule):
            indptr[part.start - start :][: len(part.indptr)] = part.indptr + len(columns)
            columns.append(part.columns)
            weights.append(part.weights)
            self.space.report(
                "sorting", (part.start + len(part.indptr) - 1 - start) / max(stop - start, 1)
            )
            del part
        return Rows(start, indptr, columns.array(), weights.array())

    def _parts(self, threads: Threads, rule: str) -> Iterator[Rows]:
        steps = [partial(self._filled, threads, at) for at in range(len(self._filed))]
        for builder in one_ahead(steps):
            if isinstance(builder, RowBuilder):
                yield builder.finish(threads, rule)
            else:
                yield from builder._parts(threads, rule)
            self.has_unequal_repeats |= builder.has_unequal_repeats

    def _filled(self, threads: Threads, at: int) -> "RowBuilder | DiskRowBuilder":
        """Return a builder that has the edges of the next range, which has this number."""
        filed, count, (low, high) = (
            self._filed.popleft(),
            self._n_filed[at],
            self._cuts[at : at + 2],
        )
        pieces = [
            Edges._make(column[:count][start : start + FILE_PIECE] for column in filed)
            for start in range(0, count, FILE_PIECE)
        ]
        is_large = (n_arcs := int(self._sizes[low:high].sum())) > self.space.n_arcs
        if is_large and self._buckets.shift:
            builder: RowBuilder | DiskRowBuilder = self._finer(self._low + low, pieces)
        else:
            self.space.require(n_arcs * is_large)
            builder = RowBuilder(
                self._buckets, self._low + low, self._sizes[low:high], self._weighted
            )
        threads.map(builder.add, pieces)
        return builder

    def _finer(self, bucket: int, pieces: list[Edges]) -> "DiskRowBuilder":
        """Return a builder for one bucket's rows, in smaller buckets."""
        start, stop = self._buckets.rows_of(bucket, bucket + 1)
        finer = self._buckets._replace(shift=max(self._buckets.shift - _FINER_BITS, 0))
        low, high = start >> finer.shift, -(-stop >> finer.shift)
        sizes = np.sum([finer.count_arcs(piece, low, high) for piece in pieces], axis=0)
        return DiskRowBuilder(finer, low, sizes, self._weighted, self.space)
