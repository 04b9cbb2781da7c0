"""Tiles: runs of consecutive vertices that no block's end may cut.

Speculative colouring gives each tile to one thread, so its answer would otherwise depend on where
the blocks end. Changing the size changes that answer.
"""

import numpy as np

from distgraph._types import HostArray

TILE = 16


def on_tile_bounds(cuts: HostArray) -> HostArray:
    """Move ascending cuts to the nearest tile's end. The last is the end of all, and stays."""
    moved = np.minimum((cuts + TILE // 2) // TILE * TILE, cuts[-1])
    return np.where(cuts == cuts[-1], cuts, moved)
