"""Slices of an order of the vertices, each with the rows of its own."""

from collections.abc import Iterator, Sequence

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.devices._cpu import CpuDevice
from distgraph.devices._jit import kernel, signed, unsigned
from distgraph.engine._run import Run
from distgraph.graph._block import Block, arcs_of
from distgraph.graph._partition import Rows, index_dtype
from distgraph.primitives.order._order import Order, listed_ranks
from distgraph.primitives.order._priority import positions_of
from distgraph.primitives.slices._gather import Filter
from distgraph.primitives.slices._slices import in_slices
from distgraph.primitives.sweep._block import OPEN

_N_BINS = 1 << 14
_ARCS_PER_SORTED = 8
"""A GPU sorts the vertices of a slice, which takes as much for each as so many arcs do."""


def opened_in_slices(run: Run, order: Order, states: DeviceArray, later: int) -> Iterator[Run]:
    """Yield a run on each slice of the owned vertices that are in the state ``later``.

    Before that, their states become OPEN. No ghost's state is changed.
    """
    shard, cutter = run.shard, _ByPosition(run, order, states, later)
    for part in in_slices(run, cutter, 0, shard.n_vertices):
        states[shard.device.put(cutter.chosen)] = OPEN
        yield part
        run.note_open(run.count_all(states == later))


def host_positions(run: Run, order: Order) -> HostArray:
    """Return the position of each owned vertex in the whole order, as an array on the host."""
    shard, dtype = run.shard, index_dtype(run.shard.n_vertices)
    if order.is_natural:
        return np.arange(shard.block_bounds[0], shard.block_bounds[-1], dtype=dtype)
    ranks = shard.device.get(shard.owned(listed_ranks(shard.device, order)))
    return positions_of(run.exchange, CpuDevice(shard.device.threads), [ranks]).astype(dtype)


def arcs_by_position(
    positions: HostArray, arcs: HostArray, low: int, high: int
) -> tuple[Sequence[int], HostArray]:
    """Return some positions that end with ``high``, and the arcs from ``low`` to each."""
    step = -(-(high - low) // _N_BINS)
    keys = [*range(low + step, high, step), high]
    _add_to_bins(positions, arcs, low, high, step, totals := np.zeros(len(keys), np.int64))
    return keys, totals.cumsum()


class _ByPosition:
    """The `Cutter` whose keys are the vertices' positions in an order."""

    chosen: HostArray
    """A local array on the host that marks the vertices of the last filter."""

    def __init__(self, run: Run, order: Order, states: DeviceArray, later: int) -> None:
        shard = run.shard
        self._states, self._later, self._positions = states, later, host_positions(run, order)
        self._degrees = shard.device.get(shard.owned(shard.degrees))
        if shard.device.name == "gpu":
            self._degrees = self._degrees + np.uint32(_ARCS_PER_SORTED)

    def weigh(self, run: Run, low: int, high: int) -> tuple[Sequence[int], HostArray]:
        self._waits = run.shard.device.get(run.shard.owned(self._states == self._later))
        return arcs_by_position(self._positions, self._degrees * self._waits, low, high)

    def filter(self, run: Run, low: int, limit: int) -> Filter:
        self.chosen = np.zeros(len(self._states), np.bool_)
        run.shard.set_owned(self.chosen, self._waits & (self._positions < limit))
        return Filter(_copy_rows, self.chosen)


@kernel
def _add_to_bins(
    positions: HostArray, arcs: HostArray, low: int, high: int, step: int, totals: HostArray
) -> None:
    for at in range(len(positions)):
        if arcs[at] and low <= positions[at] < high:
            totals[(signed(positions[at]) - low) // step] += arcs[at]


@kernel
def _copy_rows(block: Block, wanted: HostArray, kept: Rows) -> int:
    count = unsigned(0)
    for v in range(block.first, block.stop):
        if wanted[v]:
            begin, end = arcs_of(block, v)
            for arc in range(end - begin):
                kept.columns[count + arc] = block.neighbors[begin + arc]
            kept.indptr[v - block.first], count = end - begin, count + (end - begin)
    return signed(count)
