"""The memory model: what each step of the work takes, and refusing a step that would not fit.

A footprint is an upper bound, fitted to the peaks of resident memory on sparse and dense graphs,
meshes, stars and chains. ``python -m scripts.benchmark memory`` compares the model with whole jobs.
"""

import math
import os
import shutil
import socket
from collections import Counter
from dataclasses import dataclass
from operator import add, mul
from typing import NamedTuple

from distgraph._errors import InputError, option
from distgraph.devices._cuda import CudaDevice
from distgraph.devices._device import Device
from distgraph.devices._files import OTHER_DISK
from distgraph.devices._memory import free_bytes, is_in_memory, release_freed, shown_bytes
from distgraph.engine._exchange import Exchange
from distgraph.graph._shard import Shard

UNCHECKED_BYTES = 1 << 22
"""A step that takes less than this is not worth the time that it takes to read the limits."""
POOL_FACTOR = 1.5
"""A GPU has no pages that stay untouched, and its pool keeps blocks that are too small to reuse."""
MORE_WORKERS = "Use more or larger workers"
OR_THE_CPU = f"{MORE_WORKERS}, or pass {option('device', 'cpu')}"
_SEE_ESTIMATE = "'distgraph info --estimate', with the job's flags, says how much each needs"


class Share(NamedTuple):
    """The size of one worker's part of a graph."""

    n_vertices: float
    n_ghosts: float = 0
    n_arcs: float = 0
    hub: float = 0
    """This is the largest degree among the vertices and ghosts."""
    text_bytes: float = 0
    """This is the length of all the vertices' ids, if they are text."""

    @classmethod
    def of(cls, shard: Shard, text_bytes: float = 0) -> "Share":
        """Return the size of a shard."""
        n_owned = shard.n_owned
        n_ghosts, n_arcs = len(shard.keys) - n_owned, shard.n_work - n_owned
        return cls(n_owned, n_ghosts, n_arcs, shard.largest_degree, text_bytes)


@dataclass(frozen=True)
class Footprint:
    """The bytes that a step takes for each unit of each field of a `Share`."""

    vertex: float = 0
    ghost: float = 0
    arc: float = 0
    hub: float = 0
    text: float = 0

    def bytes_for(self, share: Share) -> float:
        """Return the bytes that the step takes on a worker with this share."""
        return sum(map(mul, vars(self).values(), share))

    def __add__(self, other: "Footprint") -> "Footprint":
        """Return the footprint of both steps at once."""
        return Footprint(*map(add, vars(self).values(), vars(other).values()))

    def __mul__(self, factor: float) -> "Footprint":
        """Return a multiple of this footprint."""
        return Footprint(*(factor * value for value in vars(self).values()))

    def __or__(self, other: "Footprint") -> "Footprint":
        """Return the footprint of one step after the other."""
        return Footprint(*map(max, vars(self).values(), vars(other).values()))


GPU_SORTING = Footprint(48, 24)
"""A GPU takes this much to put its vertices in order, mostly as Thrust's copies and scratch."""


class Room(NamedTuple):
    """The outcome of a check of all workers' memory."""

    size: float
    """How many more bytes this worker may take, beside its fixed buffers."""
    is_short: bool
    """Whether that is less than it needs."""
    shortage: tuple[float, float, str] | None
    """The largest need on any worker that is to be refused, with its room and the kind of that."""
    is_any_short: bool


def room_for(
    exchange: Exchange, needed: float, device: Device | None = None, buffers: float = 0
) -> Room:
    """Return this worker's room on its host, or on ``device`` if that is a GPU.

    Workers under one limit share it in proportion to their needs. ``buffers`` is for those that do
    not grow with the graph, which the user's ``memory`` leaves out. All workers must call this.
    """
    claim = _claim(exchange, needed, device, buffers)
    sizes, shortage, is_any_short = exchange.allreduce(claim, _share_out)
    return Room(sizes[exchange.worker], needed > sizes[exchange.worker], shortage, is_any_short)


