"""The job that each worker runs for a matching: the greedy pass, and then refinement."""

from fractions import Fraction

import numpy as np

from distgraph._types import DeviceArray
from distgraph.algorithms.matching._block import UNMATCHED
from distgraph.algorithms.matching._greedy import greedy_matching
from distgraph.algorithms.matching._normalize import pair_weights, with_divided_weights
from distgraph.algorithms.matching._options import MatchingOptions
from distgraph.algorithms.matching._refine import Augmenter
from distgraph.algorithms.matching.capacities._job import FOOTPRINT, capacity_matching
from distgraph.devices._floats import exact_sum, nearest_float
from distgraph.engine._job import Arrays
from distgraph.engine._memory import Footprint
from distgraph.engine._run import Run


class MatchingJob(MatchingOptions):
    """The search for one matching."""

    @property
    def kept_per_arc(self) -> int:
        """Capacities need a flag for each arc, and refining them a second one and other weights."""
        return 8 * self.normalize + (0 if self.is_plain else 19 if self.refines else 1)

    @property
    def sliced_on_gpu(self) -> Footprint | None:
        """One pass keeps the pairs of earlier slices on the host."""
        is_more = self.refines or self.normalize or not self.is_plain or self.variant == "sorted"
        return None if is_more else Footprint(60, 72)

    def footprint(self, on_gpu: bool) -> Footprint:
        """Return the memory of the step that takes the most, with what it keeps for arcs on top."""
        if not self.is_plain:
            most = FOOTPRINT + Footprint(48, 48, arc=34) if self.refines else FOOTPRINT
        else:
            most = Footprint(114, 128, arc=2) if self.refines else Footprint(50, 58)
            if on_gpu and self.variant == "sorted":
                most += Footprint(arc=18, hub=44)
        return most + Footprint(16, 16, arc=8) if self.normalize else most

    def solve(self, run: Run) -> Arrays:
        """Return the pairs, with the graph's own weights even if divided ones chose them."""
        shard = run.shard
        if is_divided := self.normalize and shard.masses is not None:
            run.shard = with_divided_weights(shard)
        if not self.is_plain:
            pairing = capacity_matching(run, self)
            has_several = "capacity" in run.values and bool((run.values["capacity"] > 1).any())
            return pairing.arrays(shard, by_vertex=not run.exchange.allreduce(has_several, any))
        mates, weights = self._plain_matching(run)
        return {"mate": mates, "weight": pair_weights(shard, mates) if is_divided else weights}

    def _plain_matching(self, run: Run) -> tuple[DeviceArray, DeviceArray]:
        """Return each owned vertex's mate, and the weight of its pair."""
        shard, ties = run.shard, self.tie_seed
        mates, weights = greedy_matching(run, ties, self.variant)
        if not self.refines:
            return mates, weights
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
        run.refinement = nearest_float(before), nearest_float(_weight(run, weights) - before)
        return mates, weights


def _weight(run: Run, weights: DeviceArray) -> Fraction:
    return run.exchange.allreduce_sum(exact_sum(run.shard.device.get(weights))) / 2
