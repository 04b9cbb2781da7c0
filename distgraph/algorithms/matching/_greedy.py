"""Half-approximate maximum-weight matching by the Suitor algorithm.

Returns the matching that a greedy pass over the edges, heaviest first, would give. A vertex
proposes along its best edge that the other end's offer does not beat. All its better edges are then
out of that matching, so two vertices that propose to each other are final.

An offer that is not known can waste a proposal but never lose one. So offers stay in their block:
a proposal to a ghost goes to its owner alone, and of a ghost a block hears only that it has closed.

Manne and Halappanavar, IPDPS 2014; Naim et al., HiPC 2015.
"""

from functools import partial

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.algorithms.matching._block import UNMATCHED, MatchingBlock, Setup
from distgraph.algorithms.matching._cpu import CpuMatching
from distgraph.algorithms.matching._slices import edge_slices
from distgraph.algorithms.matching._variants import VARIANTS, variant_for
from distgraph.devices._jit import allocating_kernel, prefetch, signed
from distgraph.devices._radix import argsort
from distgraph.engine._run import Run
from distgraph.engine._solver import Decisions, Items, Tally
from distgraph.graph._hashing import cell_of, first_cell, table_size
from distgraph.primitives.order._order import tie_hashes

_NO_OFFSET = 2**31 - 1
_FETCH_AHEAD = 12


def greedy_matching(
    run: Run, seed: int | None, variant: str, taken: DeviceArray | None = None
) -> tuple[DeviceArray, DeviceArray]:
    """Return each owned vertex's mate or UNMATCHED, and its pair's weight or 0.

    ``taken`` is a local array that says which vertices to leave out. With no ``seed``, ties go by
    index.
    """
    if run.shard.slicing:
        return _in_slices(run, seed, variant, taken)
    shard, solver = run.shard, _SuitorSolver(run, seed, variant, taken)
    run.settle(solver)
    pairs = shard.device.run_all([block.pairs for block in solver.blocks])
    mates = shard.joined([own[0] for own in pairs], np.int64)
    return mates, shard.joined([own[1] for own in pairs], np.float64)


def _in_slices(
    run: Run, seed: int | None, variant: str, taken: DeviceArray | None
) -> tuple[DeviceArray, DeviceArray]:
    shard, device = run.shard, run.shard.device
    is_free = shard.degrees > 0 if taken is None else (shard.degrees > 0) & ~taken
    mates, weights = np.full(shard.n_owned, UNMATCHED, np.int64), np.zeros(shard.n_owned)
    for part in edge_slices(run, is_free, seed, minimizes=False):
        new_mates, new_weights = map(device.get, greedy_matching(part, seed, variant))
        np.copyto(mates, new_mates, where=(is_paired := new_mates != UNMATCHED))
        np.copyto(weights, new_weights, where=is_paired)
        del new_mates, new_weights
        shard.set_owned(is_free, shard.owned(is_free) & device.put(~is_paired))
    return device.put(mates), device.put(weights)


class _SuitorSolver:
    expected_share = 1 / 16

    def __init__(self, run: Run, seed: int | None, variant: str, taken: DeviceArray | None) -> None:
        shard = self._shard = run.shard
        self._alone, self._outbox = run.n_blocks == 1, run.new_outbox()
        on_cpu = shard.device.name == "cpu"
        if not on_cpu and variant == "auto":
            variant = variant_for(shard.largest_degree)
        self._type: type[MatchingBlock] = CpuMatching if on_cpu else VARIANTS[variant]
        self._targets = shard.local_array(0, np.int32)
        self._closed = self._type.closed_array(shard, taken)
        views = map(shard.by_block, (tie_hashes(shard, seed), self._targets, self._closed))
        self.blocks = [
            self._type(
                Setup._make([shard.device, *own, self._outbox, number, self._alone, seed is None])
            )
            for number, own in enumerate(zip(shard.blocks, *views, strict=True))
        ]

    def sweep(self, stalled: bool) -> None:
        self._shard.device.run_all([partial(block.propose, stalled) for block in self.blocks])
        if not self._alone:
            self._outbox.store(self._outbox.swap()[0], self._targets, _NO_OFFSET)

    def publish(self, admit: int, complete: bool) -> Tally:
        self._shard.device.run_all([partial(block.close, complete) for block in self.blocks])
        received, tally = self._outbox.swap()
        for block in self.blocks:
            block.stepped()
        if received is not None:
            self._type.close_ghosts(self._shard, self._outbox, received, self._closed)
        return tally

    def decide(self, items: Items, in_order: HostArray, blocks: HostArray) -> Decisions:
        pairs = _take_free_edges(in_order, items.data).ravel()
        by_vertex = argsort(pairs.view(np.uint64))
        return Decisions(pairs[by_vertex], pairs[by_vertex ^ 1])


@allocating_kernel
def _take_free_edges(in_order: HostArray, ends: HostArray) -> HostArray:
    matched = np.full(table_size(len(in_order)), -1, np.int64)
    pairs, count = np.empty((len(in_order), 2), np.int64), 0
    for at, edge in enumerate(in_order):
        if at + 2 * _FETCH_AHEAD < len(in_order):
            prefetch(ends, 2 * in_order[at + 2 * _FETCH_AHEAD])
            for end in range(2):
                soon = ends[2 * in_order[at + _FETCH_AHEAD] + end]
                prefetch(matched, signed(first_cell(matched, soon)))
        one, other = ends[2 * edge], ends[2 * edge + 1]
        if matched[cell_of(matched, one)] < 0 and matched[cell_of(matched, other)] < 0:
            matched[cell_of(matched, one)] = pairs[count, 0] = one
            matched[cell_of(matched, other)] = pairs[count, 1] = other
            count += 1
    return pairs[:count]
