"""An independent set, from its options to its steps."""

from dataclasses import dataclass

from distgraph.algorithms._job import Outcome
from distgraph.algorithms._order import vertex_order
from distgraph.algorithms.mis._greedy import greedy_set
from distgraph.engine._run import Run


@dataclass(frozen=True)
class SetJob:
    order: str
    seed: int

    def solve(self, run: Run) -> Outcome:
        order = vertex_order(run.shard, self.order, self.seed)
        return Outcome([run.shard.owned(greedy_set(run, order))])
