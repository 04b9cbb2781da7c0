"""The round loop, which every worker runs by itself until the coordinator finds nothing open."""

from typing import NamedTuple

from distgraph._errors import DistgraphError
from distgraph.engine._boundary import Boundary
from distgraph.engine._exchange import Exchange
from distgraph.engine._solver import Solver
from distgraph.engine._window import Window
from distgraph.graph._shard import Shard


class RoundCounts(NamedTuple):
    rounds: int
    window_edges: int
    """The edges that this worker sent to the coordinator."""


def run_rounds(
    exchange: Exchange, shard: Shard, solver: Solver, n_blocks: int, window_size: int
) -> RoundCounts:
    """Settle every vertex. A ``window_size`` of 0 turns the window off."""
    boundaries = [Boundary(exchange, shard, phase.publishes) for phase in solver.phases]
    window = Window(exchange, shard, solver, window_size, n_blocks)
    was_open = int(shard.worker_bounds[-1])
    rounds = window_edges = 0
    while True:
        rounds += 1
        for phase, boundary in zip(solver.phases, boundaries, strict=True):
            shard.device.run_all(phase.steps)
            boundary.publish()
        still_open = exchange.total(sum(block.count_open() for block in solver.blocks))
        if not still_open:
            return RoundCounts(rounds, window_edges)
        if still_open >= was_open:
            raise DistgraphError(
                f"round {rounds} settled none of {still_open} open vertices; "
                "this is a bug in distgraph"
            )
        settled_little = was_open - still_open < still_open
        if window_size and (settled_little or still_open <= window_size):
            window_edges += window.open()
            boundaries[-1].publish()
        was_open = still_open
