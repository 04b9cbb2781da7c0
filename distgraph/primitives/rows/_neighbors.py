"""Reading the values of each vertex's neighbours: their sum, their maximum, or each one."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.devices._jit import kernel, unsigned
from distgraph.engine._run import Run
from distgraph.graph._block import Block, arcs_of
from distgraph.graph._shard import Shard
from distgraph.primitives.rows._rows import ROW_HEADERS, RowStep

PROGRAM = (*ROW_HEADERS, Path(__file__).with_name("neighbors.cu"))


def neighbor_sums(run: Run, values: DeviceArray, wanted: DeviceArray) -> DeviceArray:
    """Return a local array of each wanted vertex's sum of its neighbours' int64 values, or 0."""
    return _reduced(run, values, wanted, np.False_)


def neighbor_maxima(run: Run, values: DeviceArray, wanted: DeviceArray) -> DeviceArray:
    """Return what `neighbor_sums` does, but with the largest value, or 0 if that is larger."""
    return _reduced(run, values, wanted, np.True_)


def labelled_arcs(shard: Shard, labels: DeviceArray) -> Iterator[list[DeviceArray]]:
    """Yield, for each part, the ends' labels and the weights of the arcs to a higher label."""
    device, xp, views = shard.device, shard.device.xp, shard.by_block(labels.astype(np.int64))
    for number, _, block in shard.parts():
        cursors = xp.zeros(block.n_local, np.int64)
        wide, step = views[number], RowStep(_list_rising_arcs, PROGRAM)
        none = [xp.empty(0, kind) for kind in (np.int64, np.int64, np.float64)]
        if len(block.neighbors):
            step.on_block(device, block, wide, np.False_, cursors, *none)
            cursors = device.offsets_of(cursors)
            columns = [xp.empty(int(cursors[-1]), column.dtype) for column in none]
            step.on_block(device, block, wide, np.True_, cursors, *columns)
            yield [*(end.astype(labels.dtype) for end in columns[:2]), columns[2]]


def _reduced(run: Run, values: DeviceArray, wanted: DeviceArray, most: np.bool_) -> DeviceArray:
    run.update_ghosts(values)
    results = run.shard.local_array(0, np.int64)
    RowStep(_reduce_neighbors, PROGRAM)(run.shard, values, wanted, most, results)
    return results


@kernel
def _reduce_neighbors(
    block: Block,
    low: int,
    high: int,
    values: HostArray,
    wanted: HostArray,
    most: bool,
    results: HostArray,
) -> None:
    for v in range(low, high):
        if wanted[v]:
            begin, end = arcs_of(block, v)
            total = largest = 0
            for arc in range(begin, end):
                total += values[block.neighbors[arc]]
                largest = max(largest, values[block.neighbors[arc]])
            results[v] = largest if most else total


@kernel
def _list_rising_arcs(
    block: Block,
    low: int,
    high: int,
    labels: HostArray,
    writes: bool,
    cursors: HostArray,
    sources: HostArray,
    targets: HostArray,
    weights: HostArray,
) -> None:
    """Count each vertex's arcs to a higher label in ``cursors``, or write them from there on."""
    for v in range(low, high):
        begin, end = arcs_of(block, v)
        at, own = unsigned(cursors[v]), labels[v]
        if not writes:
            for arc in range(begin, end):
                at += unsigned(labels[block.neighbors[arc]] > own)
            cursors[v] = at
            continue
        arc, stop = begin, unsigned(cursors[v + 1])
        while at < stop:
            other = labels[block.neighbors[arc]]
            sources[at], targets[at] = own, other
            weights[at] = block.weights[arc] if len(block.weights) else 1.0
            at, arc = at + unsigned(other > own), arc + unsigned(1)
