"""Synthetic graphs. An edge depends only on its number and the seed, so any worker can make it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pyarrow as pa

from distgraph._types import HostArray
from distgraph.devices._jit import allocating_kernel, inline, signed
from distgraph.devices._threads import Threads
from distgraph.graph._arrow import to_arrow
from distgraph.graph._hashing import splitmix64
from distgraph.io._source import BATCH_ROWS, Batch, Parts, Piece, Source, checked_shape, narrowed

# Graph500's quadrant probabilities 0.57, 0.19, 0.19 and 0.05, as running sums out of 2^16.
_RMAT_BOUNDS = (37356, 49807, 62259)


@dataclass(frozen=True, kw_only=True)
class Generator(ABC):
    """A synthetic graph, whose edges are drawn in independent chunks of `BATCH_ROWS`."""

    seed: int = 0
    weighted: bool = True

    @property
    @abstractmethod
    def n_vertices(self) -> int: ...

    @property
    @abstractmethod
    def n_draws(self) -> int:
        """How many edges are drawn. Some may be loops or repeats, or lead outside a grid."""

    @abstractmethod
    def _ends(self, start: int, stop: int) -> tuple[HostArray, HostArray]: ...

    def as_source(self, n_workers: int) -> Source:
        """Return the plan in which each worker generates every ``n_workers``-th chunk."""
        shares = [range(self.n_chunks)[worker::n_workers] for worker in range(n_workers)]
        return Source(
            "the generated graph",
            Parts([Piece(partial(self._batches, share), len(share)) for share in shares]),
            checked_shape(self.n_vertices, self.n_vertices, 0, "generate"),
            expected_entries=self.n_draws,
            weighted=self.weighted,
        )

    @property
    def n_chunks(self) -> int:
        return -(-self.n_draws // BATCH_ROWS)

    def _columns(self, chunk: int) -> list[HostArray]:
        start, stop = (min(number * BATCH_ROWS, self.n_draws) for number in (chunk, chunk + 1))
        ends = self._ends(start, stop)
        return [*ends, _weights(*ends, np.uint64(self.seed))] if self.weighted else [*ends]

    def table(self, chunk: int) -> pa.Table:
        """Return one chunk's edges as the columns source, target and, if weighted, weight."""
        columns = [to_arrow(column) for column in self._columns(chunk)]
        return pa.Table.from_arrays(columns, ["source", "target", "weight"][: len(columns)])

    def _batches(self, chunks: range, threads: Threads) -> Iterator[Batch]:
        for sources, targets, *weights in threads.stream(self._columns, chunks):
            yield Batch(narrowed(sources), narrowed(targets), weights[0] if weights else None)


@dataclass(frozen=True)
class Rmat(Generator):
    """Graph500's R-MAT graph on ``2**scale`` vertices, with the ids scrambled."""

    scale: int
    edge_factor: int = 16

    @property
    def n_vertices(self) -> int:
        return 1 << self.scale

    @property
    def n_draws(self) -> int:
        return self.edge_factor << self.scale

    def _ends(self, start: int, stop: int) -> tuple[HostArray, HostArray]:
        return _rmat_ends(start, stop, self.scale, np.uint64(self.seed))


@dataclass(frozen=True)
class Uniform(Generator):
    """A graph on ``count`` vertices with uniformly random edges and mean degree near ``degree``."""

    count: int
    degree: int = 16

    @property
    def n_vertices(self) -> int:
        return self.count

    @property
    def n_draws(self) -> int:
        return self.count * self.degree // 2

    def _ends(self, start: int, stop: int) -> tuple[HostArray, HostArray]:
        return _uniform_ends(start, stop, np.uint64(self.count), np.uint64(self.seed))


@dataclass(frozen=True)
class Grid(Generator):
    """A grid with these side lengths. ``diagonals`` gives the 9-point or 27-point stencil."""

    sides: tuple[int, ...]
    diagonals: bool = False

    @property
    def n_vertices(self) -> int:
        return math.prod(self.sides)

    @property
    def n_draws(self) -> int:
        return self.n_vertices * len(self._steps)

    @property
    def _steps(self) -> HostArray:
        """The coordinate offsets from a vertex to its neighbours of higher index."""
        steps = [
            step for step in product((-1, 0, 1), repeat=len(self.sides)) if step > (0,) * len(step)
        ]
        return np.array([step for step in steps if self.diagonals or np.count_nonzero(step) == 1])

    def _ends(self, start: int, stop: int) -> tuple[HostArray, HostArray]:
        steps = self._steps
        sources, moves = np.divmod(np.arange(start, stop), len(steps))
        points = np.column_stack(np.unravel_index(sources, self.sides)) + steps[moves]
        inside = ((points >= 0) & (points < self.sides)).all(axis=1)
        return sources[inside], np.asarray(
            np.ravel_multi_index(tuple(points[inside].T), self.sides)
        )


@inline
def _scrambled(vertex: int, scale: int) -> int:
    """Return a vertex's image under a fixed permutation of the numbers with ``scale`` bits."""
    mask = (1 << scale) - 1
    for multiplier in (0x2545F4914F6CDD1D, 0x5851F42D4C957F2D):
        vertex = (vertex * multiplier + 1) & mask
        vertex ^= vertex >> (scale // 2 + 1)
    return vertex


@allocating_kernel
def _rmat_ends(start: int, stop: int, scale: int, seed: np.uint64) -> tuple[HostArray, HostArray]:
    sources, targets = np.empty(stop - start, np.int64), np.empty(stop - start, np.int64)
    first, second, third = _RMAT_BOUNDS
    for at in range(stop - start):
        bits = splitmix64(seed) ^ np.uint64(start + at)
        source = target = 0
        for level in range(scale):
            if level % 4 == 0:
                bits = splitmix64(bits)
            draw = signed(bits >> np.uint64(16 * (level % 4))) & 0xFFFF
            source = 2 * source + (draw >= second)
            target = 2 * target + ((draw >= first) ^ (draw >= second) ^ (draw >= third))
        sources[at], targets[at] = _scrambled(source, scale), _scrambled(target, scale)
    return sources, targets


@allocating_kernel
def _uniform_ends(
    start: int, stop: int, count: np.uint64, seed: np.uint64
) -> tuple[HostArray, HostArray]:
    sources, targets = np.empty(stop - start, np.int64), np.empty(stop - start, np.int64)
    for at in range(stop - start):
        bits = splitmix64(splitmix64(seed) ^ np.uint64(start + at))
        sources[at], targets[at] = bits % count, splitmix64(bits) % count
    return sources, targets


@allocating_kernel
def _weights(sources: HostArray, targets: HostArray, seed: np.uint64) -> HostArray:
    """Return weights that are uniform in (0, 1], and the same for every copy of an edge."""
    weights = np.empty(len(sources))
    for at in range(len(sources)):
        low, high = min(sources[at], targets[at]), max(sources[at], targets[at])
        bits = splitmix64(splitmix64(splitmix64(~seed) ^ np.uint64(low)) ^ np.uint64(high))
        weights[at] = signed((bits >> np.uint64(11)) + np.uint64(1)) * 2.0**-53
    return weights
