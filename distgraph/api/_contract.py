"""Merging each group of a result into one vertex, on the workers."""

from collections import deque
from dataclasses import replace

import numpy as np
import pyarrow as pa

from distgraph._types import HostArray
from distgraph.devices._segments import FILE_PIECE, pieces_of
from distgraph.engine._exchange import Exchange
from distgraph.engine._ghosts import fill_ghosts
from distgraph.engine._memory import POOL_FACTOR, fits_gpu
from distgraph.engine._team import WorkerLocal
from distgraph.graph._ids import Ids, IdScheme
from distgraph.graph._partition import index_dtype
from distgraph.graph._shard import Shard
from distgraph.graph._summary import Notes, Summary
from distgraph.ingest._build import Loaded, Loading, Placement, build
from distgraph.ingest._csr import Edges
from distgraph.ingest._merge import merge_rows
from distgraph.ingest._owners import labels_of, to_owners
from distgraph.ingest._stash import Stash
from distgraph.primitives.rows._neighbors import labelled_arcs


def contract_shard(
    exchange: Exchange,
    fine: WorkerLocal[Shard],
    fine_ids: WorkerLocal[Ids],
    heads: WorkerLocal[HostArray],
    placement: Placement,
    held_shard: WorkerLocal[Shard],
    held_ids: WorkerLocal[Ids],
) -> Summary:
    """Fill the last two handles with the graph of the groups, and return its summary.

    ``heads`` has the index of the vertex that heads each owned vertex's group.
    """
    device = fine.get().device
    target = replace(placement, device=device.name), held_shard, held_ids
    with device.active():
        summary = build(exchange, "the coarse graph", *target, _groups, fine, fine_ids, heads)
    assert summary
    return summary


def _groups(
    loading: Loading,
    fine: WorkerLocal[Shard],
    fine_ids: WorkerLocal[Ids],
    heads: WorkerLocal[HostArray],
) -> Loaded:
    exchange, shard, device = loading.exchange, fine.get(), loading.device
    labels, count = labels_of(exchange, fine_ids.get(), heads.get())
    budget, n_local = loading.budget, len(shard.keys)
    budget.memory, on_gpu = shard.allowance, device.name == "gpu"
    fits = fits_gpu(exchange, POOL_FACTOR * (16 * shard.n_work + 24 * n_local), device)
    builder = device if fits and not shard.slicing else loading.host
    budget.require_on_gpu(device, 24 * n_local)
    budget.require(24 * n_local * (not on_gpu))
    room = budget.check(24 * shard.n_work * (builder.name == "cpu"), releases=False)
    loading.stash = Stash(budget.scratch, room.size / 2)
    if not shard.slicing and (room.is_short or builder is not device):
        shard = shard.sliced(3 * FILE_PIECE)
    shard = shard.reporting(exchange.reporter("loading"))
    local = shard.local_array(0, index_dtype(count))
    shard.set_owned(local, device.put(labels.astype(local.dtype)))
    fill_ghosts(exchange, shard, local)
    edges = deque(
        Edges._make(loading.stash.keep(builder.adopt(column[part])) for column in columns)
        for columns in labelled_arcs(shard, local)
        for part in pieces_of(len(columns[0]))
    )
    rows, bounds, *_, doubts = merge_rows(loading, builder, edges, count, "sum")
    ids = Ids.of(IdScheme(count, None, 0, pa.int64()), bounds, exchange.worker)
    members, masses = to_owners(exchange, ids, labels, own_masses(shard))
    summed = np.bincount(members - ids.start, masses, ids.stop - ids.start).astype(np.int64)
    return Loaded(rows, bounds, ids, Notes(duplicates="sum", doubts=doubts), masses=summed)


def own_masses(shard: Shard) -> HostArray:
    """Return the number of first-level vertices in each owned vertex."""
    if shard.masses is None:
        return np.ones(shard.n_owned, np.int64)
    return shard.device.get(shard.owned(shard.masses))
