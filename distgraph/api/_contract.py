"""Merging each group of a result into one vertex, on the workers."""

from collections import deque
from dataclasses import replace

import numpy as np
import pyarrow as pa

from distgraph._types import HostArray
from distgraph.devices._segments import pieces_of
from distgraph.engine._exchange import Exchange
from distgraph.engine._ghosts import fill_ghosts
from distgraph.engine._team import WorkerLocal
from distgraph.graph._ids import Ids, IdScheme
from distgraph.graph._partition import index_dtype
from distgraph.graph._shard import Shard
from distgraph.graph._summary import Notes, Summary
from distgraph.ingest._assembly import make_shard, merge_rows, set_masses
from distgraph.ingest._csr import Edges
from distgraph.ingest._finish import Placement, negative_weights_warning, place_shard
from distgraph.ingest._memory import Budget
from distgraph.ingest._owners import labels_of, to_owners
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
    shard, budget, n_blocks = fine.get(), Budget(exchange, "the coarse graph"), placement.n_blocks
    device = shard.device
    labels, count = labels_of(exchange, fine_ids.get(), heads.get())
    with device.active():
        budget.require(24 * shard.n_work * (device.name == "cpu"), releases=False)
        budget.require_on_gpu(device, 16 * shard.n_work + 24 * len(shard.keys))
        local = shard.local_array(0, index_dtype(count))
        shard.set_owned(local, device.put(labels.astype(local.dtype)))
        fill_ghosts(exchange, shard, local)
        edges = deque(
            Edges(*(column[part] for column in columns))
            for columns in labelled_arcs(shard, local)
            for part in pieces_of(len(columns[0]))
        )
        rows, bounds = merge_rows(exchange, device, edges, count, n_blocks, budget, sums=True)
        n_negative, is_finite = (
            device.count(rows.weights < 0),
            device.xp.isfinite(rows.weights).all(),
        )
        notes = Notes(
            duplicates="sum", match_warnings=negative_weights_warning(exchange, n_negative)
        )
        notes.weight_fault = exchange.first_error(
            None if is_finite else "a sum of weights in the coarse graph is too large for a float"
        )
        start, stop = bounds[exchange.worker : exchange.worker + 2].tolist()
        held_ids.set(ids := Ids(IdScheme(count, None, 0, pa.int64()), start, stop, None))
        coarse = make_shard(exchange, device, rows, bounds, ids, n_blocks, budget)
        members, masses = to_owners(exchange, ids, labels, own_masses(shard))
        summed = np.bincount(members - start, masses, stop - start).astype(np.int64)
        set_masses(exchange, coarse, summed)
        placement = replace(placement, device=device.name)
        return place_shard(exchange, coarse, ids, notes, placement, device, held_shard)


def own_masses(shard: Shard) -> HostArray:
    """Return the number of first-level vertices in each owned vertex."""
    if shard.masses is None:
        return np.ones(shard.n_owned, np.int64)
    return shard.device.get(shard.owned(shard.masses))
