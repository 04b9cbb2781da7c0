"""A colouring, from its options to its steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from distgraph.algorithms._job import Outcome, refined
from distgraph.algorithms._order import Order, vertex_order
from distgraph.algorithms.coloring._greedy import first_fit
from distgraph.algorithms.coloring._refine import count_colors, fewer_colors, smallest_last
from distgraph.algorithms.coloring._speculative import speculate
from distgraph.engine._run import Run


@dataclass(frozen=True)
class ColoringJob:
    order: str
    seed: int
    refines: bool
    heuristic: str | None
    """Of the speculative method; None for the greedy one."""

    def solve(self, run: Run) -> Outcome:
        order, facts = vertex_order(run.shard, self.order, self.seed, highest_first=True), {}
        colors = speculate(run, order, self.heuristic) if self.heuristic else first_fit(run, order)
        if self.refines:
            before, recolor = count_colors(run, colors), partial(first_fit, run)
            colors = fewer_colors(run, colors, self._other_orders(run), recolor, self.seed)
            facts = refined(before, before - count_colors(run, colors))
        return Outcome([run.shard.owned(colors)], facts)

    def _other_orders(self, run: Run) -> Iterator[Order]:
        for name in ("degree", "natural"):
            if name != self.order or self.heuristic:
                yield vertex_order(run.shard, name, self.seed, highest_first=True)
        yield smallest_last(run, self.seed)
