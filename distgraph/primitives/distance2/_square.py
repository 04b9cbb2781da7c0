"""The greedy answer on the square of a graph, or on one side of a bipartite graph.

Gebremedhin, Manne and Pothen, SIAM Review 2005, survey these colourings and their uses.
"""

from functools import partial

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.devices._jit import allocating_kernel, signed
from distgraph.devices._segments import offsets_of
from distgraph.engine._run import Run
from distgraph.engine._solver import Decisions, Items
from distgraph.graph._hashing import cell_of, table_size
from distgraph.graph._shard import Shard
from distgraph.primitives.distance2._block import FEW_VALUES, IGNORED, VALUE_SHIFT, NetBlock
from distgraph.primitives.distance2._cpu import CpuNetBlock, count_conflicts
from distgraph.primitives.distance2._cuda import PROGRAM, CudaNetBlock
from distgraph.primitives.distance2._halo import add_ghost_layer
from distgraph.primitives.order._order import Order
from distgraph.primitives.rows._rows import RowStep, Whole
from distgraph.primitives.sweep._block import OPEN
from distgraph.primitives.sweep._decide import first_free
from distgraph.primitives.sweep._solver import SweepSolver

_BLOCK_TYPES: dict[str, type[NetBlock]] = {"cpu": CpuNetBlock, "gpu": CudaNetBlock}
_MOST_BITMAPS = 4096


