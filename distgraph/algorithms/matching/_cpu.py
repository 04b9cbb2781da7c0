"""Suitor on the CPU. Threads scan rows for a batch of vertices, then one thread places the bids."""

from functools import partial

import numpy as np

from distgraph._types import HostArray
from distgraph.algorithms._order import edge_hash
from distgraph.algorithms.matching._block import (
    CLOSED,
    NO_ARC,
    NOBODY,
    UNIT_WEIGHT,
    MatchingBlock,
    Suitors,
)
from distgraph.devices._cpu import CpuDevice
from distgraph.devices._jit import inline, kernel, prefetch, select, signed, unsigned
from distgraph.graph._block import Block, arcs_of, first_arc_from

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
_SHORT_ROW = 48
_SLOT_BITS = np.uint64(32)
_SLOT_MASK = np.uint64(2**32 - 1)


class CpuMatching(MatchingBlock):
    device: CpuDevice

    def propose(self) -> None:
        block, state, threads = self.block, self.state, self.device.threads
        queue = np.empty(block.n_owned, np.uint32)
        queue = queue[: _queue_unanswered(block, state, queue)]
        budget = SCANS_PER_ROUND * (len(block.neighbors) + block.n_owned)
        bids = np.empty((max(BATCH, _SERIAL_BATCH), 2), np.int64)
        while threads.count > 1 and len(queue) >= 2 * THREAD_GRAIN and budget > 0:
            losers = []
            for start in range(0, len(queue), BATCH):
                batch = queue[start : start + BATCH]
                choose = partial(self._choose, batch, bids)
                budget -= sum(threads.split(choose, len(batch), THREAD_GRAIN))
                losers.append(batch[: _place_bids(block, state, batch, bids)])
            queue = np.concatenate(losers)
        _propose_in_turn(block, state, queue, bids, budget)

    def _choose(self, batch: HostArray, bids: HostArray, part: slice) -> int:
        return _choose_all(self.block, self.state, batch[part], bids[part])

    def answer(self) -> None:
        block, state, threads = self.block, self.state, self.device.threads
        _take_ghost_bids(block, state, np.empty((_SERIAL_BATCH, 2), np.uint32))
        threads.split(lambda part: _close(block, state, part.start, part.stop), block.n_owned)

    def pair_weights(self) -> HostArray:
        block, choices, weights = self.block, self.state.choices, np.empty(self.block.n_owned)
        self.device.threads.split(
            lambda part: _weigh(block, choices[part], weights[part].view(np.int64)), len(weights)
        )
        return weights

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
    begin, end = arcs_of(block, slot)
    # No edge worse than its own offer can be the vertex's, which spares most lookups.
    best_weight, best_tie = state.offer_weights[slot], state.offer_ties[slot]
    best_arc = NO_ARC
    if len(block.weights) and end - begin <= _SHORT_ROW:
        best_arc = _choose_by_weight(block, state, slot, best_weight)
    if best_arc == NO_ARC:
        for arc in range(begin, end):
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
    state.choices[unsigned(slot - block.first)] = best_arc
    return 1 + signed(end - begin)


@inline
def _choose_by_weight(block: Block, state: Suitors, slot: int, floor: int) -> int:
    """The best arc if weights alone show it, or NO_ARC.

    In a short row, most branches on a weight would be mispredicted. This has none, so all the
    neighbours' offers load at once.
    """
    begin, end = arcs_of(block, slot)
    best, second, best_arc = -1, -1, begin
    for arc in range(begin, end):
        weight = block.weights[arc]
        looked_at = select(weight < floor, np.uint32(slot), block.neighbors[arc])
        weight = select(state.offer_weights[looked_at] > weight, -1, weight)
        best_arc = select(weight > best, arc, best_arc)
        best, second = max(best, weight), max(second, min(best, weight))
    if best == second or _refuses(block, state, block.neighbors[best_arc], slot, best):
        return NO_ARC
    if best == floor and _refuses(block, state, slot, block.neighbors[best_arc], best):
        return NO_ARC
    return signed(best_arc)


