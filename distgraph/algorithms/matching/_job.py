"""A matching, from its options to its steps."""

from dataclasses import dataclass

from distgraph.algorithms._job import Outcome
from distgraph.algorithms.matching._greedy import greedy_matching
from distgraph.engine._run import Run


@dataclass(frozen=True)
class MatchingJob:
    seed: int
    variant: str

    def solve(self, run: Run) -> Outcome:
        return Outcome([*greedy_matching(run, self.seed, self.variant)])
