"""What each step of a job takes beyond the blocks: placing values, solving, and making the table.

The workers' checks and the estimate both read these needs.
"""

from collections.abc import Callable
from dataclasses import replace

from distgraph._errors import InputError, option
from distgraph._progress import Progress
from distgraph.devices._memory import release_freed, shown_bytes
from distgraph.devices._segments import FILE_PIECE
from distgraph.engine._exchange import COORDINATOR, Exchange
from distgraph.engine._job import Job
from distgraph.engine._memory import (
    GPU_SORTING,
    MORE_WORKERS,
    POOL_FACTOR,
    Footprint,
    Share,
    require_memory,
    require_scratch,
    room_for,
    too_large,
)
from distgraph.engine._team import WorkerLocal
from distgraph.engine._window import WindowSizes
from distgraph.graph._block import MAX_BLOCK_WORK
from distgraph.graph._shard import Shard
from distgraph.primitives.distance2 import _halo

PLACING_VALUES = Footprint(104, 22, hub=8, text=4)
JOB_BYTES = 8 << 20
"""A job of any size takes about this much more, mostly in huge pages that it fills in part."""
_SLICING, _SLICING_ON_GPU = Footprint(36, 12), Footprint(16, 8)
"""The offsets of a slice and of the parts that it is cut from, and the marks that choose it."""
_FEWEST_ARCS = 16
_SPARE_SHARE = 0.75
"""A slice takes this share of the spare memory. The rest is for the window, and reading ahead."""
_ON_CPU = f"{MORE_WORKERS}, or pass {option('device', 'cpu')}"
_WINDOW_BYTES_PER_EDGE = 160
_CHUNKS_BYTES = 40 << 20
"""The chunks that are being encoded and written take this much, or twice it with text."""


def footprint_of(job: Job, on_gpu: bool, has_values: bool, n_blocks: int) -> Footprint:
    """Return what a job takes on its device."""
    footprint = job.footprint(on_gpu)
    if on_gpu and (has_values or n_blocks > 1):
        footprint |= GPU_SORTING
    footprint += Footprint(16 * has_values, 16 * has_values)
    return footprint * POOL_FACTOR if on_gpu else footprint


def window_bytes(window: WindowSizes, n_blocks: int) -> int:
    """Return what the coordinator's host takes for a window of the first size."""
    return _WINDOW_BYTES_PER_EDGE * window.first * (n_blocks > 1)


def table_bytes(share: Share, names_others: bool, n_workers: int) -> float:
    """Return what a worker takes to make its table, whose rows may name other vertices."""
    footprint = Footprint(24 * (share.text_bytes > 0))
    if names_others:
        footprint += Footprint(64, text=5) if n_workers > 1 else Footprint(28)
    chunks = min(_CHUNKS_BYTES, 200 * share.n_vertices + 8 * share.text_bytes)
    return footprint.bytes_for(share) + chunks * (1 + (share.text_bytes > 0))


def admit_values(exchange: Exchange, shard: Shard, text_bytes: int) -> None:
    """Raise unless every worker has room to place a job's vertex inputs."""
    exchange.allowance = shard.allowance
    with shard.device.active():
        needed = PLACING_VALUES.bytes_for(Share.of(shard, text_bytes))
    require_memory(exchange, needed, "reading the vertices' values")


def sliced_footprints(
    footprint: Footprint, on_gpu: bool, n_workers: int
) -> tuple[Footprint, Footprint]:
    """Return what a job in slices takes beside its slice, on its device and on a GPU's host."""
    vertices = replace(footprint, arc=0)
    if on_gpu:
        return vertices + _SLICING_ON_GPU, _SLICING | _sorting(n_workers)
    return vertices + _SLICING | _sorting(n_workers), Footprint()


def _sorting(n_workers: int) -> Footprint:
    """Return what finding each vertex's position in the order takes."""
    return Footprint(56, 16) if n_workers == 1 else Footprint(104, 16)


