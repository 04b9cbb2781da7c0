"""The memory that each step of a load takes, and the checks before the steps."""

import math
import os
import tempfile
from typing import NamedTuple

from distgraph._errors import InputError, option
from distgraph.devices._device import Device
from distgraph.devices._memory import release_freed
from distgraph.engine._exchange import Exchange
from distgraph.engine._memory import (
    POOL_FACTOR,
    UNCHECKED_BYTES,
    Footprint,
    Room,
    Share,
    gpu_room,
    require_scratch,
    room_for,
    too_large,
)
from distgraph.graph._shard import Limits

_SENDING_BYTES_PER_STEP = 5 << 19
"""Times an entry's bytes, this is what the edges on their way to their owners take."""
_DICTIONARY_BYTES_PER_ID = 200
"""Arrow's hash tables grow fourfold, and may be only an eighth full."""
_ARROW_HEAP_BYTES = 24 << 20
"""Arrow's allocator keeps up to this much more for each thread that hashes text."""
_TABLE_BYTES_PER_ID = 96
_RELEASED_BYTES = 1 << 23


class GraphSize(NamedTuple):
    """What is known or assumed of a whole graph before it is loaded."""

    n_vertices: int
    n_entries: int
    """Repeats are not merged yet, so an edge that is listed in both directions counts twice."""
    weighted: bool
    id_bytes: float = 0
    """The mean length of a text id, or 0 for integers."""
    is_listed: bool = False
    """Whether the ids are a table's, which have to be numbered."""
    is_hashed: bool = False
    """Whether they are text, or integers that lie too far apart for a bit set."""
    hub: float = 0
    """The largest degree."""
    cut: float = 0
    """The fraction of the edges that join two blocks."""
    first_ids: float = 0
    ids_per_entry: float = 2
    """A run of entries has at most ``first_ids`` distinct ids, plus this many for each entry."""

    @property
    def entry_bytes(self) -> int:
        """An entry takes this much once its ids are indices."""
        return (8 if self.n_vertices < 2**32 else 16) + 8 * self.weighted

    def share(self, n_workers: int, n_blocks: int) -> Share:
        """Return the share of the worker that holds the most."""
        own_blocks = -(-n_blocks // n_workers)
        part, n_arcs = own_blocks / n_blocks, 2 * self.n_entries
        hub = self.hub * (n_blocks > 1)
        most_ghosts = own_blocks * self.n_vertices * (1 - 1 / n_blocks) + hub / n_blocks
        n_ghosts = min(n_arcs * part * self.cut + hub, most_ghosts)
        n_vertices = self.n_vertices * part
        own_arcs = min(n_arcs * part + hub, n_arcs)
        return Share(n_vertices, n_ghosts, own_arcs, self.hub, n_vertices * self.id_bytes)


class Reading(NamedTuple):
    """How one worker takes part in reading a source."""

    part: float
    """The fraction of the entries that it holds once they are read."""
    n_threads: int
    buffer_bytes: float = 0
    """What it holds of the files that it reads, which is 0 if it is sent batches."""
    whole_bytes: float = 0
    """What it holds of a file that cannot be read in pieces."""
    is_dealt: bool = False
    """Whether all workers deal out what they read, as their pieces are so uneven."""


def in_blocks(size: GraphSize, n_blocks: int) -> Footprint:
    """Return what a loaded graph holds."""
    vertex = 28 + 8 * size.is_listed + 8 * (n_blocks > 1)
    return Footprint(vertex, ghost=36, arc=4 + 8 * size.weighted, text=1)


def routing(is_cut: bool) -> Footprint:
    """Return what making the routes, keys and degrees takes, once the blocks are there."""
    return Footprint(vertex=36, ghost=32) if is_cut else Footprint(vertex=20)


def merging(weighted: bool, on_cpu: bool = True) -> Footprint:
    """Return what sorting the arcs into rows takes, with the indices that the blocks then add."""
    if on_cpu:
        return Footprint(vertex=16, arc=8 + 8 * weighted, hub=8 + 8 * weighted)
    return Footprint(vertex=28, arc=5 + 9 * weighted, hub=24 + 36 * weighted)


def sending_bytes(size: GraphSize, n_workers: int) -> float:
    """Return what the edges take on their way to their owners."""
    return min(_SENDING_BYTES_PER_STEP, 4 * size.n_entries) * size.entry_bytes * (n_workers > 1)


def shared_bits_bytes(span: float, n_workers: int) -> float:
    """Return what numbering takes if the workers unite a bit set over so many integers."""
    return span * (1 + 8 / n_workers)


def numbering_bytes(
    size: GraphSize, n_read: float, n_distinct: float, n_threads: int, n_workers: int
) -> float:
    """Return what numbering takes on a worker that has read so many ids, and so many distinct."""
    merged = (48 + 5 * size.id_bytes) * (n_workers > 1)
    if (
        size.is_listed
        and not size.is_hashed
        and 1 < n_workers <= 16 * size.n_entries / max(size.n_vertices, 1)
    ):
        return shared_bits_bytes(2 * size.n_vertices, n_workers)
    if not size.is_hashed:
        return n_distinct * (12 + merged)
    if not size.id_bytes:
        return 4 * n_read + n_distinct * (_TABLE_BYTES_PER_ID + merged)
    in_dictionaries = max(min(n_read, n_threads * n_distinct), n_distinct)
    per_id = _DICTIONARY_BYTES_PER_ID + 4 * size.id_bytes
    heaps = min(n_threads * _ARROW_HEAP_BYTES, n_read * size.id_bytes)
    return 12 * n_read + in_dictionaries * per_id + n_distinct * merged + heaps


def loading_bytes(size: GraphSize, reading: Reading, n_workers: int, n_blocks: int) -> float:
    """Return the most that a worker holds at any time of a load in memory."""
    as_read = _as_read(size, reading)
    buffers = min(reading.buffer_bytes, 12 * as_read)
    steps = _steps(size, reading, n_workers, n_blocks, in_memory=True)
    # The allocators keep up to three quarters of the buffers after they are freed.
    return 0.75 * buffers + max(as_read + 0.25 * buffers + reading.whole_bytes, steps)


def least_loading_bytes(
    size: GraphSize, reading: Reading, n_workers: int, n_blocks: int
) -> tuple[float, float]:
    """Return the memory that a load through the disk takes, and its fixed buffers on top."""
    buffers = min(reading.buffer_bytes, 12 * _as_read(size, reading))
    steps = _steps(size, reading, n_workers, n_blocks, in_memory=False)
    return max(steps, reading.whole_bytes), buffers + sending_bytes(size, n_workers)


def scratch_bytes(size: GraphSize, reading: Reading, n_workers: int, n_blocks: int) -> float:
    """Return the most that a load through the disk has there at once."""
    filed = size.share(n_workers, n_blocks).n_arcs * size.entry_bytes
    # The rows are written while the last ranges of edges are still there.
    return 1.1 * max(_as_read(size, reading), filed)


def _as_read(size: GraphSize, reading: Reading) -> float:
    id_bytes = 8 + size.id_bytes if size.is_hashed else 4
    return size.n_entries * reading.part * max(2 * id_bytes + 8 * size.weighted, size.entry_bytes)


def _steps(
    size: GraphSize, reading: Reading, n_workers: int, n_blocks: int, in_memory: bool
) -> float:
    """Return the most that numbering, merging or routing takes."""
    share, n_read = size.share(n_workers, n_blocks), size.n_entries * reading.part
    n_distinct = size.first_ids + size.ids_per_entry * n_read
    n_distinct = min(n_distinct, 2 * n_read, size.n_vertices) * size.is_listed
    ids = share.n_vertices * (8 + size.id_bytes) * size.is_listed
    if not in_memory:
        share, n_read = share._replace(n_arcs=share.hub), 0
    rows = Footprint(vertex=16, ghost=8, arc=4 + 8 * size.weighted)
    return max(
        _as_read(size, reading) * in_memory
        + numbering_bytes(size, 2 * n_read, n_distinct, reading.n_threads, n_workers),
        n_read * size.entry_bytes
        + ids
        + merging(size.weighted).bytes_for(share)
        + sending_bytes(size, n_workers) * in_memory,
        ids * (4 if n_workers > 1 else 1) + (rows + routing(n_blocks > 1)).bytes_for(share),
    )


class Budget:
    """One worker's checks during a load. All workers make them together, unless they say not."""

    def __init__(self, exchange: Exchange, name: str, limits: Limits) -> None:
        self._exchange, self._what = exchange, f"loading {name}"
        self.memory = limits.memory
        """What the user's ``memory`` leaves, beside the arrays that stay until the load ends."""
        self.scratch = limits.scratch or exchange.local_folder or tempfile.gettempdir()
        if limits.scratch and not (
            os.path.isdir(self.scratch) and os.access(self.scratch, os.W_OK)
        ):
            raise InputError(
                f"{option('scratch', self.scratch)} is no folder that every worker can write in"
            )
        self.room = math.inf
        """The bytes that the last check left this worker."""

    def check(
        self, needed: float, held: float = 0, buffers: float = 0, releases: bool = True
    ) -> Room:
        """Return the room for a step that takes so many bytes on the host, beyond ``held``."""
        if releases and needed >= _RELEASED_BYTES:
            # The next step's large arrays would not reuse the last one's small.
            release_freed(from_c=self.memory < math.inf or self._exchange.n_workers > 1)
        self._exchange.allowance = self.memory - held
        room = room_for(self._exchange, needed, buffers=buffers)
        self.room = room.size
        return room

    def require(self, needed: float, held: float = 0, buffers: float = 0) -> None:
        """Raise unless every worker can take the bytes that it needs next."""
        if shortage := self.check(needed, held, buffers).shortage:
            raise too_large(self._what, *shortage, self._exchange.n_workers)

    def require_on_gpu(self, device: Device, needed: float) -> None:
        """Raise unless every worker whose device is a GPU can take so many bytes there."""
        if shortage := gpu_room(self._exchange, needed * POOL_FACTOR, device).shortage:
            raise too_large(self._what, *shortage, self._exchange.n_workers)

    def require_disk(self, needed: float) -> None:
        """Raise unless every worker can write so many bytes to scratch files."""
        require_scratch(self._exchange, needed, self._what, self.scratch)

    def require_alone(self, needed: float, room: float) -> None:
        """Raise if a need exceeds a room that a check found. One worker may call this alone."""
        if needed > max(room, UNCHECKED_BYTES):
            raise too_large(self._what, needed, room, "memory", self._exchange.n_workers)
