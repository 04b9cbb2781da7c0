"""An independent set, from its options to its steps."""

from dataclasses import dataclass

import numpy as np

from distgraph._types import DeviceArray
from distgraph.algorithms._job import Outcome, refined
from distgraph.algorithms._order import vertex_order
from distgraph.algorithms.mis._greedy import greedy_set
from distgraph.algorithms.mis._refine import grow
from distgraph.engine._run import Run


@dataclass(frozen=True)
class SetJob:
    order: str
    seed: int
    refines: bool

    def solve(self, run: Run) -> Outcome:
        inside, facts = greedy_set(run, vertex_order(run.shard, self.order, self.seed)), {}
        if self.refines:
            before = _size(run, inside)
            inside = self._refined(run, inside)
            facts = refined(before, _size(run, inside) - before)
        return Outcome([run.shard.owned(inside)], facts)

    def _refined(self, run: Run, inside: DeviceArray) -> DeviceArray:
        for name in ("degree", "natural"):
            if name != self.order:
                other = greedy_set(run, vertex_order(run.shard, name, self.seed))
                inside = other if _size(run, other) > _size(run, inside) else inside
        return grow(run, inside, run.shard.per_slot(False, np.bool_), self.seed)


def _size(run: Run, inside: DeviceArray) -> int:
    return run.exchange.total(run.count(inside))
