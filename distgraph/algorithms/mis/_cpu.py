"""Independent sets on the CPU: one pass over the open vertices, earliest first."""

from distgraph._types import HostArray
from distgraph.algorithms._order import precedes
from distgraph.algorithms._vertex_block import OPEN, CpuVertexBlock, fetch_rows_ahead
from distgraph.devices._jit import kernel
from distgraph.graph._block import Block

INSIDE = 0
OUTSIDE = 1


class CpuIndependentSet(CpuVertexBlock):
    def sweep(self) -> None:
        _sweep(self.block, self.ranks, self.states, self.pending(), self.cursors, self.natural)


@kernel
def _sweep(
    block: Block,
    ranks: HostArray,
    states: HostArray,
    pending: HostArray,
    cursors: HostArray,
    natural: bool,
) -> None:
    for position in range(len(pending)):
        if not natural:
            fetch_rows_ahead(block.indptr, block.neighbors, block.first, pending, position)
        slot = pending[position]
        if states[slot] != OPEN:
            continue
        row = slot - block.first
        neighbors = block.neighbors[block.indptr[row] : block.indptr[row + 1]]
        if len(cursors):
            # Ghosts and the window's decisions put no neighbour outside, so look for them.
            at, waits = cursors[row], False
            for neighbor in neighbors[at:]:
                if states[neighbor] == INSIDE:
                    states[slot] = OUTSIDE
                    break
                waits = waits or (states[neighbor] == OPEN and precedes(ranks, neighbor, slot))
                at += not waits
            cursors[row] = at
            if at < len(neighbors):
                continue
        states[slot] = INSIDE
        for neighbor in neighbors:
            states[neighbor] = OUTSIDE
