"""Colouring on the CPU: one pass over the open vertices, earliest first."""

from functools import cached_property

import numpy as np

from distgraph._types import HostArray
from distgraph.algorithms._order import precedes
from distgraph.algorithms._vertex_block import OPEN, CpuVertexBlock, fetch_rows_ahead
from distgraph.devices._jit import kernel
from distgraph.graph._block import Block


class CpuColoring(CpuVertexBlock):
    @cached_property
    def _taken_by(self) -> HostArray:
        """Entry ``c + 1`` is the last vertex that found colour ``c`` on a neighbour."""
        largest_degree = int(np.diff(self.block.indptr).max(initial=0))
        return np.full(largest_degree + 3, 2**32 - 1, np.uint32)

    def sweep(self) -> None:
        _sweep(
            self.block,
            self.ranks,
            self.states,
            self.pending(),
            self.cursors,
            self._taken_by,
            self.natural,
        )


@kernel
def _sweep(
    block: Block,
    ranks: HostArray,
    colors: HostArray,
    pending: HostArray,
    cursors: HostArray,
    taken_by: HostArray,
    natural: bool,
) -> None:
    # A ghost's colour can pass every degree here; all such colours share the last entry.
    last_entry = np.uint32(len(taken_by) - 1)
    for position in range(len(pending)):
        if not natural:
            fetch_rows_ahead(block.indptr, block.neighbors, block.first, pending, position)
        slot = pending[position]
        row = slot - block.first
        neighbors = block.neighbors[block.indptr[row] : block.indptr[row + 1]]
        if len(cursors):
            at = cursors[row]
            while at < len(neighbors) and not (
                (colors[neighbors[at]] == OPEN) & precedes(ranks, neighbors[at], slot)
            ):
                at += 1
            cursors[row] = at
            if at < len(neighbors):
                continue
        last_earlier = slot if natural else np.uint32(2**32 - 1)
        for neighbor in neighbors:
            if neighbor > last_earlier:
                break
            taken_by[min(np.uint32(colors[neighbor] + 1), last_entry)] = slot
        color = 0
        while taken_by[color + 1] == slot:
            color += 1
        colors[slot] = color
