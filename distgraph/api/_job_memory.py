"""What each step of a job takes beyond the blocks: placing values, solving, and making the table.

The workers' checks and the estimate both read these needs.
"""

from dataclasses import replace
from typing import NamedTuple, Self

from distgraph.devices._segments import FILE_PIECE
from distgraph.engine._job import Job
from distgraph.engine._memory import (
    GPU_SORTING,
    POOL_FACTOR,
    Footprint,
    Share,
)
from distgraph.engine._window import WindowSizes
from distgraph.primitives.distance2 import _halo

PLACING_VALUES = Footprint(104, 22, hub=8, text=4)
JOB_BYTES = 8 << 20
"""A job of any size takes about this much more, mostly in huge pages that it fills in part."""
WINDOW_BYTES_PER_EDGE = 160
_SLICING, _SLICING_ON_GPU = Footprint(36, 12), Footprint(16, 8)
"""The offsets of a slice and of the parts that it is cut from, and the marks that choose it."""
_FEWEST_ARCS = 16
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
    return WINDOW_BYTES_PER_EDGE * window.first * (n_blocks > 1)


def table_bytes(share: Share, names_others: bool, n_workers: int) -> float:
    """Return what a worker takes to make its table, whose rows may name other vertices."""
    footprint = Footprint(24 * (share.text_bytes > 0))
    if names_others:
        footprint += Footprint(64, text=5) if n_workers > 1 else Footprint(28)
    chunks = min(_CHUNKS_BYTES, 200 * share.n_vertices + 8 * share.text_bytes)
    return footprint.bytes_for(share) + chunks * (1 + (share.text_bytes > 0))


class SlicedNeed(NamedTuple):
    """The bytes that a job takes in slices, beyond what the shard holds for its vertices."""

    fewest_arcs: int
    """A smaller slice would cost more time for its vertices than for its arcs."""
    on_host: float
    on_gpu: float
    """These two are the least, with such a slice."""
    host_per_arc: float
    gpu_per_arc: float
    """These two are for each further arc of a slice."""
    kept: float
    """What the job keeps for all arcs, which lies where they do."""
    beside_arcs: float
    """Arcs stay in memory only with this much beside them: that, and room for useful slices."""
    buffers: float

    @classmethod
    def of(
        cls,
        job: Job,
        has_values: bool,
        n_blocks: int,
        share: Share,
        on_gpu: bool,
        is_weighted: bool,
        n_workers: int,
        n_threads: int,
    ) -> Self:
        """Return the need of a job on a worker with this share."""
        footprint = footprint_of(job, on_gpu, has_values, n_blocks)
        fewest = int(max(min((share.n_vertices + share.n_ghosts) / 4, share.n_arcs), _FEWEST_ARCS))
        stored = 4 + 8 * (is_weighted and job.reads_weights)
        working = footprint.arc + (_halo.HELD + _halo.BUILDING).arc * job.is_far
        vertices, sorting = replace(footprint, arc=0), Footprint(56 if n_workers == 1 else 104, 16)
        if on_gpu:
            host, host_arc = _SLICING | sorting, float(stored)
            gpu = (None if has_values else job.sliced_on_gpu) or vertices + _SLICING_ON_GPU
            gpu_arc = stored * POOL_FACTOR + working
        else:
            host, host_arc = vertices + _SLICING | sorting, stored + working
            gpu, gpu_arc = Footprint(), 0
        least = host.bytes_for(share) + fewest * host_arc, gpu.bytes_for(share) + fewest * gpu_arc
        kept = share.n_arcs * job.kept_per_arc
        buffers = min(share.n_arcs, 4 * (n_threads + 1) * FILE_PIECE) * stored
        return cls(
            fewest, *least, host_arc, gpu_arc, kept, kept + share.n_arcs * stored / 2, buffers
        )
