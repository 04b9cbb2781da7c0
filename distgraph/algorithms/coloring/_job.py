"""A colouring, from its options to its steps."""

from dataclasses import dataclass

from distgraph.algorithms._job import Outcome
from distgraph.algorithms._order import vertex_order
from distgraph.algorithms.coloring._greedy import first_fit
from distgraph.algorithms.coloring._speculative import speculate
from distgraph.engine._run import Run


@dataclass(frozen=True)
class ColoringJob:
    order: str
    seed: int
    heuristic: str | None
    """Of the speculative method; None for the greedy one."""

    def solve(self, run: Run) -> Outcome:
        order = vertex_order(run.shard, self.order, self.seed, highest_first=True)
        colors = speculate(run, order, self.heuristic) if self.heuristic else first_fit(run, order)
        return Outcome([run.shard.owned(colors)])
