"""Greedy colouring by the Jones-Plassmann algorithm.

Returns the colours that first fit over the vertices, in order, would give. A vertex takes its
colour once all earlier neighbours have theirs, so a stale ghost can delay it but never mislead it.

Jones and Plassmann, SIAM J. Sci. Comput. 1993.
"""

import numpy as np

from distgraph.algorithms._order import VertexOrder
from distgraph.algorithms._vertex_block import VertexBlock
from distgraph.algorithms._vertex_solver import vertex_solver
from distgraph.algorithms.coloring._cpu import CpuColoring
from distgraph.algorithms.coloring._cuda import CudaColoring
from distgraph.engine._solver import Solver
from distgraph.graph._shard import Shard

_ORDERS: dict[str, VertexOrder] = {
    "degree": "largest_degree",
    "natural": "natural",
    "random": "random",
}
_BLOCK_TYPES: dict[str, type[VertexBlock]] = {"cpu": CpuColoring, "gpu": CudaColoring}


def coloring_solver(shard: Shard, order: str, seed: int) -> Solver:
    block_type = _BLOCK_TYPES[shard.device.name]
    return vertex_solver(shard, block_type, _ORDERS[order], seed, np.int32, ceiling=2**31 - 1)