def require_memory(
    exchange: Exchange,
    needed: float,
    what: str,
    device: Device | None = None,
    advice: str = MORE_WORKERS,
    buffers: float = 0,
) -> float:
    """Return the size of what `room_for` does. Raise `InputError` if any worker has too little."""
    room = room_for(exchange, needed, device, buffers)
    if room.shortage:
        raise too_large(what, *room.shortage, exchange.n_workers, advice)
    return room.size


def gpu_room(exchange: Exchange, needed: float, device: Device) -> Room:
    """Return what `room_for` does, with no need on a worker whose device is the CPU."""
    if not exchange.has_gpus:
        return Room(math.inf, False, None, False)
    return room_for(exchange, needed * (device.name == "gpu"), device)


def fits_gpu(exchange: Exchange, needed: float, device: Device) -> bool:
    """Return whether the device is a GPU with room for so many bytes. All workers must call it."""
    return not gpu_room(exchange, needed, device).is_short and device.name == "gpu"


def require_scratch(exchange: Exchange, needed: float, what: str, folder: str) -> None:
    """Raise `InputError` unless each worker can write so many bytes. All workers must call this."""
    limits, kind = {}, f"disk in {folder}"
    if needed and is_in_memory(folder):
        limits, kind = {folder: 0}, f"disk, since {folder} is itself in memory"
    elif needed:
        limits = {
            f"{socket.gethostname()} {os.stat(folder).st_dev}": shutil.disk_usage(folder).free
        }
    _, shortage, _ = exchange.allreduce(_Claim(needed, limits, kind), _share_out)
    if shortage:
        raise too_large(what, *shortage, exchange.n_workers, OTHER_DISK)


def too_large(
    what: str, needed: float, room: float, kind: str, n_workers: int, advice: str = MORE_WORKERS
) -> InputError:
    """Return the refusal of a step for which a worker has too little room."""
    where = f" on one of {n_workers} workers" if n_workers > 1 else ""
    return InputError(
        f"{what} needs about {shown_bytes(needed)} of {kind}{where}, and "
        f"{shown_bytes(max(room, 0))} is free. {advice}; {_SEE_ESTIMATE}"
    )


class _Claim(NamedTuple):
    needed: float
    free_by_limit: dict[str, int]
    kind: str
    buffers: float = 0
    allowance: float = math.inf


def _claim(exchange: Exchange, needed: float, device: Device | None, buffers: float) -> _Claim:
    if isinstance(device, CudaDevice):
        name = f"{socket.gethostname()} {device.bus_id}"
        free = device.free_bytes(math.ceil(needed), exchange.n_workers)
        return _Claim(needed, {name: free}, "GPU memory")
    limits: dict[str, int] = {}
    if needed + buffers >= UNCHECKED_BYTES:
        buffers += exchange.shared_bytes
        limits = free_bytes(exchange.memory_limit)
        if min(limits.values()) < 2 * (needed + buffers) * exchange.n_workers:
            release_freed()
            limits = free_bytes(exchange.memory_limit)
    return _Claim(needed, limits, "memory", buffers, max(exchange.allowance, 0))


def _share_out(claims: list[_Claim]) -> tuple[list[float], tuple[float, float, str] | None, bool]:
    """Return each worker's room, the largest need to refuse, and whether any exceeds its room."""
    totals: Counter[str] = Counter()
    for claim in claims:
        totals.update(dict.fromkeys(claim.free_by_limit, int(claim.needed + claim.buffers) + 1))
    rooms, short = [], []
    for needed, limits, kind, buffers, allowance in claims:
        own = int(needed + buffers) + 1
        shares = (max(free, 0) * own / totals[name] for name, free in limits.items())
        share = min(shares, default=math.inf)
        rooms.append(min(share - buffers, allowance))
        if needed + buffers > share:
            short.append((needed + buffers, share, kind))
        elif needed > max(allowance, UNCHECKED_BYTES):
            short.append((needed, allowance, f"{kind} within {option('memory')}"))
    is_any_short = any(claim.needed > room for claim, room in zip(claims, rooms, strict=True))
    return rooms, max(short, default=None), is_any_short
