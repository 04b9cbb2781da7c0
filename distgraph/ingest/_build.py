"""The one end of every load: a loader's rows become a shard on its device, and a summary."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from distgraph._errors import option
from distgraph._types import HostArray
from distgraph.devices._cpu import CpuDevice
from distgraph.devices._cuda import CudaDevice
from distgraph.devices._select import select_device, why_cupy_is_idle
from distgraph.devices._threads import Threads
from distgraph.engine._exchange import Exchange
from distgraph.engine._memory import Share
from distgraph.engine._team import Team, WorkerLocal
from distgraph.graph._doubts import NEGATIVE, Doubt
from distgraph.graph._ids import Ids
from distgraph.graph._partition import Rows
from distgraph.graph._shard import Limits, Shard
from distgraph.graph._summary import Notes, Summary
from distgraph.ingest._assembly import make_blocks, make_shard, set_masses
from distgraph.ingest._fitting import (
    make_room_for_routes,
    read_if_fitting,
    sliced_if_needed,
    why_not_on_gpu,
)
from distgraph.ingest._memory import Budget
from distgraph.ingest._stash import Stash, bytes_on_host
from distgraph.io._options import ReadOptions

_SKETCH_VERTICES, _SKETCH_ARCS = 200, 4000


@dataclass(frozen=True)
class Placement:
    n_blocks: int | None
    device: str
    threads: Sequence[int]
    """One count for each worker."""
    limits: Limits
    bounds: HostArray | None = None
    """The bounds of the workers' ranges, if they already hold their rows."""


class Loading:
    """What one worker has at hand while it loads a graph."""

    def __init__(self, exchange: Exchange, name: str, placement: Placement) -> None:
        self.exchange, self.placement = exchange, placement
        self.budget = Budget(exchange, name, placement.limits)
        self.stash = Stash(self.budget.scratch, math.inf)
        self.threads = Threads(placement.threads[exchange.worker])
        self.host = CpuDevice(self.threads)
        self.device = select_device(placement.device, self.threads)
        exchange.has_gpus = exchange.allreduce(self.device.name == "gpu", any)


class Loaded(NamedTuple):
    """What a loader returns on each worker."""

    rows: Rows
    bounds: HostArray
    """Each worker's first index, and then the number of vertices."""
    ids: Ids
    notes: Notes
    masses: HostArray | None = None


class Destination(NamedTuple):
    """The workers that are to hold a graph, how, and the handles to put it in."""

    team: Team
    placement: Placement
    shard: WorkerLocal[Shard]
    ids: WorkerLocal[Ids]

    def fill(self, name: str, loader: Callable[..., Loaded | None], *args: Any) -> Any:
        """Return what `build` does on the workers."""
        return self.team.run(build, name, *self[1:], loader, *args)[0]


def build(
    exchange: Exchange,
    name: str,
    placement: Placement,
    held_shard: WorkerLocal[Shard],
    held_ids: WorkerLocal[Ids],
    loader: Callable[..., Loaded | None],
    *args: Any,
) -> Summary | None:
    """Fill the handles from ``loader(loading, *args)``, and return the whole graph's summary.

    Return None if the loader does.
    """
    loading = Loading(exchange, name, placement)
    if (loaded := loader(loading, *args)) is None:
        return None
    rows, bounds, ids, notes, masses = loaded
    del loaded
    loading.stash.close()
    held_ids.set(ids)
    budget = loading.budget
    budget.memory = placement.limits.memory - bytes_on_host(ids.listed, masses)
    holder = loading.host if isinstance(rows.indptr, np.ndarray) else loading.device
    rows = read_if_fitting(budget, rows, ids.scheme.n_vertices)
    blocks, fingerprint = make_blocks(
        exchange, holder, rows, ids, placement.n_blocks, budget.scratch
    )
    del rows
    make_room_for_routes(budget, holder, blocks, ids)
    shard = make_shard(exchange, holder, blocks, bounds, ids)
    shard.fingerprint, shard.limits = fingerprint, Limits(budget.memory, budget.scratch)
    del blocks
    if masses is not None:
        set_masses(exchange, shard, masses)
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
    is_small = 0 < shard.n_vertices <= _SKETCH_VERTICES and n_arcs <= _SKETCH_ARCS
    device = loading.device
    if fallback := why_not_on_gpu(
        exchange, device, placement.device, Share.of(shard), ids.listed is not None, holder
    ):
        device = holder
    devices = exchange.allreduce(device.name, lambda names: "+".join(sorted(set(names))))
    shard = sliced_if_needed(exchange, budget, shard, device).moved_to(device, devices == "gpu")
    held_shard.set(shard)
    if isinstance(device, CudaDevice):
        device.release_staging()
    return Summary(
        ids.scheme,
        notes,
        devices,
        shard.fingerprint,
        exchange.allreduce(shard.largest_degree, max),
        n_weights > 0,
        masses is not None,
        (*ids.columns,),
        n_arcs // 2,
        n_blocks,
        n_ghosts,
        n_bytes,
        exchange.allreduce([len(one.neighbors) + one.n_owned for one in shard.blocks], _chained),
        _sketch(exchange, shard) if is_small else None,
        exchange.first_error(
            fallback or why_cupy_is_idle() if placement.device == "auto" else None
        ),
    )


def doubts_of_signs(n_negative: int, n_arcs: int) -> list[Doubt]:
    """Return the doubt about a graph in which so many of the arcs have a negative weight."""
    if not n_negative:
        return []
    count = "no other" if n_negative == n_arcs else f"{n_negative // 2:,}"
    message = (
        f"edges of negative weight are never matched, and the graph has {count}; "
        f"{option('minimize', True)} takes weights as costs, and {option('absolute', True)} "
        "matches by magnitude"
    )
    return [Doubt("all negative" if n_negative == n_arcs else NEGATIVE, "maximize", message)]


def with_sense(summary: Summary, options: ReadOptions) -> Summary:
    """Return the summary, which refuses the heaviest matching if the weights were read as costs."""
    if options.costs and options.reads_weights:
        message = f"the weights are costs, so a matching needs {option('minimize', True)}"
        summary.notes.doubts.insert(0, Doubt("costs", "maximize", message))
    return summary


def _chained(lists: list[list[Any]]) -> list[Any]:
    return [*chain(*lists)]


def _sketch(exchange: Exchange, shard: Shard) -> HostArray:
    arcs = [np.empty((0, 2), np.int64)]
    for *_, block in shard.parts(on_cpu=True):
        tails = np.repeat(block.indices[block.first : block.stop], np.diff(block.indptr))
        arcs.append(np.column_stack([tails, block.indices[block.neighbors]]))
    every = exchange.allreduce(np.concatenate(arcs), np.concatenate)
    return every[every[:, 0] < every[:, 1]]
