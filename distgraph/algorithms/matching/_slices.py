"""Slices of the edges in the greedy order, each with only those whose ends both have room.

An edge's key is its cost, which is its weight or the negative of that, and then its tie: its hash,
or in natural order its lower index. Both its arcs have that key, and so fall in one slice.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.algorithms.matching._weights import weight_at
from distgraph.devices._jit import inline, kernel, signed, unsigned
from distgraph.engine._run import Run
from distgraph.graph._block import Block, arcs_of
from distgraph.graph._partition import Rows
from distgraph.primitives.order._order import edge_hash, vertex_hashes
from distgraph.primitives.slices._gather import Filter
from distgraph.primitives.slices._slices import in_slices

_Key = tuple[float, int]
_SAMPLES_PER_SLICE, _MOST_SAMPLES = 256, 1 << 13
_MARGIN = 1.15
"""A slice is cut this much short, since one that turns out too large must be cut again."""


def edge_slices(run: Run, room: DeviceArray, seed: int | None, minimizes: bool) -> Iterator[Run]:
    """Yield a run on each slice. The caller must lower ``room``, a local array, for its pairs.

    An edge whose weight is NaN is left out, and so is a negative one unless weights are costs.
    """
    last = (math.inf, 0) if minimizes else (0.0, 2**63 - 1)
    for part in in_slices(run, _ByWeight(run, room, seed, minimizes), (-math.inf, 0), last):
        yield part
        run.update_ghosts(room)
        run.note_open(run.count_all(room > 0))
    run.note_open(0)


class _ByWeight:
    """The `Cutter` of edges, which finds its keys in a sample of the arcs."""

    def __init__(self, run: Run, room: DeviceArray, seed: int | None, minimizes: bool) -> None:
        shard, self._room, self._sign = run.shard, room, 1.0 if minimizes else -1.0
        self._is_natural = seed is None
        self._ties = shard.device.get(
            shard.indices() if seed is None else vertex_hashes(shard, seed)
        )
        self._random = np.random.default_rng(0)

    def weigh(self, run: Run, low: _Key, high: _Key) -> tuple[Sequence[_Key], HostArray]:
        shard = run.shard
        assert shard.slicing
        self._is_free = shard.device.get(self._room > 0)
        n_arcs = shard.n_work - shard.n_owned
        stride = max(shard.slicing.n_arcs // _SAMPLES_PER_SLICE, n_arcs // _MOST_SAMPLES, 1)
        views = zip(shard.blocks, *map(shard.by_block, (self._is_free, self._ties)), strict=True)
        found = (key for view in views for key in self._sample(stride, *view))
        keys = [*sorted((cost, tie + 1) for cost, tie in found if low <= (cost, tie) < high), high]
        return keys, np.minimum(np.arange(1, len(keys) + 1), len(keys) - 1) * (stride * _MARGIN)

    def filter(self, run: Run, low: _Key, limit: _Key) -> Filter:
        scalars = self._is_natural, self._sign, *low, *limit
        return Filter(_copy_edges, self._is_free, [self._ties], scalars)

    def _sample(
        self, stride: int, block: Block, is_free: HostArray, ties: HostArray
    ) -> Iterator[_Key]:
        """Return the keys of one in ``stride`` of a block's arcs between vertices with room."""
        arcs = np.arange(0, len(block.neighbors), stride)
        arcs += self._random.integers(stride, size=len(arcs))
        arcs = arcs[arcs < len(block.neighbors)]
        arcs = arcs[is_free[block.tails_of(np, arcs)]]
        tails, heads = block.tails_of(np, arcs), block.neighbors.take(arcs)
        arcs, tails, heads = (column[is_free[heads]] for column in (arcs, tails, heads))
        weights = block.weights.take(arcs) if len(block.weights) else np.ones(len(arcs))
        _list_ties(ties[tails], ties[heads], self._is_natural, own := np.empty(len(arcs), np.int64))
        return zip((weights * self._sign).tolist(), own.tolist(), strict=True)


@inline
def _tie(one: Any, other: Any, is_natural: bool) -> int:
    return signed(min(one, other)) if is_natural else signed(edge_hash(one, other))


@kernel
def _list_ties(ones: HostArray, others: HostArray, is_natural: bool, ties: HostArray) -> None:
    for at in range(len(ties)):
        ties[at] = _tie(ones[at], others[at], is_natural)


@kernel
def _copy_edges(
    block: Block,
    is_free: HostArray,
    ties: HostArray,
    is_natural: bool,
    sign: float,
    low_cost: float,
    low_tie: int,
    last_cost: float,
    last_tie: int,
    kept: Rows,
) -> int:
    count = unsigned(0)
    for v in range(block.first, block.stop):
        (begin, end), before = arcs_of(block, v), count
        for arc in range(begin, end if is_free[v] else begin):
            cost, neighbor = weight_at(block, arc) * sign, block.neighbors[arc]
            if not low_cost <= cost <= last_cost:
                continue
            is_kept = is_free[neighbor]
            if cost in (low_cost, last_cost):
                tie = _tie(ties[v], ties[neighbor], is_natural)
                is_kept &= (cost > low_cost) | (tie >= low_tie)
                is_kept &= (cost < last_cost) | (tie < last_tie)
            kept.columns[count] = neighbor
            if len(block.weights):
                kept.weights[count] = block.weights[arc]
            count += unsigned(is_kept)
        kept.indptr[v - block.first] = count - before
    return signed(count)
