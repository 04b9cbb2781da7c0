"""Letting a job start: as it is, in slices, or not at all. All workers decide this together."""

import math

from distgraph._errors import InputError
from distgraph.api._job_memory import (
    JOB_BYTES,
    PLACING_VALUES,
    WINDOW_BYTES_PER_EDGE,
    SlicedNeed,
    footprint_of,
    window_bytes,
)
from distgraph.devices._memory import release_freed, shown_bytes
from distgraph.engine._exchange import COORDINATOR, Exchange
from distgraph.engine._job import Job
from distgraph.engine._memory import (
    MORE_WORKERS,
    OR_THE_CPU,
    Share,
    gpu_room,
    require_memory,
    require_scratch,
    room_for,
    too_large,
)
from distgraph.engine._team import WorkerLocal
from distgraph.engine._window import WindowSizes
from distgraph.graph._block import MAX_BLOCK_WORK
from distgraph.graph._shard import Shard

_SLICE_SHARE = 0.75
"""A slice takes this share of the spare memory, and the window may grow into the rest."""


def admit_values(exchange: Exchange, shard: Shard, text_bytes: int) -> None:
    """Raise unless every worker has room to place a job's vertex inputs."""
    exchange.allowance = shard.allowance
    with shard.device.active():
        needed = PLACING_VALUES.bytes_for(Share.of(shard, text_bytes))
    require_memory(exchange, needed, "reading the vertices' values")


def admit(
    exchange: Exchange,
    held: WorkerLocal[Shard],
    job: Job,
    has_values: bool,
    window: WindowSizes,
    n_blocks: int,
) -> tuple[Shard, WindowSizes]:
    """Return the shard to run a job on, and sizes to which its window has room to grow.

    If any worker is short of memory, all work in slices, and ``held`` may give up its arcs to the
    host or the disk. Raise if even that does not fit.
    """
    exchange.allowance, device = held.get().allowance, held.get().device
    share, on_gpu = Share.of(held.get()), device.name == "gpu"
    needed = footprint_of(job, on_gpu, has_values, n_blocks).bytes_for(share)
    buffers = JOB_BYTES + window_bytes(window, n_blocks) * (exchange.worker == COORDINATOR)
    if not held.get().slicing:
        gpu = gpu_room(exchange, needed, device)
        host = room_for(exchange, needed * (not on_gpu), buffers=buffers)
        if not (gpu.is_any_short or host.is_any_short):
            return held.get(), _grown(exchange, window, host.size - needed * (not on_gpu))
        if job.needs_rows and (shortage := gpu.shortage or host.shortage):
            raise too_large(job.needs_rows, *shortage, exchange.n_workers)
    if job.needs_rows:
        most = shown_bytes(exchange.allreduce(held.get().n_bytes + needed, max))
        raise InputError(
            f"{job.needs_rows} needs all of a worker's edges in memory, about {most} with the job, "
            f"and they do not fit. {MORE_WORKERS}"
        )
    is_weighted, n_threads = held.get().is_weighted, device.threads.count
    need = SlicedNeed.of(
        job, has_values, n_blocks, share, on_gpu, is_weighted, exchange.n_workers, n_threads
    )
    need = need._replace(buffers=need.buffers + buffers)
    _move_arcs(exchange, held, need)
    shard = held.get() if job.reads_weights else held.get().without_weights()
    exchange.allowance = held.get().allowance
    on_host = need.on_host + need.beside_arcs * (not shard.is_on_disk)
    spare = max(room_for(exchange, on_host, buffers=need.buffers).size - on_host, 0)
    # A check of a GPU may report no more than it was asked about.
    whole = need.on_gpu + share.n_arcs * need.gpu_per_arc
    gpu_spare = max(gpu_room(exchange, whole, device).size - need.on_gpu, 0)
    more = min(spare / need.host_per_arc, gpu_spare / need.gpu_per_arc if on_gpu else math.inf)
    n_arcs = int(min(need.fewest_arcs + _SLICE_SHARE * more, MAX_BLOCK_WORK >> 1 + job.is_far))
    window = _grown(exchange, window, (1 - _SLICE_SHARE) * spare)
    return shard.sliced(n_arcs).reporting(exchange.reporter("solving")), window


def _move_arcs(exchange: Exchange, held: WorkerLocal[Shard], need: SlicedNeed) -> None:
    """Move the arcs off a GPU, and to disk unless the host has room. A refusal moves nothing."""
    shard = held.get()
    on_gpu = shard.arc_bytes * (shard.device.name == "gpu" and not shard.slicing)
    room = room_for(exchange, need.on_host + need.beside_arcs + on_gpu, buffers=need.buffers)
    written = shard.arc_bytes * (room.is_short and not shard.is_on_disk)
    freed = 0 if on_gpu else written
    require_memory(exchange, max(need.on_host - freed, 0), "the job", buffers=need.buffers)
    require_memory(exchange, max(need.on_gpu - on_gpu, 0), "the job", shard.device, OR_THE_CPU)
    kept = need.kept * (written > 0 or shard.is_on_disk)
    require_scratch(exchange, written + kept, "the job", shard.limits.scratch)
    if written or not shard.slicing:
        held.set(shard := (shard.on_disk() if written else shard).sliced(3 * need.fewest_arcs))
        release_freed()


def _grown(exchange: Exchange, window: WindowSizes, spare: float) -> WindowSizes:
    # The blocks may list twice the window's size, and distance 2 has yet to take its part.
    most = window.first + exchange.allgather(spare)[COORDINATOR] / (4 * WINDOW_BYTES_PER_EDGE)
    return window._replace(largest=int(min(window.largest, most)))
