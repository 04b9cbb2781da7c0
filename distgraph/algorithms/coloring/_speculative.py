"""Speculative colouring: colour all tiles at once, uncolour the losers of clashes, and repeat.

A tile sees its own fresh colours, and other tiles as the previous pass left them. So the result
depends on no schedule and, since blocks end on tile bounds, on no partition.

Grosset, Zhu, Liu, Venkatasubramanian and Hall, PPoPP 2011.
"""

from pathlib import Path

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.algorithms.coloring._greedy import first_fit
from distgraph.devices._cuda import constants
from distgraph.devices._jit import allocating_kernel, inline, kernel, select, signed, unsigned
from distgraph.engine._run import Run
from distgraph.graph import _tiles
from distgraph.graph._block import Block, arcs_of, first_arc_from
from distgraph.primitives.order._order import Order, precedes
from distgraph.primitives.rows._rows import ROW_HEADERS, RowStep
from distgraph.primitives.sweep._block import OPEN

HEURISTICS = ("first_fit", "sdo", "max_out", "min_out")
_FIRST_FIT, _SDO, _MAX_OUT, _MIN_OUT = range(len(HEURISTICS))
_CONSTANTS = constants("i4", OPEN=OPEN, FIRST_FIT=_FIRST_FIT, SDO=_SDO, MAX_OUT=_MAX_OUT)
PROGRAM = (*ROW_HEADERS, _CONSTANTS, Path(__file__).with_name("speculative.cu"))

_FEW_OPEN = 1 / 256
_SLOW_FALL = 7 / 8


def speculate(run: Run, order: Order, heuristic: str) -> DeviceArray:
    """Return a local array of colours. Of two vertices that clash, the later tries again."""
    shard = run.shard
    settled, fresh = shard.local_array(OPEN, np.int32), shard.local_array(OPEN, np.int32)
    scores = shard.device.xp.empty(len(fresh), np.int64)
    rule = (
        np.uint32(HEURISTICS.index(heuristic)),
        np.uint32(_tiles.TILE),
        np.uint32(run.exchange.allreduce(shard.largest_degree, max) + 1),
    )
    n_open = shard.n_vertices
    while True:
        RowStep(_color_tiles, PROGRAM)(shard, settled, fresh, scores, *rule)
        run.update_ghosts(fresh)
        RowStep(_keep_winners, PROGRAM)(shard, order, fresh, settled)
        run.update_ghosts(settled)
        n_open, were_open = run.exchange.allreduce_sum(run.count(settled == OPEN)), n_open
        run.count_round(n_open)
        if n_open <= _FEW_OPEN * shard.n_vertices or n_open > _SLOW_FALL * were_open:
            break
    return first_fit(run, order, settled) if n_open else settled


@inline
def _mark_colors(
    block: Block,
    settled: HostArray,
    fresh: HostArray,
    tile: range,
    v: int,
    marks: HostArray,
) -> int:
    """Mark the colours of the neighbours of ``v``, and return how many different ones there are.

    A colour is marked by writing a new stamp, which is kept in ``marks[0]``, to ``marks[2 +
    color]``.
    """
    marks[0] += 1
    stamp, count = marks[0], 0
    marks[2 + OPEN] = stamp
    begin, end = arcs_of(block, v)
    for arc in range(begin, end):
        neighbor = block.neighbors[arc]
        in_tile = unsigned(neighbor - tile.start) < unsigned(tile.stop - tile.start)
        cell = unsigned(2 + (fresh[neighbor] if in_tile else settled[neighbor]))
        count += marks[cell] != stamp
        marks[cell] = stamp
    return count


@inline
def _arcs_in_tile(block: Block, tile: range, v: int) -> tuple[int, int]:
    low, end = first_arc_from(block, v, tile.start), signed(arcs_of(block, v)[1])
    high = low
    while high < end and block.neighbors[high] < tile.stop:
        high += 1
    return low, high


@allocating_kernel
def _color_tiles(
    block: Block,
    low: int,
    high: int,
    settled: HostArray,
    fresh: HostArray,
    scores: HostArray,
    heuristic: int,
    tile_size: int,
    most_colors: int,
) -> None:
    """First-fit the open vertices of each tile into ``fresh``, highest score first.

    A score has the heuristic's count in its top half, and the degree in its bottom half.
    """
    marks = np.zeros(most_colors + 3, np.int64)
    for start in range(low, high, tile_size):
        tile, n_open = range(start, min(start + tile_size, high)), 0
        for v in tile:
            fresh[v], scores[v] = settled[v], OPEN
        for v in tile:
            if fresh[v] == OPEN:
                begin, end = arcs_of(block, v)
                degree, count = signed(end - begin), 0
                if heuristic == _SDO:
                    count = _mark_colors(block, settled, fresh, tile, v, marks)
                elif heuristic != _FIRST_FIT:
                    near, far = _arcs_in_tile(block, tile, v)
                    outside = degree - (far - near)
                    count = outside if heuristic == _MAX_OUT else 2**31 - 1 - outside
                scores[v] = 0 if heuristic == _FIRST_FIT else count << 32 | degree
                n_open += 1
        for _ in range(n_open):
            chosen, best = start, OPEN
            for v in tile:
                chosen, best = select(scores[v] > best, v, chosen), max(best, scores[v])
            _mark_colors(block, settled, fresh, tile, chosen, marks)
            color = 0
            while marks[2 + color] == marks[0]:
                color += 1
            fresh[chosen], scores[chosen] = color, OPEN
            if heuristic == _SDO:
                near, far = _arcs_in_tile(block, tile, chosen)
                for neighbor in block.neighbors[near:far]:
                    if fresh[neighbor] == OPEN:
                        count = _mark_colors(block, settled, fresh, tile, signed(neighbor), marks)
                        scores[neighbor] = count << 32 | scores[neighbor] & 0xFFFFFFFF


@kernel
def _keep_winners(
    block: Block, low: int, high: int, order: Order, fresh: HostArray, settled: HostArray
) -> None:
    """Make each fresh colour final, unless an earlier neighbour has the same one."""
    for v in range(low, high):
        if settled[v] == OPEN:
            begin, end = arcs_of(block, v)
            for arc in range(begin, end):
                neighbor = block.neighbors[arc]
                if fresh[neighbor] == fresh[v] and precedes(order, signed(neighbor), v):
                    break
            else:
                settled[v] = fresh[v]
