"""Suitor on the CPU. Threads scan rows for a batch of vertices, then one thread places the bids."""

from functools import partial

import numpy as np

from distgraph._types import HostArray
from distgraph.algorithms._order import edge_hash
from distgraph.algorithms.matching._block import (
    CLOSED,
    NO_ARC,
    NO_SUITOR,
    NOBODY,
    UNIT_WEIGHT,
    MatchingBlock,
    Suitors,
)
from distgraph.devices._cpu import CpuDevice
from distgraph.devices._jit import inline, kernel, prefetch, signed
from distgraph.graph._block import Block

SCANS_PER_ROUND = 8
"""A round stops after scanning the block this many times over, and leaves the rest to the window.

Some weights make Suitor rescan the same long rows over and over.
"""
BATCH = 1 << 16
"""Vertices that choose against the same offers. Larger batches waste more proposals."""
THREAD_GRAIN = 1 << 11
"""Fewer vertices than this are not worth handing to a thread."""
_SERIAL_BATCH = 1 << 11
_FETCH_AHEAD = 8
_SLOT_BITS = np.uint64(32)
_SLOT_MASK = np.uint64(2**32 - 1)


class CpuMatching(MatchingBlock):
    device: CpuDevice

    def propose(self) -> None:
        block, state, threads = self.block, self.state, self.device.threads
        queue = np.empty(block.n_owned, np.uint32)
        queue = queue[: _queue_unanswered(block, state, queue)]
        budget = SCANS_PER_ROUND * (len(block.neighbors) + block.n_owned)
        while threads.count > 1 and len(queue) >= 2 * THREAD_GRAIN and budget > 0:
            losers = []
            for start in range(0, len(queue), BATCH):
                batch = queue[start : start + BATCH]
                choose = partial(self._choose, batch)
                budget -= sum(threads.split(choose, len(batch), THREAD_GRAIN))
                losers.append(batch[: _place_bids(block, state, batch)])
            queue = np.concatenate(losers)
        _propose_in_turn(block, state, queue, budget)

    def _choose(self, batch: HostArray, part: slice) -> int:
        return _choose_all(self.block, self.state, batch[part])

    def answer(self) -> None:
        _answer(self.block, self.state)

    def _pair_up(self, slots: HostArray, mates: HostArray) -> None:
        _accept(self.block, self.state, slots, mates)

    def _list_live_edges(self, edges: HostArray, room: int) -> int:
        return _list_live_edges(self.block, self.state, edges)


@inline
def _weight(block: Block, arc: int) -> int:
    return block.weights[arc] if len(block.weights) else UNIT_WEIGHT


@inline
def _tie(state: Suitors, holder: int, suitor: int) -> np.uint64:
    hashed = edge_hash(state.hashes[holder], state.hashes[suitor])
    return np.uint64(hashed) << _SLOT_BITS | np.uint64(suitor)


@inline
def _refuses(block: Block, state: Suitors, holder: int, suitor: int, weight: int) -> bool:
    """Whether the holder's offer beats the edge from the suitor."""
    if state.offer_weights[holder] != weight:
        return state.offer_weights[holder] > weight
    offer = state.offer_ties[holder]
    if not block.first <= holder < block.stop:
        # A ghost's offer names a slot of another block. On equal hashes its owner decides.
        offer |= _SLOT_MASK
    return offer < _tie(state, holder, suitor)


@inline
def _choose(block: Block, state: Suitors, slot: int) -> int:
    """Point a vertex at its best edge that is not refused. Returns the work done."""
    row = slot - block.first
    begin, end = block.indptr[row], block.indptr[row + 1]
    # No edge worse than its own offer can be the vertex's, which spares most lookups.
    best_weight, best_tie = state.offer_weights[slot], state.offer_ties[slot]
    best_arc = NO_ARC
    for arc in range(np.uint64(begin), np.uint64(end)):
        weight = _weight(block, arc)
        if weight < best_weight:
            continue
        neighbor = block.neighbors[arc]
        if state.offer_weights[neighbor] > weight:
            continue
        tie = _tie(state, slot, neighbor)
        if (weight > best_weight or tie <= best_tie) and not _refuses(
            block, state, neighbor, slot, weight
        ):
            best_weight, best_tie, best_arc = weight, tie, signed(arc)
    state.choices[row] = best_arc
    return 1 + end - begin


@inline
def _bid(block: Block, state: Suitors, holder: int, suitor: int, weight: int) -> int:
    """Make a proposal to an owned vertex. Returns the slot that lost, or NOBODY."""
    if _refuses(block, state, holder, suitor, weight):
        return signed(suitor)
    displaced = state.offer_ties[holder]
    state.offer_weights[holder], state.offer_ties[holder] = weight, _tie(state, holder, suitor)
    return NOBODY if displaced == NO_SUITOR else signed(displaced & _SLOT_MASK)


