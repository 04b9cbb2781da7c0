"""One block's part in a greedy pass over the square of the graph, which is never built.

A *net* is a vertex, its *centre*, together with its neighbours. Two vertices conflict if they share
a net, so a vertex can settle once it is the earliest open member of each of its nets. A net's
*summary* holds its earliest open member, which values under 64 its members have, and their largest.

So that a hub's row is not read again for each neighbour, a net also has a bit set of its values,
with a 64-bit word for every `ARCS_PER_WORD` of its arcs. Only values beyond that need the row. The
mask stands for the first word, whose place holds the number of leading words that are full.

The data of a window's item are the vertex's number of neighbours, their indices, which name its
nets, and the values that those nets already hold, as a bit set. That leaves out the leading words
that one of the nets fills, and their number lies above the number of neighbours.

In a *star* colouring, a net whose centre has a value forbids only the values up to that one. An
item then has each settled centre's value, plus 1, above its index. The nets of earlier open centres
are left out of its bit set, since their own items follow that with a second one: their neighbours'
values.
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from distgraph._types import DeviceArray
from distgraph.devices._segments import offsets_of
from distgraph.engine._solver import Items
from distgraph.primitives.order._order import Order, listed_ranks
from distgraph.primitives.sweep._block import (
    NO_CEILING,
    OPEN,
    Setup,
    VertexBlock,
    count_to_quota,
    vertex_items,
)

IGNORED = NO_CEILING
"""The state of a vertex that takes no part, except as the centre of a net."""
NO_OPEN_MEMBER = 2**32 - 1
VALUE_SHIFT = 40
ARCS_PER_WORD = 16
FEW_VALUES = 192
"""Up to this many values, stepping over those that are taken costs more than it saves."""
HUB_FACTOR = 16
"""A net this many times as large as all of a vertex's others is cheaper to search than to read."""


class Nets(NamedTuple):
    """The nets of one block and their summaries. All but ``sets`` are by local index."""

    begins: DeviceArray
    ends: DeviceArray
    positions: DeviceArray
    """Each vertex's position in the order, as uint32."""
    states: DeviceArray
    first_open: DeviceArray
    """The uint32 position of each net's earliest open member, or NO_OPEN_MEMBER."""
    masks: DeviceArray
    tops: DeviceArray
    """One more than the largest value in each net, as int32."""
    sets: DeviceArray
    """The nets' bit sets, as int64, each at its first arc divided by ARCS_PER_WORD."""
    ceiling: np.int32
    is_star: np.bool_


class NetBlock(VertexBlock):
    """One block of a pass at distance 2. A subclass adds the kernels for one device.

    All vertices form one batch, because each sweep summarises their nets anew.
    """

    def __init__(self, setup: Setup, begins: DeviceArray, ends: DeviceArray, is_star: bool) -> None:
        super().__init__(setup)
        device, block, order, states = setup[:4]
        xp, count = device.xp, block.n_local
        ranks = listed_ranks(device, order)
        in_order = xp.flatnonzero(states == OPEN)
        if not order.is_natural:
            in_order = in_order[device.argsort(ranks[in_order])]
        self._ranks = ranks[block.first : block.stop].copy() if count > block.n_owned else ranks
        positions = xp.zeros(count, np.uint32)
        positions[in_order] = xp.arange(len(in_order), dtype=np.uint32)
        owned = (in_order >= block.first) & (in_order < block.stop)
        self.pending = self._pending = in_order[owned].astype(np.uint32)
        summaries = (xp.zeros(count, kind) for kind in (np.uint32, np.uint64, np.int32))
        self.nets = Nets._make(
            [
                begins,
                ends,
                positions,
                states,
                *summaries,
                xp.zeros(len(block.neighbors) // ARCS_PER_WORD * (setup.ceiling > 64), np.int64),
                np.int32(setup.ceiling),
                np.bool_(is_star),
            ]
        )

    @classmethod
    def needs_scale(cls, order: Order, alone: bool, extends: bool) -> bool:
        return False

    @abstractmethod
    def _summarize(self, vertices: DeviceArray) -> None:
        """Bring up to date the summaries of at least the nets of these vertices."""

    @abstractmethod
    def _settle(self, pending: DeviceArray) -> None:
        """Settle those of the pending vertices that wait for no ghost, within a bounded effort."""

    @abstractmethod
    def _count_words(self, vertices: DeviceArray, words: DeviceArray) -> None:
        """Write the length of each vertex's bit set of forbidden values to ``words``."""

    @abstractmethod
    def _fill_items(self, vertices: DeviceArray, offsets: DeviceArray, data: DeviceArray) -> None:
        """Write each vertex's item to the zeroed ``data``, from its offset on."""

    def sweep(self) -> None:
        if len(self._still_open()):
            self._settle(self._pending)

    def _still_open(self) -> DeviceArray:
        self._pending = self._pending[self.states[self._pending] == OPEN]
        return self._pending

    def earliest(self, quota: int) -> Items:
        device, vertices = self.device, self._still_open()[:quota]
        if len(vertices):
            self._summarize(vertices)
        counted = device.xp.empty(len(vertices), np.int64)
        self._count_words(vertices, counted)
        words, degrees = device.get(counted), device.get(self.degrees[vertices])
        # Many colours make a long bit set, which also counts against the window's size.
        edges = np.maximum(degrees, words)
        count = count_to_quota(edges, quota)
        vertices, lengths = (
            vertices[:count],
            (1 + degrees + words * (1 + self.nets.is_star))[:count],
        )
        data = device.xp.zeros(int(lengths.sum()), np.int64)
        self._fill_items(vertices, device.put(offsets_of(lengths)), data)
        ranks = self._ranks[vertices - np.uint32(self.block.first)]
        keys = device.get(ranks), device.get(self.block.indices[vertices])
        described = edges[:count], lengths, device.get(data)
        return vertex_items(*keys, *described, complete=count == len(self._pending))
