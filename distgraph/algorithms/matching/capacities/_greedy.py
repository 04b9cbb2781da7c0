"""The greedy matching with capacities, which takes each edge in turn if both its ends have room.

In each round, a vertex with room for b more pairs proposes along its b best live edges, as in
b-Suitor, and an edge along which both ends propose is final. No better edge can take its place at
either end.

Khan et al., SIAM J. Sci. Comput. 2016.
"""

from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.algorithms.matching._block import UNMATCHED
from distgraph.algorithms.matching._slices import edge_slices
from distgraph.algorithms.matching._weights import with_weights
from distgraph.algorithms.matching.capacities._rows import (
    PROGRAM,
    Limits,
    State,
    find_limits,
    take_edges,
)
from distgraph.algorithms.matching.capacities._window import LiveEdges, take_in_order
from distgraph.devices._files import read
from distgraph.devices._floats import exact_sum
from distgraph.devices._radix import argsort
from distgraph.engine._job import Arrays
from distgraph.engine._run import Run
from distgraph.engine._solver import Decisions, Items, Tally
from distgraph.graph._block import Block
from distgraph.graph._shard import Shard
from distgraph.primitives.order._order import tie_hashes
from distgraph.primitives.rows._rows import PerBlock, RowStep, editing

_ALL = 2**32 - 1


