"""What colouring and independent sets share: vertices settled one by one, in rank order.

A vertex's state is OPEN or a small number. An independent set is colour 0 of a greedy colouring, so
both put the same question to the coordinator: given a vertex's earlier open neighbours, and the
values that its earlier settled ones hold, what is its smallest free value?

An item's data is the indices of those neighbours, then those values as a bit set in 64-bit words.
"""

from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.algorithms._order import ORDER_HEADER, precedes
from distgraph.devices._cuda import WARP, CudaDevice
from distgraph.devices._device import Device
from distgraph.devices._jit import allocating_kernel, inline, kernel, prefetch, signed
from distgraph.engine._solver import Decisions, Items
from distgraph.graph._block import Block

OPEN = -1
_FETCH_AHEAD = 8
VERTEX_HEADERS = (ORDER_HEADER, Path(__file__).with_name("vertex_block.cuh"))


class VertexBlock(ABC):
    """One block's part in a run. A subclass adds the sweep for one algorithm on one device."""

    def __init__(
        self, device: Device, block: Block, ranks: DeviceArray, states: DeviceArray, natural: bool
    ) -> None:
        self.device = device
        self.block = block
        self.ranks = ranks
        self.states = states
        self.natural = natural
        self._pending: DeviceArray | None = None

    @abstractmethod
    def sweep(self) -> None:
        """Settle the vertices that wait for no ghost, or as many as a bounded effort reaches."""

    @abstractmethod
    def _describe(self, slots: DeviceArray, quota: int) -> tuple[HostArray, HostArray, HostArray]:
        """The ``edges``, ``offsets`` and ``data`` of the first slots, until they cost ``quota``."""

    def count_open(self) -> int:
        owned = self.states[self.block.first : self.block.stop]
        return int(self.device.xp.count_nonzero(owned == OPEN))

    def pending(self) -> DeviceArray:
        """The open owned slots, earliest first."""
        if self._pending is None:
            first, stop = self.block.first, self.block.stop
            slots = self.device.xp.flatnonzero(self.states[first:stop] == OPEN)
            if not self.natural:
                slots = slots[self.device.argsort(self.ranks[first:stop][slots])]
            self._pending = slots.astype(np.uint32) + np.uint32(first)
        else:
            self._pending = self._pending[self.states[self._pending] == OPEN]
        return self._pending

    def earliest(self, quota: int) -> Items:
        slots = self.pending()[:quota]
        edges, offsets, data = self._describe(slots, quota)
        slots = slots[: len(edges)]
        indices = self.device.get(self.block.indices[slots]).view(np.uint64)
        return Items(self.device.get(self.ranks[slots]), indices, edges, offsets, data)

    def accept(self, slots: DeviceArray, values: DeviceArray) -> None:
        self.states[slots] = values.astype(self.states.dtype)


class CpuVertexBlock(VertexBlock):
    def __init__(
        self, device: Device, block: Block, ranks: HostArray, states: HostArray, natural: bool
    ) -> None:
        super().__init__(device, block, ranks, states, natural)
        self.cursors = np.zeros(block.n_owned if block.n_slots > block.n_owned else 0, np.uint32)
        """How far into its row each vertex has found nothing to wait for. Empty without ghosts."""

    def _describe(self, slots: HostArray, quota: int) -> tuple[HostArray, HostArray, HostArray]:
        edges, lengths = _measure_items(self.block, self.ranks, self.states, slots, quota)
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        data = np.zeros(offsets[-1], np.int64)
        _fill_items(self.block, self.ranks, self.states, slots, edges, offsets, data)
        return edges, offsets, data


class CudaVertexBlock(VertexBlock):
    device: CudaDevice
    program: tuple[Path, ...]

    def launch(self, name: str, threads: int, *args: object) -> None:
        shared = (*self.block.cuda_arguments(), self.ranks, self.states)
        self.device.launch(self.program, name, threads, *shared, *args)

    def _describe(self, slots: DeviceArray, quota: int) -> tuple[HostArray, HostArray, HostArray]:
        device, count = self.device, len(slots)
        sizes = device.xp.empty((2, count), np.int64)
        self.launch("measure_items", count * WARP, slots, np.uint32(count), sizes[0], sizes[1])
        edges, lengths = device.get(sizes)
        count = min(count, int(np.searchsorted(np.cumsum(np.maximum(edges, 1)), quota)) + 1)
        offsets = np.concatenate([[0], np.cumsum(lengths[:count])])
        data = device.xp.zeros(int(offsets[-1]), np.int64)
        items = (slots, np.uint32(count), sizes[0], device.put(offsets))
        self.launch("fill_items", count * WARP, self.block.indices, *items, data)
        return edges[:count], offsets, device.get(data)


