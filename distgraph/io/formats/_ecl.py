"""ECL ``.egr`` files: the counts of vertices and arcs, then a CSR matrix, all little-endian."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import IO

import numpy as np

from distgraph._errors import InputError
from distgraph._types import HostArray
from distgraph.devices._threads import Threads
from distgraph.io._files import File
from distgraph.io._options import ReadOptions
from distgraph.io._source import BATCH_ROWS, Batch, Parts, Piece, Source, checked_shape, narrowed


@dataclass(frozen=True)
class _Layout:
    """The counts and the word size of a file.

    Its words are the two counts, ``n_vertices + 1`` offsets, the neighbours, and perhaps weights.
    """

    n_vertices: int
    n_arcs: int
    index_bytes: int
    weighted: bool

    @classmethod
    def fitting(cls, head: bytes, size: int) -> "_Layout | None":
        """Return the layout for which the counts in ``head`` give the file's size, or None."""
        for width in (4, 8):
            if len(head) >= 2 * width:
                n_vertices, n_arcs = np.frombuffer(head, f"<i{width}", 2).tolist()
                for weighted in (False, True):
                    words = 3 + n_vertices + n_arcs * (1 + weighted)
                    if min(n_vertices, n_arcs) >= 0 and size == width * words:
                        return cls(n_vertices, n_arcs, width, weighted)
        return None

    def words(self, stream: IO[bytes], start: int, count: int) -> HostArray:
        """Return ``count`` integers from the file, beginning at word number ``start``."""
        stream.seek(start * self.index_bytes)
        return np.frombuffer(stream.read(count * self.index_bytes), f"<i{self.index_bytes}")

    def batches(
        self, file: File, low: int, high: int, reads_weights: bool, threads: Threads
    ) -> Iterator[Batch]:
        """Yield the arcs of the vertices ``low:high``."""
        with file.open_seekable() as stream:
            for first in range(low, high, BATCH_ROWS):
                offsets = self.words(stream, 2 + first, min(BATCH_ROWS, high - first) + 1)
                if (
                    offsets[0] < 0
                    or offsets[-1] > self.n_arcs
                    or (offsets[1:] < offsets[:-1]).any()
                ):
                    raise InputError(f"{file.name}: the offsets after vertex {first} are damaged")
                for arc in range(offsets[0], offsets[-1], BATCH_ROWS):
                    count = min(BATCH_ROWS, int(offsets[-1]) - arc)
                    degrees = np.diff(offsets.astype(np.int64).clip(arc, arc + count))
                    sources = np.repeat(np.arange(first, first + len(degrees)), degrees)
                    yield self._batch(file, stream, arc, sources, reads_weights)

    def _batch(
        self, file: File, stream: IO[bytes], arc: int, sources: HostArray, reads_weights: bool
    ) -> Batch:
        start = 3 + self.n_vertices + arc
        targets = self.words(stream, start, len(sources))
        if (outside := (targets < 0) | (targets >= self.n_vertices)).any():
            at = outside.argmax()
            raise InputError(
                f"{file.name}, vertex {sources[at]}: the neighbour {targets[at]} is not "
                f"from 0 to {self.n_vertices - 1}"
            )
        weights = None
        if self.weighted and reads_weights:
            weights = self.words(stream, start + self.n_arcs, len(sources)).astype(np.float64)
        return Batch(narrowed(sources), narrowed(targets), weights)


def looks_like(head: bytes, size: int) -> bool:
    """Return whether a file's first bytes are ECL counts that agree with its size."""
    return _Layout.fitting(head, size) is not None


def plan(file: File, options: ReadOptions) -> Source:
    """Return the plan for reading an ECL file, which workers share by ranges of vertices."""
    with file.open_seekable() as stream:
        layout = _Layout.fitting(stream.read(16), stream.seek(0, io.SEEK_END))
        if layout is None:
            raise InputError(f"{file.name} is not as long as its counts say: it is cut or damaged")
        ends = [layout.words(stream, 2 + vertex, 1)[0] for vertex in (0, layout.n_vertices)]
    if ends != [0, layout.n_arcs]:
        raise InputError(f"{file.name}: the offsets do not run from 0 to {layout.n_arcs}")
    count = options.n_workers if file.seekable else 1
    cuts = [layout.n_vertices * part // count for part in range(count + 1)]
    return Source(
        file.name,
        Parts(
            [
                Piece(partial(layout.batches, file, low, high, options.reads_weights), high - low)
                for low, high in pairwise(cuts)
            ]
        ),
        checked_shape(layout.n_vertices, layout.n_vertices, 0, file.name),
        expected_entries=layout.n_arcs,
        weighted=layout.weighted,
    )
