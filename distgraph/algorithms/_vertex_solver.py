"""The round of an algorithm that settles vertices in rank order: one sweep, one exchange."""

from functools import partial
from typing import Any

import numpy as np

from distgraph.algorithms._order import VertexOrder, vertex_ranks
from distgraph.algorithms._vertex_block import OPEN, VertexBlock, first_fit
from distgraph.engine._solver import Phase, Solver
from distgraph.graph._shard import Shard


def vertex_solver(
    shard: Shard,
    block_type: type[VertexBlock],
    order: VertexOrder,
    seed: int,
    dtype: Any,
    ceiling: int,
) -> Solver:
    """``ceiling`` is the largest value that a vertex can settle on."""
    # An isolated vertex takes 0 in any order. Real graphs have many, and they need no sorting.
    states = (shard.degrees > 0).astype(dtype) * np.dtype(dtype).type(OPEN)
    blocks = [
        block_type(shard.device, block, ranks, view, order == "natural")
        for block, ranks, view in zip(
            shard.blocks, vertex_ranks(shard, order, seed), shard.by_block(states), strict=True
        )
    ]
    return Solver(
        blocks,
        [Phase([block.sweep for block in blocks], [states])],
        partial(first_fit, ceiling=ceiling),
        lambda: [shard.owned(states)],
    )