class Square:
    """The square of a run's graph. Creating it gives the run's shard a second layer of ghosts.

    If ``side`` is given, only those indices take part, and they conflict through the other side.
    With ``is_star``, `first_fit` gives the restricted star colouring.
    """

    def __init__(self, run: Run, side: range | None = None, is_star: bool = False) -> None:
        self._run, self._given_side, self._is_star = run, side, is_star
        self._side = range(run.shard.n_vertices) if side is None else side
        self._widen()

    def _widen(self) -> None:
        run, side, centers = self._run, self._given_side, self._side
        if side is not None:
            centers = range(side.start) if side.start else range(side.stop, run.shard.n_vertices)
        run.shard, *self.nets = add_ghost_layer(run.exchange, run.shard, centers, run.footprint)

    def degrees(self, among: DeviceArray = None) -> DeviceArray:
        """Return a local array of the degrees in the square, or only ``among`` some vertices."""
        shard, states = self._run.shard, self._open()
        if among is not None:
            states = shard.device.xp.where(among, states, np.int32(IGNORED))
        n_words = max((block.n_local for block in shard.blocks), default=0) // 32 + 1
        # Together the bitmaps take no more memory than the arcs.
        n_bitmaps = min(shard.n_work // n_words + 1, _MOST_BITMAPS) * (shard.device.name == "gpu")
        bitmaps = Whole(shard.device.xp.zeros(n_bitmaps * n_words, np.uint32))
        sizes = np.uint32(n_words), np.uint32(n_bitmaps), shard.local_array(0, np.uint32)
        counts = shard.local_array(0, np.uint32)
        RowStep(count_conflicts, PROGRAM)(shard, *self.nets, states, bitmaps, *sizes, counts)
        self._run.update_ghosts(counts)
        return counts

    def first_fit(
        self, order: Order, fixed: DeviceArray = None, ceiling: int = IGNORED
    ) -> DeviceArray:
        """Return a local array of the greedy values, capped at ``ceiling``.

        Vertices that are not on the side get OPEN. ``fixed`` has the values to keep, and else OPEN.
        """
        shard, states = self._run.shard, self._open()
        if extends := fixed is not None:
            states = shard.device.xp.where(fixed == OPEN, states, fixed)
        block_type = _BLOCK_TYPES[shard.device.name]
        self._run.settle(
            SweepSolver(
                self._run,
                block_type,
                order,
                states,
                *self.nets,
                ceiling=ceiling,
                extends=extends,
                decide=partial(_decide, self._is_star),
                is_star=self._is_star,
            )
        )
        return shard.device.xp.where(states == IGNORED, np.int32(OPEN), states)

    def independent_set(self, order: Order) -> DeviceArray:
        """Return whether each local index is in the greedy set: the first class of a colouring."""
        return self.first_fit(order, ceiling=1) == 0

    def _open(self) -> DeviceArray:
        shard = self._run.shard
        return shard.device.xp.where(shard.within(self._side), np.int32(OPEN), np.int32(IGNORED))


def count_pairs(shard: Shard, side: range | None) -> tuple[float, float]:
    """Return how many paths of two edges to ``side`` cross this shard's vertices, and its hub."""
    degrees = shard.degrees if side is None else shard.degrees * ~shard.within(side)
    pairs = np.square(shard.device.get(shard.owned(degrees)), dtype=np.float64)
    return float(pairs.sum()), float(pairs.max(initial=0))


def _decide(
    is_star: bool, items: Items, in_order: HostArray, blocks: HostArray, ceiling: int
) -> Decisions:
    vertices, offsets = items.minor.view(np.int64), offsets_of(items.lengths)
    values = _first_fit(in_order, vertices, offsets, items.data, ceiling, is_star)
    return Decisions(vertices[values != OPEN], values[values != OPEN])


@allocating_kernel
def _first_fit(
    in_order: HostArray,
    vertices: HostArray,
    offsets: HostArray,
    data: HostArray,
    ceiling: int,
    is_star: bool,
) -> HostArray:
    """Return the value of each item that ``in_order`` lists, and OPEN for the others.

    Each net keeps a linked list of the values that this window has given its members. In a star
    colouring, it leaves out those above its centre's value, which forbid nothing. From FEW_VALUES
    on, an entry is a range of values, so that an item can step over all those of a hub at once.
    """
    values = np.full(len(vertices), OPEN)
    # Items share many of their nets, and even if they share none, a third of the cells stay empty.
    table = np.full(table_size(len(data) // 2 + 1), -1, np.int64)
    latest = np.full(len(table), -1, np.int32)
    # Until an entry joins its net's list, it holds the highest value that the net forbids.
    earlier, held = np.empty(len(data), np.int32), np.full(len(data), ceiling, np.int32)
    lows = np.empty(len(data), np.int32)
    center_items = np.full(len(table) * is_star, -1, np.int32)
    most_words, index_mask = 0, 2**VALUE_SHIFT - 1
    for item in range(len(vertices)):
        degree, skipped = data[offsets[item]] & index_mask, data[offsets[item]] >> VALUE_SHIFT
        most_words = max(most_words, offsets[item + 1] - offsets[item] - degree + skipped)
    taken_by = np.full(64 * most_words + len(vertices), -1, np.int32)
    for item in in_order:
        start = offsets[item]
        bits_at, base = start + 1 + (data[start] & index_mask), 64 * (data[start] >> VALUE_SHIFT)
        longest = 0, -1  # This range alone is not marked.
        for at in range(start + 1, bits_at):
            cell = cell_of(table, data[at] & index_mask)
            if data[at] >> VALUE_SHIFT:
                held[at] = (data[at] >> VALUE_SHIFT) - 1
            elif is_star and center_items[cell] >= 0:
                center = center_items[cell]
                held[at], stop = values[center], offsets[center + 1]
                around = (offsets[center] + 1 + (data[offsets[center]] & index_mask) + stop) // 2
                for value in range(min(values[center], 64 * (stop - around))):
                    if data[around + (value >> 6)] >> (value & 63) & 1:
                        taken_by[value] = item
            entry = latest[cell]
            while entry >= 0:
                if held[entry] >= FEW_VALUES:
                    span = signed(lows[entry]), signed(min(held[entry], held[at]))
                    if span[1] - span[0] > longest[1] - longest[0]:
                        span, longest = longest, span
                    for value in range(span[0], span[1] + 1):
                        taken_by[value] = item
                elif held[entry] <= held[at]:
                    taken_by[held[entry]] = item
                entry = earlier[entry]
        bits_end = (bits_at + offsets[item + 1]) // 2 if is_star else offsets[item + 1]
        marks, words = taken_by[base:], data[bits_at:bits_end]
        value = base + first_free(marks, item, words, 0)
        if longest[0] <= value <= longest[1]:
            value = base + first_free(marks, item, words, longest[1] + 1 - base)
        values[item] = value = min(value, ceiling)
        for at in range(start, bits_at):
            if value < held[at]:
                net = vertices[item] if at == start else data[at] & index_mask
                cell = cell_of(table, net)
                if value > FEW_VALUES and latest[cell] >= 0 and held[latest[cell]] == value - 1:
                    held[latest[cell]] = value
                    continue
                table[cell], earlier[at], held[at], lows[at] = net, latest[cell], value, value
                latest[cell] = at
        if is_star:
            center_items[cell_of(table, vertices[item])] = item
    return values
