"""An upper bound on the weight of any matching, from a feasible solution of the dual problem.

Each vertex has a dual variable. The duals *cover* an edge if those of its ends sum to at least its
weight. If they cover every edge, no matching weighs more than their total.

An edge's *reduced weight* at one end is its weight less the dual of the other end. From any duals,
moving each halfway to its vertex's largest reduced weight covers every edge, so only the last sweep
has to be such a move. Duals are integers and weights are rounded up, so rounding cannot break this.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from distgraph._types import HostArray
from distgraph.algorithms.matching._weights import (
    PROGRAM,
    in_units,
    unit_scale,
    weight_at,
)
from distgraph.algorithms.matching.capacities._greedy import Pairing
from distgraph.algorithms.matching.capacities._job import FOOTPRINT, room_of
from distgraph.algorithms.matching.capacities._prices import dual_bound
from distgraph.devices._floats import integer_sum, nearest_float
from distgraph.devices._jit import kernel
from distgraph.engine._job import Arrays, Job
from distgraph.engine._memory import Footprint
from distgraph.engine._run import Run
from distgraph.graph._block import Block, arcs_of
from distgraph.primitives.rows._rows import RowStep

_COVERING_SWEEPS = (True, *[False] * 12, True, True, True)


@dataclass(frozen=True)
class BoundJob(Job):
    """The job that computes the upper bound."""

    n_rows: int | None
    """The number of rows, if the graph is bipartite."""
    has_capacities: bool
    reads_weights = True

    @property
    def kept_per_arc(self) -> int:
        """Capacities, and the bound from each side, need a flag for each arc."""
        return int(self.has_capacities or self.n_rows is not None)

    def footprint(self, on_gpu: bool) -> Footprint:
        """Return the memory of the duals and their sums."""
        if self.has_capacities:
            return FOOTPRINT + Footprint(48, 48)
        return Footprint(28, 26) if self.n_rows is None else Footprint(110, 56, arc=1, hub=16)

    def solve(self, run: Run) -> Arrays:
        """Return no array, and leave the bound in the run's facts."""
        exact = dual_bound(run, room_of(run)) if self.has_capacities else _covering_duals(run)
        bound = nearest_float(exact)
        bounds = [math.nextafter(bound, math.inf) if bound < exact else bound]
        if self.n_rows is not None:
            sides = range(self.n_rows), range(self.n_rows, run.shard.n_vertices)
            bounds += [nearest_float(self._heaviest_edges(run, side)) for side in sides]
        run.facts["bound"] = min(bounds)
        return {}

    def _heaviest_edges(self, run: Run, side: range) -> Fraction:
        """Return the weight of the heaviest edges that one side's vertices each have room for."""
        shard, xp, room = run.shard, run.shard.device.xp, room_of(run)
        # The other side takes every edge, so one round is enough.
        unlimited = shard.degrees.astype(np.int32) * (room > 0)
        pairing = Pairing(run, xp.where(shard.within(side), room, unlimited), 0)
        pairing.sweep(stalled=False)
        return pairing.totals()[1]


def _covering_duals(run: Run) -> Fraction:
    shard, scales = run.shard, unit_scale(run)
    duals, revised = shard.local_array(0, np.int64), shard.local_array(0, np.int64)
    for covering in _COVERING_SWEEPS:
        run.update_ghosts(duals)
        RowStep(_update_duals, PROGRAM)(shard, duals, *scales, np.bool_(covering), revised)
        duals, revised = revised, duals
    units = run.exchange.allreduce_sum(integer_sum(shard.owned(duals)))
    return units / Fraction(scales[0]) / Fraction(scales[1])


@kernel
def _update_duals(
    block: Block,
    low: int,
    high: int,
    duals: HostArray,
    scale: float,
    more_scale: float,
    covering: bool,
    revised: HostArray,
) -> None:
    """Write each vertex's next dual variable to ``revised``.

    After a covering sweep, the duals of each edge sum to at least its weight. Other sweeps aim at a
    smaller total, and may break that: they move a dual towards the mean of its two largest reduced
    weights, which lets the neighbours' duals move too.
    """
    for v in range(low, high):
        begin, end = arcs_of(block, v)
        first = second = 0
        for arc in range(begin, end):
            weight = weight_at(block, arc)
            reduced = (
                in_units(weight, scale, more_scale) + (weight > 0) - duals[block.neighbors[arc]]
            )
            first, second = max(first, reduced), max(second, min(first, reduced))
        if covering:
            revised[v] = (duals[v] + first + 1) >> 1
        else:
            revised[v] = (2 * duals[v] + 3 * (first + second)) >> 3