def first_fit(items: Items, ceiling: int) -> Decisions:
    """Give each item in turn its smallest free value, or ``ceiling`` if that is less."""
    vertices = items.minor.view(np.int64)
    by_index = np.argsort(vertices)
    # The words of the bit sets are looked up too, and their positions never read.
    positions = by_index.take(np.searchsorted(vertices[by_index], items.data), mode="clip")
    return Decisions(
        vertices, _first_fit(items.edges, items.offsets, items.data, positions, ceiling)
    )


@inline
def fetch_rows_ahead(
    indptr: HostArray, neighbors: HostArray, first: int, pending: HostArray, position: int
) -> None:
    """Rank order jumps all over the block, so ask for a row's offset, then the row, in advance."""
    if position + 2 * _FETCH_AHEAD < len(pending):
        prefetch(indptr, pending[position + 2 * _FETCH_AHEAD] - first)
        prefetch(neighbors, indptr[pending[position + _FETCH_AHEAD] - first])


@allocating_kernel
def _measure_items(
    block: Block, ranks: HostArray, states: HostArray, slots: HostArray, quota: int
) -> tuple[HostArray, HostArray]:
    edges = np.zeros(len(slots), np.int64)
    lengths = np.zeros(len(slots), np.int64)
    count = spent = 0
    while count < len(slots) and spent < quota:
        slot = slots[count]
        begin, end = block.indptr[slot - block.first], block.indptr[slot - block.first + 1]
        largest, n_open = OPEN, 0
        for neighbor in block.neighbors[begin:end]:
            if precedes(ranks, neighbor, slot):
                largest = max(largest, states[neighbor])
                n_open += states[neighbor] == OPEN
        edges[count] = n_open
        # First fit never passes the degree, so larger values need no bit.
        lengths[count] = edges[count] + (min(largest, end - begin) + 64) // 64
        spent += max(edges[count], 1)
        count += 1
    return edges[:count], lengths[:count]


@kernel
def _fill_items(
    block: Block,
    ranks: HostArray,
    states: HostArray,
    slots: HostArray,
    edges: HostArray,
    offsets: HostArray,
    data: HostArray,
) -> None:
    for item in range(len(edges)):
        slot, at = slots[item], offsets[item]
        words = data[at + edges[item] : offsets[item + 1]]
        row = slot - block.first
        for neighbor in block.neighbors[block.indptr[row] : block.indptr[row + 1]]:
            if not precedes(ranks, neighbor, slot):
                continue
            state = signed(states[neighbor])
            if state == OPEN:
                data[at] = block.indices[neighbor]
                at += 1
            elif state >> 6 < len(words):
                words[state >> 6] |= 1 << (state & 63)


@allocating_kernel
def _first_fit(
    edges: HostArray, offsets: HostArray, data: HostArray, positions: HostArray, ceiling: int
) -> HostArray:
    values = np.zeros(len(edges), np.int64)
    # No value can pass the number of bits and neighbours that its item lists.
    bound = 0
    for item in range(len(edges)):
        bound = max(bound, 64 * (offsets[item + 1] - offsets[item]) - 63 * edges[item])
    taken_by = np.full(bound + 1, -1, np.int64)
    for item in range(len(edges)):
        words = data[offsets[item] + edges[item] : offsets[item + 1]]
        for at in range(offsets[item], offsets[item] + edges[item]):
            taken_by[values[positions[at]]] = item
        value = 0
        while taken_by[value] == item or (
            value // 64 < len(words) and words[value // 64] >> (value % 64) & 1
        ):
            value += 1
        values[item] = min(value, ceiling)
    return values
