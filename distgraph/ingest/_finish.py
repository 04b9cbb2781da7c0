"""The last step of any load: the shards go to their devices, and the client gets a summary."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from distgraph._errors import option
from distgraph._types import HostArray
from distgraph.devices._cuda import CudaDevice
from distgraph.devices._device import Device
from distgraph.devices._select import why_cupy_is_idle
from distgraph.engine._exchange import Exchange
from distgraph.engine._memory import require_memory
from distgraph.engine._team import WorkerLocal
from distgraph.graph._ids import Ids
from distgraph.graph._shard import Shard
from distgraph.graph._summary import Notes, Summary

NEGATIVE_WEIGHTS = "edges of negative weight are never matched"
_SKETCH_VERTICES, _SKETCH_ARCS = 200, 4000


@dataclass(frozen=True)
class Placement:
    n_blocks: int | None
    device: str
    threads: Sequence[int]
    """This has an entry for each worker."""
    bounds: HostArray | None = None
    """If the workers already hold their rows, these are the bounds of their ranges."""


def place_shard(
    exchange: Exchange,
    shard: Shard,
    ids: Ids,
    notes: Notes,
    placement: Placement,
    device: Device,
    held: WorkerLocal[Shard],
) -> Summary:
    """Put a shard on its device and into ``held``, and return the whole graph's summary."""
    require_memory(
        exchange, shard.n_bytes * (device.name != shard.device.name), "the graph", device
    )
    counts = [
        sum(len(block.weights) for block in shard.blocks),
        sum(len(block.neighbors) for block in shard.blocks),
        len(shard.blocks),
        len(shard.keys) - shard.n_owned,
        shard.n_bytes + (0 if ids.listed is None else ids.listed.nbytes),
    ]
    n_weights, n_arcs, n_blocks, n_ghosts, n_bytes = exchange.allreduce_sum(
        np.array(counts)
    ).tolist()
    devices = exchange.allreduce(device.name, lambda names: "+".join(sorted(set(names))))
    held.set(shard.moved_to(device, all_on_gpus=devices == "gpu"))
    if isinstance(device, CudaDevice):
        device.release_staging()
    is_small = 0 < shard.n_vertices <= _SKETCH_VERTICES and n_arcs <= _SKETCH_ARCS
    return Summary(
        ids.scheme,
        notes,
        devices,
        shard.fingerprint,
        exchange.allreduce(shard.largest_degree, max),
        n_weights > 0,
        shard.masses is not None,
        n_arcs // 2,
        n_blocks,
        n_ghosts,
        n_bytes,
        exchange.allreduce([len(one.neighbors) + one.n_owned for one in shard.blocks], _chained),
        _sketch(exchange, shard) if is_small else None,
        exchange.first_error(why_cupy_is_idle() if placement.device == "auto" else None),
    )


def negative_weights_warning(exchange: Exchange, n_arcs: int) -> list[str]:
    """Return the warning for a matching if any worker has arcs of negative weight."""
    n_edges = exchange.allreduce_sum(n_arcs) // 2
    return [
        f"{NEGATIVE_WEIGHTS}, and the graph has {n_edges:,}; "
        f"{option('minimize', True)} takes weights as costs, and {option('absolute', True)} "
        "matches by magnitude"
    ] * (n_edges > 0)


def _chained(lists: list[list[Any]]) -> list[Any]:
    return [*chain(*lists)]


def _sketch(exchange: Exchange, shard: Shard) -> HostArray:
    arcs = [np.empty((0, 2), np.int64)]
    for block in (block.moved(shard.device.get) for block in shard.blocks):
        tails = np.repeat(block.indices[block.first : block.stop], np.diff(block.indptr))
        arcs.append(np.column_stack([tails, block.indices[block.neighbors]]))
    every = exchange.allreduce(np.concatenate(arcs), np.concatenate)
    return every[every[:, 0] < every[:, 1]]
