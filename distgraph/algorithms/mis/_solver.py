"""A maximal independent set by asynchronous local maxima.

Returns the set that a greedy pass over the vertices, in order, would give. A vertex joins once all
its earlier neighbours are outside, and a state changes only once, so a stale read only delays it.

Blelloch, Fineman and Shun, SPAA 2012; Burtscher et al., TOPC 2018.
"""

from dataclasses import replace

import numpy as np

from distgraph.algorithms._order import VertexOrder
from distgraph.algorithms._vertex_block import VertexBlock
from distgraph.algorithms._vertex_solver import vertex_solver
from distgraph.algorithms.mis._cpu import INSIDE, OUTSIDE, CpuIndependentSet
from distgraph.algorithms.mis._cuda import CudaIndependentSet
from distgraph.engine._solver import Solver
from distgraph.graph._shard import Shard

_ORDERS: dict[str, VertexOrder] = {
    "degree": "smallest_degree",
    "natural": "natural",
    "random": "random",
}
_BLOCK_TYPES: dict[str, type[VertexBlock]] = {"cpu": CpuIndependentSet, "gpu": CudaIndependentSet}


def mis_solver(shard: Shard, order: str, seed: int) -> Solver:
    block_type = _BLOCK_TYPES[shard.device.name]
    solver = vertex_solver(shard, block_type, _ORDERS[order], seed, np.int8, ceiling=OUTSIDE)
    return replace(solver, results=lambda: [solver.results()[0] == INSIDE])