@inline
def _bid_for_choice(block: Block, state: Suitors, slot: int) -> int:
    """Returns the owned slot that has to choose again, or NOBODY."""
    arc = state.choices[slot - block.first]
    if arc == NO_ARC:
        state.targets[slot] = NOBODY
        return NOBODY
    target = block.neighbors[arc]
    if not block.first <= target < block.stop:
        state.targets[slot] = block.indices[target]
        return NOBODY
    state.targets[slot] = block.indices[slot] + (signed(target) - signed(slot))
    loser = _bid(block, state, target, slot, _weight(block, arc))
    return loser if block.first <= loser < block.stop else NOBODY


@inline
def _arc_to(block: Block, slot: int, neighbor: int) -> int:
    """The arc from an owned slot to one of its neighbours."""
    arc = block.indptr[slot - block.first]
    count = block.indptr[slot - block.first + 1] - arc
    while count > 1:
        half = count >> 1
        arc += half * (block.neighbors[arc + half] <= neighbor)
        count -= half
    return arc


@kernel
def _queue_unanswered(block: Block, state: Suitors, queue: HostArray) -> int:
    """Queue and count the open vertices that have made no proposal, or whose proposal is beaten."""
    count = 0
    for slot in range(block.first, block.stop):
        row = slot - block.first
        if state.offer_weights[slot] == CLOSED or block.indptr[row] == block.indptr[row + 1]:
            continue
        arc = state.choices[row]
        if arc == NO_ARC or _refuses(block, state, block.neighbors[arc], slot, _weight(block, arc)):
            queue[count] = slot
            count += 1
    return count


@kernel
def _choose_all(block: Block, state: Suitors, slots: HostArray) -> int:
    work = 0
    for position in range(len(slots)):
        if position + 2 * _FETCH_AHEAD < len(slots):
            prefetch(block.indptr, slots[position + 2 * _FETCH_AHEAD] - block.first)
            soon = block.indptr[slots[position + _FETCH_AHEAD] - block.first]
            prefetch(block.weights, soon)
            prefetch(block.neighbors, soon)
        work += _choose(block, state, slots[position])
    return work


@kernel
def _place_bids(block: Block, state: Suitors, slots: HostArray) -> int:
    """Write the losers over ``slots``, and count them."""
    count = 0
    for slot in slots:
        loser = _bid_for_choice(block, state, slot)
        if loser != NOBODY:
            slots[count] = loser
            count += 1
    return count


@kernel
def _propose_in_turn(block: Block, state: Suitors, queue: HostArray, budget: int) -> None:
    """Losers wait for the next pass: retrying at once would rescan a hub for every rival."""
    while len(queue) and budget > 0:
        count = 0
        for start in range(0, len(queue), _SERIAL_BATCH):
            batch = queue[start : start + _SERIAL_BATCH]
            budget -= _choose_all(block, state, batch)
            for loser in batch[: _place_bids(block, state, batch)]:
                queue[count] = loser
                count += 1
        queue = queue[:count]


@kernel
def _answer(block: Block, state: Suitors) -> None:
    if block.first == block.stop:
        return
    to_slot = block.first - block.indices[block.first]
    for low, high in ((0, block.first), (block.stop, len(block.indices))):
        for ghost in range(low, high):
            holder = state.targets[ghost] + to_slot
            if (
                block.first <= holder < block.stop
                and state.offer_weights[holder] != CLOSED
                and signed(state.offer_ties[holder] & _SLOT_MASK) != ghost
            ):
                _bid(block, state, holder, ghost, _weight(block, _arc_to(block, holder, ghost)))
    for slot in range(block.first, block.stop):
        target = state.targets[slot] + to_slot
        if state.offer_weights[slot] == CLOSED:
            continue
        if state.targets[slot] != NOBODY and not block.first <= target < block.stop:
            target = signed(block.neighbors[state.choices[slot - block.first]])
        if state.targets[slot] == NOBODY or state.targets[target] == block.indices[slot]:
            state.offer_weights[slot] = CLOSED


@kernel
def _accept(block: Block, state: Suitors, slots: HostArray, mates: HostArray) -> None:
    for position, slot in enumerate(slots):
        state.choices[slot - block.first] = _arc_to(block, slot, mates[position])
        state.targets[slot] = block.indices[mates[position]]
        state.offer_weights[slot] = CLOSED


@kernel
def _list_live_edges(block: Block, state: Suitors, edges: HostArray) -> int:
    """Count the live edges, and list as many as there is room for."""
    count = 0
    for slot in range(block.first, block.stop):
        if state.offer_weights[slot] == CLOSED:
            continue
        for arc in range(block.indptr[slot - block.first], block.indptr[slot - block.first + 1]):
            neighbor, weight = signed(block.neighbors[arc]), _weight(block, arc)
            if (
                neighbor > slot
                and not _refuses(block, state, slot, neighbor, weight)
                and not _refuses(block, state, neighbor, slot, weight)
            ):
                if count < edges.shape[1]:
                    edges[0, count], edges[1, count] = slot, arc
                    edges[2, count] = edge_hash(state.hashes[slot], state.hashes[neighbor])
                count += 1
    return count
