"""The hashes and the vertex orders that fix every answer. ``order.cuh`` is the CUDA form.

These are part of the public contract: changing one changes users' results.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.devices._cuda import CudaDevice
from distgraph.devices._device import Device
from distgraph.devices._jit import inline, kernel, read_only
from distgraph.graph._hashing import splitmix64
from distgraph.graph._shard import Shard

ORDERS = ("degree", "natural", "random")
ORDER_HEADER = Path(__file__).with_name("order.cuh")
_PROGRAM = (ORDER_HEADER, Path(__file__).with_name("order.cu"))

_LEVEL, _HASH = 0xFFFFFFFF << 32, 0xFFFFFFFF
_KEPT_BITS = {"degree": _LEVEL | _HASH, "natural": 0, "random": _HASH, "level": _LEVEL}


class Order(NamedTuple):
    """A strict order of local indices: the smaller rank goes first, then the lower local index.

    A rank has the vertex's level in its top half and its hash in the bottom, masked by ``keep`` and
    then xored with ``flip``. It is computed where it is needed, unless ``ranks`` lists it.
    """

    levels: DeviceArray
    """The uint32 level of each local index, which is usually its degree."""
    keys: DeviceArray
    ranks: DeviceArray
    """The uint64 rank of each local index if ``listed`` is true, and otherwise empty."""
    listed: np.bool_
    seed: np.uint64
    keep: np.uint64
    flip: np.uint64

    @property
    def is_natural(self) -> bool:
        """Whether the order is by index alone."""
        return not (self.listed or self.keep)

    @property
    def is_hashed(self) -> bool:
        """Whether a rank ends in the vertex's hash."""
        return not self.listed and bool(self.keep & np.uint64(_HASH))

    def with_ranks(self, ranks: DeviceArray) -> "Order":
        """Return an order that goes by this local array of ranks."""
        return self._replace(ranks=read_only(ranks), listed=np.True_)

    def take(self, vertices: DeviceArray) -> "Order":
        """Return the order of just these local indices."""
        arrays = (read_only(array[vertices] if len(array) else array) for array in self[:3])
        return Order._make([*arrays, *self[3:]])

    def by_block(self, shard: Shard) -> list["Order"]:
        """Return each block's view of the order."""
        views = zip(*map(shard.by_block, self[:3]), strict=True)
        return [Order._make([*arrays, *self[3:]]) for arrays in views]


def vertex_order(
    shard: Shard, name: str, seed: int, levels: DeviceArray = None, highest_first: bool = False
) -> Order:
    """Return the order called ``name``: one of ORDERS, or ``level``, which breaks ties by index.

    ``levels`` replaces the degrees. The lowest level goes first, unless ``highest_first`` is set.
    """
    device, keep = shard.device, _KEPT_BITS[name]
    return Order(
        read_only(shard.degrees if levels is None else levels),
        shard.keys,
        read_only(device.xp.empty(0, np.uint64)),
        np.False_,
        np.uint64(seed),
        np.uint64(keep),
        np.uint64(keep & _LEVEL if highest_first else 0),
    )


def listed_ranks(device: Device, order: Order) -> DeviceArray:
    """Return a local array of the ranks, as uint64."""
    if order.listed:
        return order.ranks
    count = len(order.keys)
    ranks = device.xp.empty(count, np.uint64)
    if isinstance(device, CudaDevice):
        device.launch(_PROGRAM, "rank_vertices", count, *order, np.int64(count), ranks)
    else:
        device.threads.split(lambda part: _list_ranks(order, part.start, part.stop, ranks), count)
    return ranks


def vertex_hashes(shard: Shard, seed: int) -> DeviceArray:
    """Return a local array of the vertex hashes, as uint32."""
    device, keys = shard.device, shard.keys
    hashes = device.xp.empty(len(keys), np.uint32)
    salt = np.uint64(seed)
    if isinstance(device, CudaDevice):
        device.launch(_PROGRAM, "hash_vertices", len(keys), keys, np.int64(len(keys)), salt, hashes)
    else:
        device.threads.split(lambda part: _hash_vertices(keys[part], salt, hashes[part]), len(keys))
    return hashes


def tie_hashes(shard: Shard, seed: int | None) -> DeviceArray:
    """Return the vertex hashes or, with no seed, zeros, which leave the edges' ties to indices."""
    return shard.local_array(0, np.uint32) if seed is None else vertex_hashes(shard, seed)


def host_hashes(numbers: HostArray, seed: int) -> HostArray:
    """Return the vertex hash of each number, as a uint32 array on the host."""
    hashes = np.empty(len(numbers), np.uint32)
    _hash_vertices(read_only(numbers.astype(np.uint64)), np.uint64(seed % 2**64), hashes)
    return hashes


@inline
def vertex_hash(key: np.uint64, seed: np.uint64) -> np.uint64:
    """Return the 32-bit hash of a vertex's key."""
    return splitmix64(key ^ splitmix64(seed)) >> np.uint64(32)


@inline
def edge_hash(one_end: np.uint32, other_end: np.uint32) -> np.uint32:
    """Return an edge's hash: MurmurHash3's 32-bit finaliser of the sum of its ends' hashes."""
    x = np.uint32(one_end + other_end)
    x = np.uint32((x ^ (x >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    x = np.uint32((x ^ (x >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(x ^ (x >> np.uint32(16)))


@inline
def rank_of(order: Order, v: int) -> np.uint64:
    """Return the rank of a local index."""
    if order.listed:
        return order.ranks[v]
    level = np.uint64(order.levels[v]) << np.uint64(32)
    return (level | vertex_hash(order.keys[v], order.seed)) & order.keep ^ order.flip


@inline
def precedes(order: Order, v: int, other: int) -> bool:
    """Return whether ``v`` is earlier than ``other``."""
    return (rank_of(order, v), v) < (rank_of(order, other), other)


@kernel
def _hash_vertices(keys: HostArray, seed: np.uint64, hashes: HostArray) -> None:
    for v in range(len(keys)):
        hashes[v] = vertex_hash(keys[v], seed)


@kernel
def _list_ranks(order: Order, low: int, high: int, ranks: HostArray) -> None:
    for v in range(low, high):
        ranks[v] = rank_of(order, v)