@inline
def _bid(block: Block, state: Suitors, holder: int, suitor: int, weight: int) -> int:
    """Make a proposal to an owned vertex. Returns the slot that lost, or one that is no slot."""
    offer, displaced = state.offer_weights[holder], state.offer_ties[holder]
    tie = _tie(state, holder, suitor)
    wins = (weight > offer) | ((weight == offer) & (tie <= displaced))
    state.offer_weights[holder] = max(weight, offer)
    state.offer_ties[holder] = select(wins, tie, displaced)
    return signed(select(wins, displaced, tie) & _SLOT_MASK)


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
def _choose_all(block: Block, state: Suitors, slots: HostArray, bids: HostArray) -> int:
    """Each row of ``bids`` takes an owned holder or NOBODY, and a weight. Returns the work done."""
    work = 0
    for position in range(len(slots)):
        if position + 2 * _FETCH_AHEAD < len(slots):
            prefetch(block.indptr, slots[position + 2 * _FETCH_AHEAD] - block.first)
            soon = block.indptr[slots[position + _FETCH_AHEAD] - block.first]
            for line in range(4):
                prefetch(block.weights, soon + 8 * line)
            prefetch(block.neighbors, soon)
            prefetch(block.neighbors, soon + 16)
            prefetch(state.offer_weights, slots[position + _FETCH_AHEAD])
            prefetch(state.offer_ties, slots[position + _FETCH_AHEAD])
        slot = slots[position]
        work += _choose(block, state, slot)
        arc = state.choices[unsigned(slot - block.first)]
        bids[position, 0], state.targets[slot] = NOBODY, NOBODY
        if arc == NO_ARC:
            continue
        target = block.neighbors[unsigned(arc)]
        if block.first <= target < block.stop:
            state.targets[slot] = signed(target) + block.indices[block.first] - block.first
            bids[position, 0], bids[position, 1] = target, _weight(block, unsigned(arc))
        else:
            state.targets[slot] = block.indices[target]
    return work


@kernel
def _place_bids(block: Block, state: Suitors, slots: HostArray, bids: HostArray) -> int:
    """Write the owned losers over ``slots``, and count them."""
    count = 0
    for position in range(len(slots)):
        if position + 2 * _FETCH_AHEAD < len(slots):
            soon = bids[position + 2 * _FETCH_AHEAD, 0]
            prefetch(state.offer_weights, soon)
            prefetch(state.offer_ties, soon)
            prefetch(state.hashes, soon)
            prefetch(state.hashes, slots[position + 2 * _FETCH_AHEAD])
        if bids[position, 0] != NOBODY:
            loser = _bid(
                block, state, unsigned(bids[position, 0]), slots[position], bids[position, 1]
            )
            slots[count] = loser
            count += unsigned(loser - block.first) < unsigned(block.stop - block.first)
    return count


@kernel
def _propose_in_turn(
    block: Block, state: Suitors, queue: HostArray, bids: HostArray, budget: int
) -> None:
    """Losers wait for the next pass: retrying at once would rescan a hub for every rival."""
    while len(queue) and budget > 0:
        count = 0
        for start in range(0, len(queue), _SERIAL_BATCH):
            batch = queue[start : start + _SERIAL_BATCH]
            budget -= _choose_all(block, state, batch, bids)
            for loser in batch[: _place_bids(block, state, batch, bids)]:
                queue[count] = loser
                count += 1
        queue = queue[:count]


@kernel
def _take_ghost_bids(block: Block, state: Suitors, bids: HostArray) -> None:
    """In stages, so that each stage's loads are under way together."""
    if block.first == block.stop:
        return
    start_index, n_owned = block.indices[block.first], unsigned(block.stop - block.first)
    for low, high in ((0, block.first), (block.stop, len(block.indices))):
        for start in range(low, high, len(bids)):
            listed = count = 0
            for ghost in range(unsigned(start), unsigned(min(start + len(bids), high))):
                row = unsigned(state.targets[ghost] - start_index)
                bids[listed, 0], bids[listed, 1] = signed(row) + block.first, ghost
                listed += (row < n_owned) & (state.offer_weights[ghost] != CLOSED)
            for at in range(listed):
                holder, suitor = bids[at, 0], bids[at, 1]
                bids[count, 0], bids[count, 1] = holder, suitor
                is_new = np.uint32(state.offer_ties[holder]) != suitor
                count += is_new & (state.offer_weights[holder] != CLOSED)
            for at in range(count):
                begin = block.indptr[bids[at, 0] - block.first]
                prefetch(block.neighbors, begin)
                prefetch(block.weights, begin)
                prefetch(block.weights, begin + 8)
            for at in range(count):
                holder, suitor = bids[at, 0], bids[at, 1]
                _bid(
                    block,
                    state,
                    holder,
                    suitor,
                    _weight(block, first_arc_from(block, holder, suitor)),
                )


@kernel
def _close(block: Block, state: Suitors, low: int, high: int) -> None:
    """An offer from a vertex's own target shows a mutual pair."""
    for row in range(unsigned(low), unsigned(high)):
        slot = row + unsigned(block.first)
        if state.offer_weights[slot] == CLOSED:
            continue
        target, suitor = state.targets[slot], np.uint32(state.offer_ties[slot])
        if target == NOBODY or (suitor < len(block.indices) and block.indices[suitor] == target):
            state.offer_weights[slot] = CLOSED


@kernel
def _weigh(block: Block, choices: HostArray, weights: HostArray) -> None:
    for row in range(len(choices)):
        weights[row] = _weight(block, unsigned(max(choices[row], 0))) * (choices[row] != NO_ARC)


@kernel
def _accept(block: Block, state: Suitors, slots: HostArray, mates: HostArray) -> None:
    for position, slot in enumerate(slots):
        state.choices[slot - block.first] = first_arc_from(block, slot, mates[position])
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