class Pairing:
    """A matching with capacities that is being built. It is the `Solver` that completes it, too."""

    expected_share = 1 / 16

    def __init__(
        self, run: Run, room: DeviceArray, seed: int | None, minimizes: bool = False
    ) -> None:
        self.run, self._shard = run, run.shard
        self._seed, self._minimizes, self._has_pairs = seed, minimizes, False
        shard, xp = run.shard, run.shard.device.xp
        self.state = State(
            PerBlock(shard.arc_arrays(np.bool_)),
            room.copy(),
            tie_hashes(shard, seed),
            xp.empty(0, np.float64),
            np.False_,
            np.float64(-1 if minimizes else 1),
            np.float64(0),
            np.float64(-np.inf if minimizes else 0),
        )
        kinds = np.float64, np.uint32, np.int64
        self.limits = Limits(*(shard.local_array(0, kind) for kind in kinds))
        self.blocks: list[LiveEdges] = []
        self._room_left = 0

    def complete(self) -> "Pairing":
        """Take edges greedily until none is live, and return this matching."""
        if self._shard.slicing:
            del self.limits
            self._complete_in_slices()
            return self
        self._room_left = int(self._shard.owned(self.state.room).sum())
        self.blocks = [
            LiveEdges(self._shard, self.state, at, self._seed is None)
            for at in range(len(self._shard.blocks))
        ]
        self.run.settle(self)
        del self.limits, self.blocks
        return self

    def _complete_in_slices(self) -> None:
        run, room, rules = self.run, self.state.room, (self._seed, self._minimizes)
        if self._has_pairs:
            run = replace(run, shard=with_weights(self._shard, self._untaken_weights))
        xp, first, found = run.shard.device.xp, int(run.shard.block_bounds[0]), []
        for part in edge_slices(run, room, *rules):
            pairs = Pairing(part, room, *rules).complete().arrays(part.shard, by_vertex=False)
            found.append((pairs["tail"], pairs["mate"]))
            # The slice's own count of room is no use: it closes a vertex that has no arc there.
            ends = xp.searchsorted(pairs["tail"], xp.arange(first, first + run.shard.n_owned + 1))
            run.shard.set_owned(room, run.shard.owned(room) - xp.diff(ends))
        self.run.rounds, self.run.window_edges = run.rounds, run.window_edges
        tails, heads = map(xp.concatenate, zip(*found, strict=True))
        order = run.shard.device.argsort(tails.view(np.uint64))
        self.mark(tails[order], heads[order])

    def _untaken_weights(self, number: int, arcs: slice, block: Block) -> DeviceArray:
        device = self._shard.device
        taken = device.put(read(self.state.taken.arrays[number][arcs]))
        return device.xp.where(taken, np.nan, block.weights if len(block.weights) else 1.0)

    def mark(self, tails: DeviceArray, heads: DeviceArray) -> None:
        """Take the arcs between these indices, whose tails ascend, and leave the room as it is."""
        shard, device, self._has_pairs = self._shard, self._shard.device, True
        for number, arcs, block in shard.parts():
            shift = int(shard.block_bounds[number]) - shard.blocks[number].first
            span = device.put(np.array([block.first, block.stop]) + shift)
            own = slice(*device.get(device.xp.searchsorted(tails, span)).tolist())
            with editing(device, self.state.taken.arrays[number][arcs]) as taken:
                ends = tails[own] - shift, heads[own]
                taken[block.arcs_to(device.xp, *ends, shard.largest_degree)] = True

    def propose(self, state: State, next_scores: DeviceArray) -> None:
        """Find the limits of this worker's vertices, by the scores of ``state``."""
        RowStep(find_limits, PROGRAM)(self._shard, state, self.limits, next_scores)

    def take(self, state: State, salt: int = 0, share: int = _ALL) -> None:
        """Take the edges along which both ends propose, or ``share`` in 2^32 of them."""
        self.run.update_ghosts(*self.limits)
        self._has_pairs = True
        sample = np.uint32(salt), np.uint32(share)
        RowStep(take_edges, PROGRAM)(self._shard, state, self.limits, *sample)

    def sweep(self, stalled: bool) -> None:
        self.propose(self.state, self.state.prices)
        self.take(self.state)

    def publish(self, admit: int, complete: bool) -> Tally:
        self.run.update_ghosts(self.state.room)
        room = self._shard.owned(self.state.room)
        before, self._room_left = self._room_left, int(room.sum())
        counts = [
            before - self._room_left,
            0 if complete else self._shard.device.count(room > 0),
            0,
        ]
        return Tally(*self.run.exchange.allreduce_sum(np.array(counts)).tolist())

    def decide(self, items: Items, in_order: HostArray, blocks: HostArray) -> Decisions:
        pairs = take_in_order(in_order, items.data.reshape(-1, 4)).ravel()
        by_vertex = argsort(pairs.view(np.uint64))
        return Decisions(pairs[by_vertex], pairs[by_vertex ^ 1])

    def arrays(self, shard: Shard, by_vertex: bool) -> Arrays:
        """Return the taken arcs, with their weights in ``shard``.

        With ``by_vertex``, for which no vertex may have two, each owned vertex has one entry.
        """
        xp = shard.device.xp
        columns: list[list[DeviceArray]] = [[], [], []]
        for number, span, block in shard.parts():
            arcs = xp.flatnonzero(shard.device.adopt(read(self.state.taken.arrays[number][span])))
            columns[0].append(block.indices[block.tails_of(xp, arcs)])
            columns[1].append(block.indices[block.neighbors[arcs]])
            columns[2].append(block.weights_of(xp, arcs))
        tails, heads, weights = map(shard.joined, columns, (np.int64, np.int64, np.float64))
        if not by_vertex:
            return {"mate": heads, "weight": weights, "tail": tails}
        mates, own_weights = xp.full(shard.n_owned, UNMATCHED, np.int64), xp.zeros(shard.n_owned)
        rows = tails - int(shard.block_bounds[0])
        mates[rows], own_weights[rows] = heads, weights
        return {"mate": mates, "weight": own_weights}

    def totals(self) -> tuple[int, Fraction]:
        """Return the number of pairs on all workers, and their exact weight."""
        counts, sums = zip(*self.run.exchange.allgather(self._own_totals), strict=True)
        return sum(counts) // 2, sum(sums, Fraction()) / 2

    @cached_property
    def _own_totals(self) -> tuple[int, Fraction]:
        # Workers in one process share this property's lock, so it must not wait for them.
        weights = self._shard.device.get(self.arrays(self._shard, by_vertex=False)["weight"])
        return len(weights), exact_sum(weights)
