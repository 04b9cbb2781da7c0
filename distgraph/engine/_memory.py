"""The memory model: what each step of the work takes, and refusing a step that would not fit.

A footprint is an upper bound, fitted to the peaks of resident memory on sparse and dense graphs,
meshes, stars and chains. ``python -m scripts.benchmark memory`` compares the model with whole jobs.
"""

import math
import socket
from collections import Counter
from dataclasses import dataclass
from operator import add, mul
from typing import NamedTuple

from distgraph._errors import InputError
from distgraph.devices._cuda import CudaDevice
from distgraph.devices._device import Device
from distgraph.devices._memory import free_bytes, release_freed, shown_bytes
from distgraph.engine._exchange import Exchange
from distgraph.graph._shard import Shard

UNCHECKED_BYTES = 1 << 22
"""A step that takes less than this is not worth the time that it takes to read the limits."""
POOL_FACTOR = 1.5
"""A GPU has no pages that stay untouched, and its pool keeps blocks that are too small to reuse."""
MORE_WORKERS = "Use more or larger workers"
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


def require_memory(
    exchange: Exchange,
    needed: float,
    what: str,
    device: Device | None = None,
    advice: str = MORE_WORKERS,
    mapped: float = 0,
) -> float:
    """Return how many more bytes this worker may take. Raise `InputError` if any has too few.

    The bytes are on the host, or on ``device`` if that is a GPU. Workers under one limit share it
    in proportion to their needs. ``mapped`` bytes of files count only against Dask's limit, since
    the system can drop them. All workers must call this.
    """
    rooms, shortage = exchange.allreduce(_claim(exchange, needed, device, mapped), _share_out)
    if shortage:
        raise too_large(what, *shortage, exchange.n_workers, advice)
    return rooms[exchange.worker]


def fits_gpu(exchange: Exchange, needed: float, device: Device) -> bool:
    """Return whether the device is a GPU with room for so many bytes. All workers must call it."""
    is_gpu = device.name == "gpu"
    rooms, _ = exchange.allreduce(_claim(exchange, needed * is_gpu, device, 0), _share_out)
    return is_gpu and needed <= rooms[exchange.worker]


def too_large(
    what: str, needed: float, room: float, kind: str, n_workers: int, advice: str = MORE_WORKERS
) -> InputError:
    """Return the refusal of a step for which a worker has too little room."""
    where = f" on one of {n_workers} workers" if n_workers > 1 else ""
    return InputError(
        f"{what} needs about {shown_bytes(needed)} of {kind}{where}, and {shown_bytes(room)} is "
        f"free. {advice}; {_SEE_ESTIMATE}"
    )


class _Claim(NamedTuple):
    needed: float
    free_by_limit: dict[str, int]
    kind: str


def _claim(exchange: Exchange, needed: float, device: Device | None, mapped: float) -> _Claim:
    if isinstance(device, CudaDevice):
        name = f"{socket.gethostname()} {device.bus_id}"
        free = device.free_bytes(math.ceil(needed), exchange.n_workers)
        return _Claim(needed, {name: free}, "GPU memory")
    if needed + mapped < UNCHECKED_BYTES:
        return _Claim(needed, {}, "memory")
    own_limit = exchange.memory_limit and max(1, exchange.memory_limit - int(mapped))
    if min((limits := free_bytes(own_limit)).values()) < 2 * needed * exchange.n_workers:
        release_freed()
        limits = free_bytes(own_limit)
    return _Claim(needed, limits, "memory")


def _share_out(claims: list[_Claim]) -> tuple[list[float], tuple[float, float, str] | None]:
    """Return each worker's room, and the largest need that exceeds its room, if there is one."""
    totals: Counter[str] = Counter()
    for needed, limits, _ in claims:
        totals.update(dict.fromkeys(limits, int(needed) + 1))
    rooms = [
        min(
            (max(free, 0) * (int(needed) + 1) / totals[name] for name, free in limits.items()),
            default=float("inf"),
        )
        for needed, limits, _ in claims
    ]
    pairs = zip(claims, rooms, strict=True)
    short = [(claim.needed, room, claim.kind) for claim, room in pairs if claim.needed > room]
    return rooms, max(short, default=None)
