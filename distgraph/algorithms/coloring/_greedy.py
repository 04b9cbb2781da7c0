"""Greedy colouring by the Jones-Plassmann algorithm.

Returns the colours that first fit over the vertices, in order, would give. A vertex takes its
colour once all earlier neighbours have theirs, so a stale ghost can delay it but never mislead it.

Jones and Plassmann, SIAM J. Sci. Comput. 1993.
"""

import numpy as np

from distgraph._types import DeviceArray
from distgraph.algorithms.coloring._cpu import CpuColoring
from distgraph.algorithms.coloring._cuda import CudaColoring
from distgraph.engine._run import Run
from distgraph.primitives.order._order import Order
from distgraph.primitives.slices._vertices import opened_in_slices
from distgraph.primitives.sweep._block import NO_CEILING, OPEN
from distgraph.primitives.sweep._solver import SweepSolver

_LATER = NO_CEILING - 1
"""The state of a vertex in a later slice: a colour so high that it is in no vertex's way."""


def first_fit(run: Run, order: Order, partial_colors: DeviceArray = None) -> DeviceArray:
    """Return a local array of the greedy colours, of 16 or 32 bits each.

    If ``partial_colors`` is given, only its open entries are coloured, possibly in place.
    """
    block_type = CpuColoring if run.shard.device.name == "cpu" else CudaColoring
    extends, alone = partial_colors is not None, run.n_blocks == 1
    colors = partial_colors if extends else block_type.open_states(run.shard, order, alone)
    if not run.shard.slicing:
        run.settle(SweepSolver(run, block_type, order, colors, extends=extends))
        return colors
    colors = run.shard.device.xp.where(colors == OPEN, np.int32(_LATER), colors)
    for part in opened_in_slices(run, order, colors, _LATER):
        run.update_ghosts(colors)
        part.settle(SweepSolver(part, block_type, order, colors, extends=True))
    return colors
