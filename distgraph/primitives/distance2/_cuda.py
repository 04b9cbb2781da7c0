"""Distance 2 on a GPU: summarise all nets, settle each vertex that is first in its nets, repeat."""

from pathlib import Path

import numpy as np

from distgraph._types import DeviceArray
from distgraph.devices._cuda import WARP, constants
from distgraph.primitives.distance2._block import (
    ARCS_PER_WORD,
    FEW_VALUES,
    HUB_FACTOR,
    IGNORED,
    NO_OPEN_MEMBER,
    VALUE_SHIFT,
    NetBlock,
)
from distgraph.primitives.rows._rows import ROW_HEADERS
from distgraph.primitives.sweep._block import OPEN
from distgraph.primitives.sweep._cuda import CudaVertexBlock, vertex_headers

PROGRAM = (
    *ROW_HEADERS,
    constants("i4", OPEN=OPEN, IGNORED=IGNORED, FEW_VALUES=FEW_VALUES, VALUE_SHIFT=VALUE_SHIFT),
    constants(
        "u4", NO_OPEN_MEMBER=NO_OPEN_MEMBER, ARCS_PER_WORD=ARCS_PER_WORD, HUB_FACTOR=HUB_FACTOR
    ),
    Path(__file__).with_name("kernels.cu"),
)

STEPS_PER_ROUND = 64
"""Vertices still open after these lie in large nets or on long chains, which suit the window."""
STEPS_PER_CHECK = 8
"""The open vertices are listed only this often. That takes several launches and a download, and a
step takes two launches.
"""


class CudaNetBlock(NetBlock, CudaVertexBlock):
    """One block of a pass at distance 2 on a GPU."""

    program = vertex_headers("int", pushes=False)

    def _summarize(self, vertices: DeviceArray) -> None:
        self._launch("summarize_nets", self.block.n_local, np.uint32(self.block.n_local))

    def _settle(self, pending: DeviceArray) -> None:
        for step in range(1, STEPS_PER_ROUND + 1):
            self._summarize(pending)
            count = len(pending)
            self._launch("settle_earliest", count, pending, np.uint32(count))
            if step % STEPS_PER_CHECK == 0 and len(pending := self._still_open()) in (0, count):
                return

    def _count_words(self, vertices: DeviceArray, words: DeviceArray) -> None:
        self._launch("count_words", len(vertices) * WARP, vertices, np.uint32(len(vertices)), words)

    def _fill_items(self, vertices: DeviceArray, offsets: DeviceArray, data: DeviceArray) -> None:
        items = (self.block.indices, vertices, np.uint32(len(vertices)), offsets, data)
        self._launch("fill_net_items", len(vertices) * WARP, *items)

    def _launch(self, name: str, threads: int, *args: object) -> None:
        self.device.launch(PROGRAM, name, threads, *self.block.cuda_arguments(), *self.nets, *args)
