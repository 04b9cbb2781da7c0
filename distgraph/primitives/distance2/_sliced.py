"""The square of a graph whose rows do not fit, a slice of the order at a time.

A slice holds its vertices' nets, with those of their members that are in the slice or can forbid a
value. A net of a set has one such member, but one of a colouring has all that are coloured. So a
colouring takes more slices, by a factor of up to the nets' size.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.devices._jit import kernel, signed, unsigned
from distgraph.engine._run import Run
from distgraph.graph._block import Block, arcs_of
from distgraph.graph._partition import Rows
from distgraph.graph._shard import Shard
from distgraph.primitives.distance2._block import IGNORED
from distgraph.primitives.distance2._square import Square
from distgraph.primitives.order._order import Order, vertex_order
from distgraph.primitives.rows._neighbors import neighbor_maxima, neighbor_sums
from distgraph.primitives.slices._gather import Filter
from distgraph.primitives.slices._slices import in_slices
from distgraph.primitives.slices._vertices import arcs_by_position, host_positions
from distgraph.primitives.sweep._block import OPEN


def square_of(run: Run, side: range | None, is_star: bool = False) -> Square:
    """Return the square of a run's graph, whether or not its rows are all on the device."""
    return (_SlicedSquare if run.shard.slicing else Square)(run, side, is_star)


class _SlicedSquare(Square):
    """A `Square` that has no ``nets``, and leaves the run's shard as it is."""

    def _widen(self) -> None:
        pass

    def degrees(self, among: DeviceArray = None) -> DeviceArray:
        run, shard, xp = self._run, self._run.shard, self._run.shard.device.xp
        counted = shard.within(self._side) if among is None else shard.within(self._side) & among
        counts = shard.local_array(0, np.uint32)
        cutter = _ByNets(run, vertex_order(shard, "natural", 0), counted, lambda: counted)
        for part, square in self._squares(cutter):
            found = square.degrees(_carried(counted, run, part))
            counts = xp.where(cutter.chosen, _carried(found, part, run), counts)
        return counts

    def first_fit(
        self, order: Order, fixed: DeviceArray = None, ceiling: int = IGNORED
    ) -> DeviceArray:
        run, shard, xp = self._run, self._run.shard, self._run.shard.device.xp
        values = shard.local_array(OPEN, np.int32) if fixed is None else fixed
        waits = shard.within(self._side) & (values == OPEN)
        cutter = _ByNets(run, order, waits, lambda: (values >= 0) & (values < ceiling))
        for part, square in self._squares(cutter):
            given = xp.where((values == OPEN) & ~cutter.chosen, np.int32(IGNORED), values)
            ranks = _carried(cutter.positions, run, part).view(np.uint64)
            own_order = vertex_order(part.shard, "natural", 0).with_ranks(ranks)
            found = square.first_fit(own_order, _carried(given, run, part), ceiling)
            values = xp.where(cutter.chosen, _carried(found, part, run), values)
            run.note_open(run.count_all(waits & (values == OPEN)))
        return values

    def _squares(self, cutter: "_ByNets") -> Iterator[tuple[Run, Square]]:
        for part in in_slices(self._run, cutter, 0, self._run.shard.n_vertices):
            part.shard = _with_own_degrees(part)
            yield part, Square(part, self._given_side, self._is_star)


class _ByNets:
    """The `Cutter` of the waiting vertices with their nets. Its keys are positions in an order.

    ``members()`` marks the other vertices that those nets need.
    """

    chosen: DeviceArray
    """A local array that marks the vertices of the last filter."""

    def __init__(
        self, run: Run, order: Order, waits: DeviceArray, members: Callable[[], DeviceArray]
    ) -> None:
        shard, self._waits, self._members = run.shard, waits, members
        self.positions = shard.local_array(0, np.int64)
        shard.set_owned(self.positions, shard.device.put(host_positions(run, order)))
        run.update_ghosts(self.positions)

    def weigh(self, run: Run, low: int, high: int) -> tuple[Sequence[int], HostArray]:
        shard, positions = run.shard, self.positions
        self.chosen = self._waits & (positions >= low) & (positions < high)
        lead = (positions * -1 + high) * self.chosen
        lead = shard.device.xp.maximum(lead, neighbor_maxima(run, lead, positions >= 0))
        self._firsts = lead * -1 + high
        """The position of each net's earliest waiting member."""
        sizes = neighbor_sums(run, self._members().astype(np.int64), lead > 0)
        edges: Any = 0
        for pair in ((self._firsts, sizes), (positions, shard.degrees * self.chosen)):
            at, arcs = (shard.device.get(shard.owned(local)) for local in pair)
            keys, own = arcs_by_position(at, arcs, low, high)
            edges += own
        # A block also fetches the nets of other blocks, so each may come to hold all the slice.
        return keys, 2 * run.exchange.allreduce_sum(edges) * max(len(shard.blocks), 1)

    def filter(self, run: Run, low: int, limit: int) -> Filter:
        self.chosen = self.chosen & (self.positions < limit)
        run.update_ghosts(is_net := self._firsts < limit)
        is_net, is_member = map(run.shard.device.get, (is_net, self.chosen | self._members()))
        return Filter(_copy_nets, is_net | is_member, [is_net, is_member])


def _with_own_degrees(run: Run) -> Shard:
    """Return the shard of a slice, with the lengths of its rows in place of the graph's degrees."""
    shard = replace(run.shard, degrees=run.shard.local_array(0, np.uint32))
    for block, own in zip(shard.blocks, shard.owned_by_block(shard.degrees), strict=True):
        own[:] = block.indptr[1:] - block.indptr[:-1]
    run.update_ghosts(shard.degrees)
    return shard


def _carried(values: DeviceArray, source: Run, target: Run) -> DeviceArray:
    """Return a local array of one run's shard as one of another's, which has other ghosts."""
    carried = target.shard.local_array(0, values.dtype)
    target.shard.set_owned(carried, source.shard.owned(values))
    target.update_ghosts(carried)
    return carried


@kernel
def _copy_nets(
    block: Block, wanted: HostArray, is_net: HostArray, is_member: HostArray, kept: Rows
) -> int:
    count = unsigned(0)
    for v in range(block.first, block.stop):
        (begin, end), before = arcs_of(block, v), count
        for arc in range(begin, end if wanted[v] else begin):
            neighbor = kept.columns[count] = block.neighbors[arc]
            count += unsigned((is_net[v] & is_member[neighbor]) | (is_member[v] & is_net[neighbor]))
        kept.indptr[v - block.first] = count - before
    return signed(count)