def admit(
    exchange: Exchange,
    held: WorkerLocal[Shard],
    job: Job,
    footprint: Footprint,
    window: WindowSizes,
    n_blocks: int,
) -> tuple[Shard, WindowSizes]:
    """Return the shard to run a job on, and sizes to which its window has room to grow.

    If any worker is short of memory, all work in slices, and ``held`` may give up its arcs to the
    host or the disk. Raise if even that does not fit.
    """
    exchange.allowance = held.get().allowance
    share, device = Share.of(held.get()), held.get().device
    on_gpu, needed = device.name == "gpu", footprint.bytes_for(share)
    on_host = needed * (not on_gpu)
    fixed = JOB_BYTES + window_bytes(window, n_blocks) * (exchange.worker == COORDINATOR)
    if not held.get().slicing:
        gpu, host = (
            room_for(exchange, needed * on_gpu, device),
            room_for(exchange, on_host, fixed=fixed),
        )
        if not (gpu.is_any_short or host.is_any_short):
            return held.get(), _grown(exchange, window, host.size - on_host)
        if job.needs_rows and (shortage := gpu.shortage or host.shortage):
            raise too_large(job.needs_rows, *shortage, exchange.n_workers)
    if job.needs_rows:
        most = shown_bytes(exchange.allreduce(held.get().n_bytes + needed, max))
        raise InputError(
            f"{job.needs_rows} needs all of a worker's edges in memory, which takes about {most}, "
            f"and this graph's did not fit. {MORE_WORKERS}"
        )
    n_arcs, spare = _make_room_for_slices(exchange, held, job, footprint, fixed)
    shard = held.get() if job.reads_weights else held.get().without_weights()
    return shard.sliced(n_arcs, reporter(exchange, "solving")), _grown(exchange, window, spare / 4)


def _make_room_for_slices(
    exchange: Exchange, held: WorkerLocal[Shard], job: Job, footprint: Footprint, fixed: float
) -> tuple[int, float]:
    """Move the arcs to where they fit. Return those of a slice, and the host's spare bytes."""
    shard = held.get()
    share, device, n_local = Share.of(shard), shard.device, len(shard.keys)
    on_gpu, stored = device.name == "gpu", 4 + 8 * (shard.is_weighted and job.reads_weights)
    each = stored * (POOL_FACTOR if on_gpu else 1) + footprint.arc
    each += _halo.HELD.arc + _halo.BUILDING.arc if job.is_far else 0
    fewest = max(min(n_local // 4, share.n_arcs), _FEWEST_ARCS)
    on_device, on_host = (
        one.bytes_for(share) for one in sliced_footprints(footprint, on_gpu, exchange.n_workers)
    )
    on_device += fewest * each
    on_host += fewest * stored if on_gpu else on_device
    fixed += min(share.n_arcs, 2 * (2 * device.threads.count + 2) * FILE_PIECE) * stored
    # In memory, the arcs need room beside them for the part that is set apart, and a useful slice.
    kept = share.n_arcs * (job.kept_per_arc + stored / 2)
    downloaded = shard.arc_bytes * (on_gpu and not shard.slicing)
    goes_to_disk = (
        room_for(exchange, on_host + kept + downloaded, fixed=fixed).is_short
        and not shard.is_on_disk
    )
    # A job that would not fit even so must leave the graph as it was.
    freed = shard.arc_bytes * (goes_to_disk and (shard.slicing is not None or not on_gpu))
    require_memory(exchange, max(on_host - freed, 0), "the job", fixed=fixed)
    freed = shard.arc_bytes * (not shard.slicing)
    require_memory(exchange, max(on_device - freed, 0) * on_gpu, "the job", device, _ON_CPU)
    written = shard.arc_bytes * goes_to_disk + share.n_arcs * job.kept_per_arc * (
        goes_to_disk or shard.is_on_disk
    )
    require_scratch(exchange, written, "the job", shard.limits.scratch)
    if goes_to_disk or not shard.slicing:
        held.set(shard := (shard.on_disk() if goes_to_disk else shard).sliced(int(3 * fewest)))
        release_freed()
    exchange.allowance = shard.allowance
    on_host += kept * (not shard.is_on_disk)
    spare = max(room_for(exchange, on_host, fixed=fixed).size - on_host, 0)
    whole = on_device + share.n_arcs * each
    gpu_spare = room_for(exchange, whole * on_gpu, device).size - on_device
    more = min(spare / stored, gpu_spare / each) if on_gpu else spare / each
    n_arcs = min(fewest + _SPARE_SHARE * max(more, 0), MAX_BLOCK_WORK // 4)
    return int(n_arcs), spare


def _grown(exchange: Exchange, window: WindowSizes, spare: float) -> WindowSizes:
    # The blocks may list twice the window's size, and distance 2 has yet to take its part.
    most = window.first + exchange.allgather(spare)[COORDINATOR] / (4 * _WINDOW_BYTES_PER_EDGE)
    return window._replace(largest=int(min(window.largest, most)))


def reporter(exchange: Exchange, stage: str) -> Callable[[str, float], None]:
    """Return a function that shows how far a pass over a sliced shard has come."""
    return lambda words, share: exchange.report(Progress(stage, words, share))
