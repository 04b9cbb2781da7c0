"""A vertex block on a GPU: a sorted list of its open vertices, of which a range is admitted."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.devices._cuda import WARP, CudaDevice, Program, constants
from distgraph.devices._segments import offsets_of
from distgraph.engine._outbox_cuda import OUTBOX_HEADERS, WAITING
from distgraph.engine._solver import Items
from distgraph.graph._shard import Shard
from distgraph.primitives.order._order import ORDER_HEADER, Order, listed_ranks
from distgraph.primitives.sweep._block import OPEN, Setup, VertexBlock, count_to_quota, vertex_items
from distgraph.primitives.sweep._sort_keys import (
    KEY_BITS,
    N_SLICES,
    SHORT_KEY_BITS,
    SLICE_BITS,
    short_keys_suffice,
)

FRONT, TICKETS = 2, 3
"""The positions of two of a block's counters.

FRONT holds the distance from the first open vertex to the end of the admitted range. TICKETS is for
the sweep's own use.
"""


def vertex_headers(state_type: str, pushes: bool) -> Program:
    """Return the source that must precede a sweep's kernel. ``state_type`` is a CUDA type."""
    return (
        f"typedef {state_type} State;",
        constants("i4", OPEN=OPEN, PUSHES=int(pushes)),
        constants("u4", FRONT=FRONT, N_SLICES=N_SLICES, SLICE_SHIFT=KEY_BITS - SLICE_BITS),
        ORDER_HEADER,
        *OUTBOX_HEADERS,
        Path(__file__).with_name("block.cuh"),
    )


class CudaVertexBlock(VertexBlock):
    """One block of a greedy pass on a GPU. A subclass adds one algorithm's sweep."""

    device: CudaDevice
    program: Program
    state_type: Any = np.int32

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.low = self.high = 0
        """``pending[low:high]`` holds every admitted vertex that is open."""
        self._collected_to, self._n_waiting = 0, self.block.n_owned

    @classmethod
    def open_states(cls, shard: Shard, order: Order, alone: bool) -> DeviceArray:
        """Return the local array of states with which a pass starts."""
        # An isolated vertex takes 0 in any order. Real graphs have many, and they need no sorting.
        return (shard.degrees > 0).astype(cls.state_type) * cls.state_type(OPEN)

    @classmethod
    def needs_scale(cls, order: Order, alone: bool, extends: bool) -> bool:
        return not alone

    @cached_property
    def ranks(self) -> DeviceArray:
        """The rank of each local index. In natural order, that is its index in the whole graph."""
        if self.order.is_natural:
            return self.block.indices.view(np.uint64)
        return listed_ranks(self.device, self.order)

    @cached_property
    def pending(self) -> DeviceArray:
        """The owned vertices that were open when this was first asked for, earliest first."""
        first, stop = self.block.first, self.block.stop
        rows = self.device.xp.flatnonzero(self.states[first:stop] == OPEN).astype(np.uint32)
        if not self.order.is_natural:
            rows = rows[self.device.argsort(self.ranks[first:stop][rows])]
        return rows + np.uint32(first)

    def admitted(self) -> DeviceArray:
        """Return the part of ``pending`` that a sweep tries."""
        return self.pending if self.setup.alone else self.pending[self.low : self.high]

    def launch(self, name: str, threads: int, *args: object) -> None:
        """Start a kernel of ``program``, with ``BLOCK_PARAMETERS`` before the arguments."""
        self.device.launch(self.program, name, threads, *self.block.cuda_arguments(), *args)

    def admit(self, end: int) -> None:
        if not self.setup.alone:
            self.high = len(self.pending) if end == N_SLICES else int(self._slices[1][end])

    def collect(self, end: int) -> int:
        outbox, number = self.setup.outbox, self.setup.number
        if self.setup.alone:
            counts = np.uint32(self._n_waiting), outbox.counters_of(number)
            self.launch("count_open", self.block.n_owned, self.states, *counts)
            return 0
        high = self._collected_to = self.high
        self.admit(end)
        bounds = self.low, high, self.high if self.pushes else high
        sort_keys = self._slices[0] if self.pushes else self.pending
        lists = self.states, self.pending, sort_keys, *self._sent
        threads, scalars = bounds[2] - self.low, map(np.uint32, (*bounds, self.setup.ceiling))
        self.launch("collect", threads, *outbox.arguments(number), *lists, *scalars)
        return len(self.pending) - high

    def stepped(self) -> None:
        counters = self.setup.outbox.counted[self.setup.number]
        self.low, self._n_waiting = self._collected_to - int(counters[FRONT]), counters[WAITING]

    def earliest(self, quota: int) -> Items:
        device, waiting = self.device, self.admitted()
        waiting = waiting[self.states[waiting] == OPEN]
        vertices, graph = waiting[:quota], (self.ranks, self.states, self.block.indices)
        count, columns = len(vertices), device.xp.empty((4, len(vertices)), np.int64)
        self.launch("measure_items", count * WARP, *graph, vertices, np.uint32(count), columns)
        measured = device.get(columns)
        count = count_to_quota(measured[0], quota)
        edges, lengths, ranks, indices = np.ascontiguousarray(measured[:, :count])
        offsets = offsets_of(lengths)
        data = device.xp.zeros(int(offsets[-1]), np.int64)
        items = (vertices, np.uint32(count), columns, device.put(offsets))
        self.launch("fill_items", count * WARP, *graph, *items, data)
        ranks = (ranks * (not self.order.is_natural)).view(np.uint64)
        return vertex_items(ranks, indices, edges, lengths, device.get(data), count == len(waiting))

    @cached_property
    def _slices(self) -> tuple[DeviceArray, HostArray]:
        """Return each pending vertex's sort key, and the position at which each slice begins."""
        device, scale, count = self.device, self.setup.scale, len(self.pending)
        assert scale is not None
        sort_keys, starts = (device.xp.empty(size, np.uint32) for size in (count, N_SLICES + 1))
        given = *self.order, *scale[:-1], device.put(scale.bin_starts), self.block.indices
        # A set sends its sort keys to the ghosts, and a CPU worker uses them as states, so they
        # must be as wide as the CPU's.
        dropped_bits = (KEY_BITS - SHORT_KEY_BITS) * short_keys_suffice(self.order)
        sizes = np.uint32(count), np.uint32(dropped_bits)
        self.launch("cut_slices", count + 1, *given, self.pending, *sizes, sort_keys, starts)
        return sort_keys, device.get(starts)

    @cached_property
    def _sent(self) -> tuple[DeviceArray, DeviceArray]:
        """Return two sets of flags: the pending vertices collected, and the ghosts pushed to."""
        zeros, n_words = self.device.xp.zeros, (self.block.n_local // 32 + 1) * self.pushes
        return zeros(len(self.pending), np.uint8), zeros(n_words, np.uint32)
