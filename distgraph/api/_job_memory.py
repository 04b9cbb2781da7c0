"""What each step of a job takes beyond the blocks: placing values, solving, and making the table.

The workers' checks and the estimate both read these needs.
"""

from distgraph.engine._exchange import COORDINATOR, Exchange
from distgraph.engine._job import Job
from distgraph.engine._memory import GPU_SORTING, POOL_FACTOR, Footprint, Share, require_memory
from distgraph.engine._window import WindowSizes
from distgraph.graph._shard import Shard

PLACING_VALUES = Footprint(104, 22, hub=8, text=4)
JOB_BYTES = 8 << 20
"""A job of any size takes about this much more, mostly in huge pages that it fills in part."""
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
    with shard.device.active():
        needed = PLACING_VALUES.bytes_for(Share.of(shard, text_bytes))
    require_memory(exchange, needed, "reading the vertices' values")


def admit(
    exchange: Exchange, shard: Shard, footprint: Footprint, window: WindowSizes, n_blocks: int
) -> WindowSizes:
    """Raise unless a job fits every worker. Return sizes to which its window has room to grow."""
    needed, on_gpu = footprint.bytes_for(Share.of(shard)), shard.device.name == "gpu"
    require_memory(exchange, needed * on_gpu, "the job", shard.device)
    on_host = JOB_BYTES + needed * (not on_gpu)
    on_host += window_bytes(window, n_blocks) * (exchange.worker == COORDINATOR)
    spare = exchange.allgather(require_memory(exchange, on_host, "the job") - on_host)[COORDINATOR]
    # The blocks may list twice the window's size, and distance 2 has yet to take its part.
    most = window.first + spare / (4 * _WINDOW_BYTES_PER_EDGE)
    return window._replace(largest=int(min(window.largest, most)))
