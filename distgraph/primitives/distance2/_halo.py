"""A second layer of ghosts, so that a block sees every vertex within two edges of its own."""

from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from distgraph._errors import InputError, option
from distgraph._types import DeviceArray
from distgraph.devices._jit import read_only
from distgraph.engine._exchange import Exchange
from distgraph.engine._ghosts import fill_ghosts, swap_arrays
from distgraph.engine._memory import Footprint, Share, require_memory
from distgraph.engine._routes import make_routes
from distgraph.graph._block import MAX_BLOCK_WORK, Block
from distgraph.graph._partition import Rows, index_dtype, make_block
from distgraph.graph._shard import Shard

_FETCHING, _ROUTING = Footprint(32, 24, arc=12), Footprint(50, 58)
BUILDING = _FETCHING + _ROUTING
"""The device's bytes for each vertex, ghost and arc of the widened shard, while it is built."""
_ROUTES = Footprint(22, 28)
HELD = Footprint(38, 44, arc=4.3)
_WHAT = "at distance 2 a worker also holds its ghosts' rows, which"
_ADVICE = (
    "Use larger workers or fewer blocks, or number the vertices so that neighbours are near each "
    "other"
)


class Halo(NamedTuple):
    """A shard with two layers of ghosts, and the rows of its nets."""

    shard: Shard
    """It owns the same vertices as the original shard, and has no weights."""
    begins: DeviceArray
    ends: DeviceArray
    """With ``begins``, a uint32 local array of each centre's range of arcs. Other ranges are empty.
    """


def add_ghost_layer(exchange: Exchange, shard: Shard, centers: range, job: Footprint) -> Halo:
    """Fetch the rows of the ghosts among ``centers``, and return the widened shard.

    ``centers`` are the indices that a path of two edges may pass through. Raise `InputError` on
    every worker if one cannot hold its widened shard with the ``job`` on top.
    """
    xp = shard.device.xp
    if exchange.allreduce_sum(len(shard.keys) - shard.n_owned):
        shard, bounds = _with_ghost_rows(exchange, shard, centers, job)
    else:
        bounds = [block.indptr for block in shard.blocks]
    begins = shard.joined([own[:-1] for own in bounds], np.int64).astype(np.uint32)
    ends = shard.joined([own[1:] for own in bounds], np.int64).astype(np.uint32)
    return Halo(shard, begins, xp.where(shard.within(centers), ends, begins))


def _with_ghost_rows(
    exchange: Exchange, shard: Shard, centers: range, job: Footprint
) -> tuple[Shard, list[DeviceArray]]:
    """Return the widened shard, and each block's row offsets for all its local indices."""
    device, xp = shard.device, shard.device.xp
    lengths = (shard.degrees * shard.within(centers)).astype(np.int64)
    served = shard.owned(lengths).copy()
    shard.set_owned(lengths, shard.owned(shard.degrees))
    n_arcs = [int(own.sum()) for own in shard.by_block(lengths)]
    _refuse_large_blocks(exchange, n_arcs)
    share = Share.of(shard)
    most_ghosts = min(share.n_ghosts + sum(n_arcs) - share.n_arcs, len(n_arcs) * shard.n_vertices)
    share = share._replace(n_ghosts=most_ghosts, n_arcs=sum(n_arcs))
    require_memory(exchange, _FETCHING.bytes_for(share), _WHAT, device, _ADVICE)
    columns, starts = _fetch_rows(exchange, shard, lengths, served)
    blocks, bounds = [], []
    rows = zip(shard.by_block(starts), shard.by_block(lengths), shard.block_bounds, strict=False)
    for narrow, (own_starts, own_lengths, start) in zip(shard.blocks, rows, strict=True):
        arcs = device.gather_segments(columns, own_starts, own_lengths)
        own_rows = Rows(int(start), narrow.indptr, arcs, xp.empty(0))
        wide = make_block(own_rows, shard.n_vertices, device, known=narrow.indices)
        local_lengths = xp.zeros(wide.n_local, np.int64)
        local_lengths[xp.searchsorted(wide.indices, narrow.indices)] = own_lengths
        offsets = device.offsets_of(local_lengths)
        # A view would keep the ghosts' offsets in memory for the whole run.
        blocks.append(wide._replace(indptr=read_only(offsets[wide.first : wide.stop + 1].copy())))
        bounds.append(offsets)
    del columns, starts, rows
    share = share._replace(n_ghosts=sum(block.n_local for block in blocks) - shard.n_owned)
    needed = (_ROUTING | _ROUTES + job).bytes_for(share)
    require_memory(exchange, needed, _WHAT, device, _ADVICE)
    return _shard_of(exchange, shard, blocks), bounds


def _fetch_rows(
    exchange: Exchange, shard: Shard, lengths: DeviceArray, served: DeviceArray
) -> tuple[DeviceArray, DeviceArray]:
    """Return the neighbours' indices of all rows needed here, and where each row begins."""
    device, routes, dtype = shard.device, shard.routes, index_dtype(shard.n_vertices)
    columns = shard.joined(
        [one.indices.astype(dtype)[one.neighbors] for one in shard.blocks], dtype
    )
    own_starts = device.offsets_of(shard.owned(lengths))
    starts = device.xp.empty(len(lengths), np.int64)
    shard.set_owned(starts, own_starts)
    exported = (routes.exports[low:high] for low, high in pairwise(routes.export_bounds))
    messages = [[device.gather_segments(columns, own_starts[at], served[at])] for at in exported]
    received = swap_arrays(exchange, device, messages)
    del messages
    block = shard.blocks[0] if len(shard.blocks) == 1 else None
    imported = (
        device.xp.concatenate([lengths[: block.first], lengths[block.stop :]])
        if block
        else lengths[routes.imports]
    )
    shard.set_ghosts(starts, 0, device.offsets_of(imported)[:-1] + len(columns))
    return device.xp.concatenate([columns, *chain(*received)]), starts


def _shard_of(exchange: Exchange, shard: Shard, blocks: list[Block]) -> Shard:
    """Return a shard of these blocks, with its own routes and the keys and degrees of ``shard``."""
    device, bounds = shard.device, (shard.block_bounds, shard.worker_bounds)
    routes = make_routes(exchange, device, blocks, *bounds)
    n_local = sum(block.n_local for block in blocks)
    keys, degrees = device.xp.empty(n_local, np.uint64), device.xp.empty(n_local, np.uint32)
    wide = Shard(device, blocks, *bounds, routes, keys, degrees, shard.all_on_gpus)
    for known, wanted in ((shard.keys, wide.keys), (shard.degrees, wide.degrees)):
        wide.set_owned(wanted, shard.owned(known))
        fill_ghosts(exchange, wide, wanted)
    wide.keys = read_only(wide.keys)
    return wide


def _refuse_large_blocks(exchange: Exchange, arcs: list[int]) -> None:
    if (most := exchange.allreduce(max(arcs, default=0), max)) > MAX_BLOCK_WORK // 2:
        raise InputError(
            f"at distance 2 a block would hold {most:,} arcs with its ghosts' rows, and the limit "
            f"is {MAX_BLOCK_WORK // 2:,}; raise {option('blocks')}"
        )
