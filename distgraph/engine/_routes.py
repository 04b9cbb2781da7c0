"""Building a shard's routes, which say where each vertex's ghosts and each ghost's owner are."""

from itertools import accumulate, chain, pairwise

import numpy as np

from distgraph._types import HostArray
from distgraph.devices._device import Device
from distgraph.devices._jit import kernel
from distgraph.devices._memory import release_freed
from distgraph.devices._segments import offsets_of
from distgraph.engine._exchange import Exchange
from distgraph.engine._ghosts import swap_arrays
from distgraph.engine._memory import UNCHECKED_BYTES
from distgraph.graph._block import Block
from distgraph.graph._partition import index_dtype
from distgraph.graph._shard import Routes


def make_routes(
    exchange: Exchange,
    device: Device,
    blocks: list[Block],
    block_bounds: HostArray,
    worker_bounds: HostArray,
) -> Routes:
    """Tell each worker which of its vertices are ghosts here, and return this worker's routes."""
    xp, on_cpu = device.xp, device.name == "cpu"
    offsets = [0, *accumulate(block.n_local for block in blocks)]
    firsts = [offset + block.first for offset, block in zip(offsets, blocks, strict=False)]
    layouts = exchange.allgather((offsets[-1], block_bounds[:-1].tolist(), firsts))
    shift = max(n_local for n_local, _, _ in layouts).bit_length()
    dtype = index_dtype(exchange.n_workers << shift)
    starts = np.array([start for _, own, _ in layouts for start in own], np.int64)
    if len(starts) == 1:
        no_groups = [0] * (exchange.n_workers + 1)
        return Routes._make([*[xp.empty(0, dtype)] * 5, no_groups, no_groups, shift, 0])

    # A worker asks for its ghosts in runs of consecutive addresses, so it need send no others.
    runs = _ghost_runs(device, blocks, worker_bounds)
    here = exchange.worker << shift
    messages = []
    for start, own in zip(worker_bounds.tolist(), runs, strict=False):
        rows = [(blocks[at].indices[low:high] - start).astype(dtype) for at, low, high in own]
        addresses = np.array([here + offsets[at] + low for at, low, _ in own], np.int64)
        messages.append([device.put(addresses), *rows] if own else [])
    asked = swap_arrays(exchange, device, messages)
    del messages, rows
    lengths = [[*map(len, arrays[1:])] for arrays in asked]
    run_addresses = xp.concatenate([xp.empty(0, np.int64), *(one[0] for one in asked if one)])
    exports = xp.concatenate([xp.empty(0, dtype), *chain(*(arrays[1:] for arrays in asked))])
    del asked
    if exports.nbytes > UNCHECKED_BYTES:
        release_freed()  # The large arrays below would not reuse what the messages took.
    run_starts = device.put(offsets_of(np.array([*chain(*lengths)], np.int64)))
    n_owned = int(block_bounds[-1] - block_bounds[0])
    if on_cpu:
        mirror_starts, mirrors = np.empty(n_owned + 1, dtype), np.empty(len(exports), dtype)
        _group_mirrors(exports, run_starts, run_addresses, mirror_starts, mirrors)
    else:
        order = device.argsort(exports)
        mirror_starts = xp.searchsorted(exports[order], xp.arange(n_owned + 1, dtype=dtype)).astype(
            dtype
        )
        shifts = run_addresses - run_starts[:-1]
        mirrors = (order + shifts[xp.searchsorted(run_starts, order, "right") - 1]).astype(dtype)
        del order

    # Within a block, an index and its address differ by a constant.
    homed = [worker << shift | at for worker, own in enumerate(layouts) for at in own[2]]
    homes = xp.empty(offsets[-1], dtype)
    lookup = device.put(starts), device.put(np.array(homed) - starts)
    for block, (low, high) in zip(blocks, pairwise(offsets), strict=True):
        if on_cpu:
            _find_homes(block.indices, *lookup, homes[low:high])
        else:
            owners = xp.searchsorted(lookup[0], block.indices, "right") - 1
            homes[low:high] = block.indices + lookup[1][owners]
    imports = [
        xp.arange(offsets[at] + low, offsets[at] + high, dtype=dtype)
        for at, low, high in (chain(*runs) if len(blocks) > 1 else ())
    ]
    return Routes(
        exports,
        xp.concatenate([xp.empty(0, dtype), *imports]),
        mirror_starts,
        mirrors,
        homes,
        [0, *accumulate(map(sum, lengths))],
        [0, *accumulate(sum(high - low for _, low, high in own) for own in runs)],
        shift,
        sum(n_local for n_local, _, _ in layouts) - int(worker_bounds[-1]),
    )


def _ghost_runs(
    device: Device, blocks: list[Block], worker_bounds: HostArray
) -> list[list[tuple[int, int, int]]]:
    """Return the ghosts by owning worker, as blocks' numbers with ranges of their local indices."""
    runs: list[list[tuple[int, int, int]]] = [[] for _ in worker_bounds[1:]]
    bounds = device.put(worker_bounds)
    for number, block in enumerate(blocks):
        cuts = device.get(device.xp.searchsorted(block.indices, bounds))
        for low, high in ((0, block.first), (block.stop, block.n_local)):
            for worker, (begin, end) in enumerate(pairwise(cuts.clip(low, high).tolist())):
                if begin < end:
                    runs[worker].append((number, begin, end))
    return runs


@kernel
def _find_homes(indices: HostArray, starts: HostArray, shifts: HostArray, homes: HostArray) -> None:
    owner = 0
    for v in range(len(indices)):
        while owner + 1 < len(starts) and starts[owner + 1] <= indices[v]:
            owner += 1
        homes[v] = indices[v] + shifts[owner]


@kernel
def _group_mirrors(
    rows: HostArray,
    run_starts: HostArray,
    addresses: HostArray,
    starts: HostArray,
    mirrors: HostArray,
) -> None:
    """Group the runs' addresses by row. The counting sort is stable, so they stay ascending."""
    starts[:] = 0
    for row in rows:
        starts[row] += 1
    for row in range(1, len(starts)):
        starts[row] += starts[row - 1]
    for run in range(len(addresses) - 1, -1, -1):
        for at in range(run_starts[run + 1] - 1, run_starts[run] - 1, -1):
            starts[rows[at]] -= 1
            mirrors[starts[rows[at]]] = addresses[run] + (at - run_starts[run])
