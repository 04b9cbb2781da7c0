"""A maximal independent set by asynchronous local maxima.

Returns the set that a greedy pass over the vertices, in order, would give. A vertex joins once all
its earlier neighbours are outside, and a state changes only once, so a stale read only delays it.

Blelloch, Fineman and Shun, SPAA 2012; Burtscher et al., TOPC 2018.
"""

from distgraph._types import DeviceArray
from distgraph.algorithms.mis._cpu import CpuIndependentSet
from distgraph.algorithms.mis._cuda import CudaIndependentSet
from distgraph.algorithms.mis._states import INSIDE, OUTSIDE, UNSEEN
from distgraph.engine._run import Run
from distgraph.primitives.order._order import Order
from distgraph.primitives.slices._vertices import opened_in_slices
from distgraph.primitives.sweep._block import OPEN
from distgraph.primitives.sweep._solver import SweepSolver


def greedy_set(run: Run, order: Order) -> DeviceArray:
    """Return a local array that says which owned vertices are inside. Ghosts are not current."""
    block_type = CpuIndependentSet if run.shard.device.name == "cpu" else CudaIndependentSet
    shard = run.shard
    states = block_type.open_states(shard, order, run.n_blocks == 1 and not shard.slicing)
    if not shard.slicing:
        run.settle(SweepSolver(run, block_type, order, states, ceiling=OUTSIDE))
        return states == INSIDE
    # A member puts its later neighbours outside too, and no slice then holds their rows.
    states[states == OPEN] = UNSEEN
    for part in opened_in_slices(run, order, states, UNSEEN):
        part.settle(SweepSolver(part, block_type, order, states, ceiling=OUTSIDE, extends=True))
        states[states < 0] = UNSEEN  # These are the ghosts of members, which send no word.
    return states == INSIDE
