"""Where a loaded graph is held: its arcs on the GPU, in the host's memory or on disk.

The vertices are always on the device. All workers must call these functions together.
"""

from distgraph.devices._device import Device
from distgraph.devices._files import ArrayFile, is_on_disk, read
from distgraph.devices._memory import shown_bytes
from distgraph.engine._exchange import Exchange
from distgraph.engine._memory import OR_THE_CPU, Footprint, Share, gpu_room, too_large
from distgraph.graph._block import MAX_BLOCK_WORK, Block
from distgraph.graph._ids import Ids
from distgraph.graph._partition import Rows
from distgraph.graph._shard import Shard
from distgraph.ingest._memory import Budget, routing
from distgraph.ingest._stash import bytes_on_host

BESIDE_ARCS = Footprint(80, 100)
"""Arcs come into memory only if this much is left for the routes and for a plain job."""
HELD_ON_GPU, _KEYS = Footprint(12, 36), Footprint(8)
JOB_ON_GPU = Footprint(65, 77)
"""With ``auto``, a GPU is used only if it has this much for a plain job in slices."""
_BYTES_PER_SLICED_ARC = 48


def read_if_fitting(budget: Budget, rows: Rows, n_vertices: int) -> Rows:
    """Return the rows with their arcs in memory, if there is room for them and a job."""
    n_owned, on_disk = len(rows.indptr) - 1, is_on_disk(rows.columns)
    share = Share(n_owned, min(n_vertices - n_owned, len(rows.columns) / 8))
    needed = rows.columns.nbytes + rows.weights.nbytes + BESIDE_ARCS.bytes_for(share)
    if budget.check(needed * on_disk, bytes_on_host(*rows[1:])).is_short:
        return rows
    return rows._replace(columns=read(rows.columns), weights=read(rows.weights))


def make_room_for_routes(budget: Budget, device: Device, blocks: list[Block], ids: Ids) -> None:
    """Raise unless the blocks' routes fit. Where that needs it, their arcs move to disk."""
    n_owned, n_local = ids.stop - ids.start, sum(block.n_local for block in blocks)
    is_cut = n_owned < ids.scheme.n_vertices or len(blocks) > 1
    needed = routing(is_cut).bytes_for(Share(n_owned, n_local - n_owned))
    budget.require_on_gpu(device, needed)
    needed *= device.name == "cpu"
    room = budget.check(needed, _held(blocks), releases=is_cut or ids.listed is not None)
    if room.is_any_short:
        n_bytes = sum(bytes_on_host(*block[1:3]) for block in blocks) * room.is_short
        budget.require(max(needed - n_bytes, 0), _held(blocks))
        budget.require_disk(n_bytes)
        if n_bytes:
            file = ArrayFile.in_scratch(budget.scratch)
            blocks[:] = [block.on_disk(file) for block in blocks]


def why_not_on_gpu(
    exchange: Exchange,
    device: Device,
    asked: str,
    share: Share,
    is_listed: bool,
    holder: Device | None = None,
) -> str | None:
    """Return why ``auto`` leaves this worker's GPU unused, or None. Raise if ``gpu`` must.

    ``holder`` is the device that the graph is on, if it is loaded.
    """
    footprint = HELD_ON_GPU + _KEYS * is_listed + JOB_ON_GPU * (asked == "auto")
    needed = footprint.bytes_for(share) * (device.name == "gpu" and holder is not device)
    room = gpu_room(exchange, needed, device)
    if room.shortage and asked == "gpu":
        raise too_large("holding the vertices", *room.shortage, exchange.n_workers, OR_THE_CPU)
    if not room.is_short:
        return None
    sizes = shown_bytes(needed), shown_bytes(room.size)
    return "the vertices need about {} of GPU memory, and {} is free".format(*sizes)


def sliced_if_needed(exchange: Exchange, budget: Budget, shard: Shard, device: Device) -> Shard:
    """Return the shard as it is if every worker's arcs can be on its device, or else sliced."""
    uploads = device.name != shard.device.name
    needed = (shard.n_bytes + HELD_ON_GPU.bytes_for(Share.of(shard))) * uploads
    gpu = gpu_room(exchange, needed, device)
    is_long = any(len(block.neighbors) + block.n_owned > MAX_BLOCK_WORK for block in shard.blocks)
    stays = gpu.is_short or is_long or (shard.is_on_disk and not uploads)
    if not exchange.allreduce(stays, any):
        return shard
    # A job sets its own size. This one is for the passes that save, verify or contract.
    room = min(
        budget.check(shard.arc_bytes, shard.n_bytes - shard.arc_bytes).size,
        gpu.size if uploads else shard.n_bytes,
    )
    return shard.sliced(int(min(max(room / _BYTES_PER_SLICED_ARC, 48), MAX_BLOCK_WORK // 4)))


def _held(blocks: list[Block]) -> int:
    return sum(bytes_on_host(*block[:4]) for block in blocks)
