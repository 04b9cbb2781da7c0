"""Weights in fixed point, whose arithmetic no partition or device can change."""

from collections.abc import Callable
from dataclasses import replace
from itertools import starmap
from pathlib import Path

import numpy as np

from distgraph._types import DeviceArray
from distgraph.algorithms.matching._block import UNIT_WEIGHT, UNMATCHED
from distgraph.devices._cuda import constants
from distgraph.devices._floats import scale_factors
from distgraph.devices._jit import inline, read_only, signed
from distgraph.engine._run import Run
from distgraph.graph._block import Block
from distgraph.graph._shard import Shard
from distgraph.primitives.rows._rows import ROW_HEADERS

TIE_BITS = 0xFFFF
"""These bits of a gain break ties. A gain that is no larger could be an error of rounding."""
PROGRAM = (
    *ROW_HEADERS,
    constants("i8", UNMATCHED=UNMATCHED, TIE_BITS=TIE_BITS),
    Path(__file__).with_name("refine.cu"),
)

_UNIT_BITS = 58


def unit_scale(run: Run) -> tuple[np.float64, np.float64]:
    """Return two powers of two whose product scales every weight to under 2^58."""
    shard = run.shard
    own = [
        shard.largest(block.weights.view(np.int64)) if len(block.weights) else UNIT_WEIGHT
        for *_, block in shard.parts(on_cpu=bool(shard.slicing))
        if len(block.neighbors)
    ]
    largest = np.int64(run.exchange.allreduce(max([0, *own]), max)).view(np.float64)
    return scale_factors(largest, _UNIT_BITS)


def with_weights(shard: Shard, weigh: Callable[[int, slice, Block], DeviceArray]) -> Shard:
    """Return the shard with the weights that ``weigh`` returns for each of its `Shard.parts`."""
    if not shard.slicing:
        arrays = [*starmap(weigh, shard.parts())]
    else:
        arrays = shard.arc_arrays(np.float64)
        for number, arcs, block in shard.parts():
            arrays[number][arcs] = shard.device.get(weigh(number, arcs, block))
    pairs = zip(shard.blocks, map(read_only, arrays), strict=True)
    return replace(shard, blocks=[block._replace(weights=own) for block, own in pairs])


@inline
def weight_at(block: Block, arc: int) -> float:
    """Return an arc's weight, which is 1 in an unweighted graph."""
    return block.weights[arc] if len(block.weights) else 1.0


@inline
def in_units(weight: float, scale: float, more_scale: float) -> int:
    """Return a weight scaled and rounded down to an integer, or 0 if it is negative."""
    return signed(max(weight, 0.0) * scale * more_scale)
