"""Ordering the edges of a coarse graph by their weight over the product of their ends' masses."""

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.algorithms.matching._block import UNMATCHED
from distgraph.algorithms.matching._weights import PROGRAM, with_weights
from distgraph.devices._jit import kernel
from distgraph.graph._block import Block, arc_to, arcs_of
from distgraph.graph._shard import Shard
from distgraph.primitives.rows._rows import RowStep


def with_divided_weights(shard: Shard) -> Shard:
    """Return the shard of a coarse graph with each weight divided by its ends' masses."""
    device, masses = shard.device, shard.by_block(shard.masses)

    def divide(number: int, arcs: slice, block: Block) -> DeviceArray:
        divided = device.xp.empty(len(block.neighbors), np.float64)
        RowStep(_divide_weights, PROGRAM).on_block(device, block, masses[number], divided)
        return divided

    return with_weights(shard, divide)


def pair_weights(shard: Shard, mates: DeviceArray) -> DeviceArray:
    """Return the weight of the edge from each owned vertex to its mate, or 0 if it has none."""
    local, found = shard.local_array(UNMATCHED, np.int64), shard.local_array(0, np.float64)
    shard.set_owned(local, mates)
    RowStep(_weigh_pairs, PROGRAM)(shard, local, found)
    return shard.owned(found)


@kernel
def _divide_weights(
    block: Block, low: int, high: int, masses: HostArray, divided: HostArray
) -> None:
    for v in range(low, high):
        begin, end = arcs_of(block, v)
        for arc in range(begin, end):
            quotient = block.weights[arc] / (float(masses[v]) * masses[block.neighbors[arc]])
            # A negative quotient may underflow to -0.0, which would be matched as 0 is.
            divided[arc] = min(quotient, -5e-324) if block.weights[arc] < 0 else quotient


@kernel
def _weigh_pairs(block: Block, low: int, high: int, mates: HostArray, weights: HostArray) -> None:
    for v in range(low, high):
        if mates[v] != UNMATCHED:
            weights[v] = block.weights[arc_to(block, v, mates[v])]
