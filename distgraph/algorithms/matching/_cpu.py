"""The rounds of a matching for one block on the CPU: proposing, closing and listing for the window.

While most vertices' best edges are mutual, an offer costs more than it saves, and placing offers
takes one thread. So offers are kept only once rounds without them stall. A lone block runs such
rounds by itself, and then Suitor to the end.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from distgraph._types import HostArray
from distgraph.algorithms.matching._block import (
    CLOSED,
    NO_ARC,
    NO_SUITOR,
    UNMATCHED,
    MatchingBlock,
    Setup,
)
from distgraph.algorithms.matching._cpu_bidding import propose_until_accepted
from distgraph.algorithms.matching._cpu_offers import Suitors, fit_levels, refuses, weight_of
from distgraph.algorithms.matching._cpu_row_scans import choose_open
from distgraph.devices._cpu import CpuDevice
from distgraph.devices._jit import inline, kernel, prefetch, select, signed, unsigned
from distgraph.engine._outbox_cpu import CpuOutbox
from distgraph.graph._block import Block, arc_to, arcs_of, first_arc_from
from distgraph.graph._shard import Shard
from distgraph.primitives.order._order import edge_hash

VERTICES_PER_THREAD = 1 << 13
FRUITFUL = 1 / 4
"""A round without offers pays if it closes this share of the vertices that scan their rows."""
_SAMPLES = 256
_FETCH_AHEAD = 32
_SHORT_ROW = 16


class CpuMatching(MatchingBlock):
    """The matching of one block on the CPU."""

    device: CpuDevice

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._outbox: CpuOutbox = setup.outbox
        self._no_offers = Suitors(
            *(setup.hashes, setup.targets, self.choices, setup.closed),
            *(np.empty(0, np.int64), np.empty(0, np.uint64), 0, 0),
        )
        self._state = self._no_offers
        self._open, self._scratch = (np.empty(self.block.n_owned, np.uint32) for _ in range(2))
        self._open = self._open[: _list_open(self.block, setup.closed, self._open)]
        self._n_counted = len(self._open)

    @classmethod
    def closed_array(cls, shard: Shard, taken: HostArray | None) -> HostArray:
        return shard.local_array(0, np.uint8) if taken is None else taken * np.uint8(CLOSED)

    @classmethod
    def close_ghosts(cls, shard: Shard, outbox: Any, words: HostArray, closed: HostArray) -> None:
        outbox.store(words, closed, CLOSED)

    def propose(self, stalled: bool) -> None:
        block, threads = self.block, self.device.threads
        if self.setup.is_natural and self.setup.alone and _are_all_tied(block.weights):
            _pair_in_index_order(block, self._state, self._open)
            return
        if self.setup.alone and self._state is self._no_offers and not stalled:
            self._settle_without_offers()
        if self._state is self._no_offers and (stalled or self.setup.alone):
            self._keep_offers()
            queue = self._scratch[: len(self._open)]
            queue[:] = self._open
        else:
            queue = self._select(_unanswered, self._open)
        if self._state is self._no_offers:
            self._choose_open(queue)
        else:
            propose_until_accepted(block, self._state, threads, queue, self.setup.is_natural)
            queue = self._open
        if not self.setup.alone:
            self._outbox.along_arcs(
                self.setup.number, self._select(_proposing_to_ghosts, queue), self._state.targets
            )

    def _choose_open(self, queue: HostArray) -> None:
        block, state, threads = self.block, self._state, self.device.threads
        threads.split(
            lambda part: choose_open(block, state, queue[part]), len(queue), VERTICES_PER_THREAD
        )

    def _settle_without_offers(self) -> None:
        """Run rounds of a lone block while they close a good share of the vertices that scan."""
        if len(self._open) < VERTICES_PER_THREAD or self._mutual_share() < FRUITFUL:
            return
        while len(self._open) >= VERTICES_PER_THREAD:
            self._choose_open(queue := self._select(_unanswered, self._open))
            were_open = len(self._open)
            self._close(everything=False)
            if were_open - len(self._open) < max(FRUITFUL * len(queue), were_open / 16):
                break

    def _mutual_share(self) -> float:
        """Return the share of some sampled vertices whose best edge is also its other end's."""
        sample, targets = self._open[:: len(self._open) // _SAMPLES + 1].copy(), self._state.targets
        self._choose_open(sample)
        others = (sample + targets[sample]).astype(np.uint32)
        self._choose_open(others)
        return float(np.mean(targets[sample] == -targets[others]))

    def close(self, everything: bool) -> None:
        self._close(everything)
        self._outbox.count(self._n_counted - len(self._open), len(self._open))
        self._n_counted = len(self._open)

    def _close(self, everything: bool) -> None:
        def close(part: slice) -> tuple[HostArray, HostArray]:
            own, matched = self._open[part], self._scratch[part]
            n_open, n_matched = _close(self.block, self._state, everything, own, matched)
            return own[:n_open], matched[:n_matched]

        parts = self.device.threads.split(close, len(self._open), VERTICES_PER_THREAD)
        for _, matched in parts:
            self._outbox.to_mirrors(self.setup.number, matched, self._state.levels)
        self._open = self.device.put_together([still_open for still_open, _ in parts])

    def pairs(self) -> tuple[HostArray, HostArray]:
        self._state = self._no_offers
        del self._open, self._scratch
        block = self.block
        mates, weights = (np.empty(block.n_owned, np.int64) for _ in range(2))
        self.device.threads.split(
            lambda part: _list_pairs(block, self._state, part.start, part.stop, mates, weights),
            block.n_owned,
        )
        return mates, weights.view(np.float64)

    def _keep_offers(self) -> None:
        shift, lowest = fit_levels(self.block)
        self._state = self._state._replace(
            offer_weights=self.device.full(self.block.n_local, 0, np.int64),
            offer_ties=self.device.full(self.block.n_local, NO_SUITOR, np.uint64),
            level_shift=shift,
            lowest_level=lowest,
        )

    def _select(self, choose: Callable[..., int], vertices: HostArray) -> HostArray:
        """Return the vertices that the kernel ``choose`` keeps, possibly as a view of scratch."""

        def select_part(part: slice) -> HostArray:
            kept = self._scratch[part]
            return kept[: choose(self.block, self._state, vertices[part], kept)]

        parts = self.device.threads.split(select_part, len(vertices), VERTICES_PER_THREAD)
        return self.device.put_together(parts)

    def accept(self, vertices: HostArray, values: HostArray) -> None:
        _accept(self.block, self._state, vertices, values)

    def _live_edges(self, stride: int, weight: int, hashed: int, capacity: int) -> HostArray:
        edges = np.empty((capacity, 4), np.int64)
        limits = stride, weight, hashed, self.setup.is_natural
        count = _list_live_edges(self.block, self._state, self._open, *limits, edges)
        return (
            edges[:count] if count <= capacity else self._live_edges(stride, weight, hashed, count)
        )


@inline
def _target_of(state: Suitors, v: int) -> int:
    return unsigned(signed(v) + state.targets[v])


@kernel
def _list_open(block: Block, levels: HostArray, listed: HostArray) -> int:
    count = unsigned(0)
    for v in range(block.first, block.stop):
        (begin, end), listed[count] = arcs_of(block, v), v
        count += unsigned((begin < end) & (levels[unsigned(v)] != CLOSED))
    return signed(count)


@kernel
def _are_all_tied(weights: HostArray) -> bool:
    for start in range(0, len(weights), 1024):
        differences = 0
        for weight in weights[start : start + 1024]:
            differences |= weight ^ weights[0]
        if differences or weights[0] < 0:
            return False
    return True


@kernel
def _pair_in_index_order(block: Block, state: Suitors, vertices: HostArray) -> None:
    """Let each free vertex take its lowest free neighbour, which is greedy if all weights tie."""
    for v in vertices:
        begin, end = arcs_of(block, v)
        for arc in range(begin, begin if state.targets[v] else end):
            neighbor = block.neighbors[arc]
            if not state.targets[neighbor] and state.levels[neighbor] != CLOSED:
                offset = signed(neighbor) - signed(v)
                state.targets[v], state.targets[neighbor] = offset, -offset
                # All arcs weigh the same, so any of them gives the pair's weight.
                state.choices[v] = state.choices[neighbor] = arc
                break


@kernel
def _unanswered(block: Block, state: Suitors, vertices: HostArray, kept: HostArray) -> int:
    """Keep the vertices that have made no proposal or whose proposal failed. Return their count."""
    count = unsigned(0)
    for v in vertices:
        target, kept[count] = _target_of(state, v), v
        failed = (target == v) | (state.levels[target] == CLOSED)
        if len(state.offer_weights) and not failed:
            weight = weight_of(block, state.choices[unsigned(v - block.first)])
            failed = refuses(state, target, v, weight)
        count += unsigned(failed)
    return signed(count)


@kernel
def _proposing_to_ghosts(block: Block, state: Suitors, vertices: HostArray, kept: HostArray) -> int:
    count = unsigned(0)
    for v in vertices:
        kept[count], row = v, unsigned(signed(_target_of(state, v)) - block.first)
        count += unsigned(row >= unsigned(block.stop - block.first))
    return signed(count)


@kernel
def _close(
    block: Block, state: Suitors, everything: bool, vertices: HostArray, matched: HostArray
) -> tuple[int, int]:
    """Close what has settled. Return the numbers of vertices still open and newly matched.

    The open ones are written over ``vertices``, and the matched ones to ``matched``.
    """
    n_open = n_matched = unsigned(0)
    for at, v in enumerate(vertices):
        soon = vertices[unsigned(min(at + _FETCH_AHEAD, len(vertices) - 1))]
        prefetch(state.targets, signed(_target_of(state, soon)))
        offset, level = state.targets[v], state.levels[v]
        mutual = (offset != 0) & (state.targets[_target_of(state, v)] == -offset)
        has_mate = mutual | (level == CLOSED)
        closes = has_mate | (offset == 0) | everything
        if everything and not has_mate:
            state.choices[unsigned(v - block.first)] = NO_ARC
        state.levels[v] = select(closes, CLOSED, level)
        vertices[n_open], matched[n_matched] = v, v
        n_open, n_matched = n_open + unsigned(not closes), n_matched + unsigned(has_mate)
    return signed(n_open), signed(n_matched)


@kernel
def _list_pairs(
    block: Block, state: Suitors, low: int, high: int, mates: HostArray, weights: HostArray
) -> None:
    has_ghosts = len(state.targets) > block.stop - block.first
    for row in range(unsigned(low), unsigned(high)):
        arc, mate = state.choices[row], _target_of(state, row + unsigned(block.first))
        index = block.indices[mate] if has_ghosts else block.indices[0] + signed(mate)
        mates[row] = select(arc == NO_ARC, UNMATCHED, index)
        weights[row] = weight_of(block, unsigned(max(arc, 0))) * (arc != NO_ARC)


@kernel
def _accept(block: Block, state: Suitors, vertices: HostArray, mates: HostArray) -> None:
    for at, v in enumerate(vertices):
        arc = state.choices[v - block.first] = arc_to(block, v, mates[at])
        state.targets[v], state.levels[v] = block.neighbors[arc] - v, CLOSED


@kernel
def _list_live_edges(
    block: Block,
    state: Suitors,
    vertices: HostArray,
    stride: int,
    lightest: int,
    last_hash: int,
    is_natural: bool,
    edges: HostArray,
) -> int:
    """Return the number of live edges, and list as many as fit in ``edges``."""
    count = 0
    for v in vertices:
        begin, end = arcs_of(block, v)
        arc = begin + (unsigned(edge_hash(v, np.uint32(1))) * unsigned(stride) >> unsigned(32))
        if stride == 1 and end - begin > _SHORT_ROW:
            arc = unsigned(first_arc_from(block, v, v))
        while arc < end:
            neighbor, weight = block.neighbors[arc], weight_of(block, arc)
            arc += unsigned(stride)
            if weight < lightest or neighbor < v or state.levels[neighbor] == CLOSED:
                continue
            hashed = signed(edge_hash(state.hashes[v], state.hashes[neighbor]))
            hashed = block.indices[v] if is_natural else hashed
            if (weight == lightest and hashed > last_hash) or (
                len(state.offer_weights)
                and (refuses(state, v, neighbor, weight) or refuses(state, neighbor, v, weight))
            ):
                continue
            if count < len(edges):
                edges[count, 0], edges[count, 1] = weight, hashed
                edges[count, 2], edges[count, 3] = block.indices[v], block.indices[neighbor]
            count += 1
    return count
