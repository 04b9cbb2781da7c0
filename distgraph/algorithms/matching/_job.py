"""The job that each worker runs for a matching: the greedy pass, and then refinement."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.algorithms.matching._block import UNMATCHED
from distgraph.algorithms.matching._greedy import greedy_matching
from distgraph.algorithms.matching._refine import Augmenter
from distgraph.devices._floats import exact_sum, nearest_float
from distgraph.engine._job import JobOutput, refined
from distgraph.engine._memory import Footprint
from distgraph.engine._run import Run


@dataclass(frozen=True)
class MatchingJob:
    """The options of one matching."""

    seed: int
    refines: bool
    is_natural: bool
    variant: str

    def footprint(self, on_gpu: bool) -> Footprint:
        """Return the memory of the step that takes the most, with a GPU's sorted rows on top."""
        most = Footprint(114, 128, arc=2) if self.refines else Footprint(50, 58)
        return most + Footprint(arc=18, hub=44) if on_gpu and self.variant == "sorted" else most

    def solve(self, run: Run, priorities: HostArray | None) -> JobOutput:
        """Return two arrays: each owned vertex's mate, and the weight of its pair."""
        shard, ties = run.shard, None if self.is_natural else self.seed
        mates, weights = greedy_matching(run, ties, self.variant)
        if not self.refines:
            return JobOutput([mates, weights])
        before, wanted = _weight(run, weights), shard.local_array(UNMATCHED, np.int64)
        shard.set_owned(wanted, mates)
        del mates, weights
        augmenter = Augmenter(run, wanted)
        del wanted
        augmenter.improve(self.seed)
        mates, weights = augmenter.mates, shard.owned(augmenter.weights)
        del augmenter
        # The last moves may have freed both ends of an edge.
        new_mates, new_weights = greedy_matching(run, ties, self.variant, mates != UNMATCHED)
        mates = shard.device.xp.maximum(shard.owned(mates), new_mates)
        weights = weights + new_weights
        stats = refined(nearest_float(before), nearest_float(_weight(run, weights) - before))
        return JobOutput([mates, weights], stats)


def _weight(run: Run, weights: DeviceArray) -> Fraction:
    return run.exchange.allreduce_sum(exact_sum(run.shard.device.get(weights))) / 2
