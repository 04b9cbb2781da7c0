"""The hashes and the vertex orders that fix every answer. ``order.cuh`` is the CUDA form.

These are part of the public contract: changing one changes users' results.
"""

from pathlib import Path
from typing import Literal

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.devices._cpu import CpuDevice
from distgraph.devices._cuda import CudaDevice
from distgraph.devices._jit import inline, kernel
from distgraph.graph._arrow import read_only
from distgraph.graph._hashing import splitmix64
from distgraph.graph._shard import Shard

VertexOrder = Literal["largest_degree", "smallest_degree", "natural", "random"]

ORDER_HEADER = Path(__file__).with_name("order.cuh")
_PROGRAM = (ORDER_HEADER, Path(__file__).with_name("order.cu"))

_ALL_ONES = np.uint32(0xFFFFFFFF)
_ZERO = np.uint32(0)
# The top half of a rank is `(degree & keep) ^ flip`.
_KEEP_AND_FLIP = {
    "largest_degree": (_ALL_ONES, _ALL_ONES),
    "smallest_degree": (_ALL_ONES, _ZERO),
    "random": (_ZERO, _ZERO),
}


def vertex_hashes(shard: Shard, seed: int) -> DeviceArray:
    """A uint32 for each slot."""
    device, keys = shard.device, shard.keys
    hashes = device.xp.empty(len(keys), np.uint32)
    salt = np.uint64(seed)
    if isinstance(device, CudaDevice):
        device.launch(_PROGRAM, "hash_vertices", len(keys), keys, np.int64(len(keys)), salt, hashes)
    else:
        assert isinstance(device, CpuDevice)
        device.threads.split(lambda part: _hash_vertices(keys[part], salt, hashes[part]), len(keys))
    return hashes


def vertex_ranks(shard: Shard, order: VertexOrder, seed: int) -> list[DeviceArray]:
    """For each block, a uint64 for each slot. The smaller goes first, then the lower slot."""
    if order == "natural":
        return [block.indices.view(np.uint64) for block in shard.blocks]
    device, keys, degrees = shard.device, shard.keys, shard.degrees
    ranks = device.xp.empty(len(keys), np.uint64)
    rule = (np.uint64(seed), *_KEEP_AND_FLIP[order])
    if isinstance(device, CudaDevice):
        count = np.int64(len(keys))
        device.launch(_PROGRAM, "rank_vertices", len(keys), keys, degrees, count, *rule, ranks)
    else:
        assert isinstance(device, CpuDevice)
        device.threads.split(
            lambda part: _rank_vertices(keys[part], degrees[part], *rule, ranks[part]), len(keys)
        )
        ranks = read_only(ranks)
    return shard.by_block(ranks)


@inline
def precedes(ranks: HostArray, slot: int, other: int) -> bool:
    return (ranks[slot] < ranks[other]) | ((ranks[slot] == ranks[other]) & (slot < other))


@inline
def edge_hash(one_end: np.uint32, other_end: np.uint32) -> np.uint32:
    """MurmurHash3's 32-bit finaliser of the sum of two vertex hashes."""
    x = np.uint32(one_end + other_end)
    x = np.uint32((x ^ (x >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    x = np.uint32((x ^ (x >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(x ^ (x >> np.uint32(16)))


@inline
def _vertex_hash(key: np.uint64, seed: np.uint64) -> np.uint64:
    return splitmix64(key ^ splitmix64(seed)) >> np.uint64(32)


@kernel
def _hash_vertices(keys: HostArray, seed: np.uint64, hashes: HostArray) -> None:
    for slot in range(len(keys)):
        hashes[slot] = _vertex_hash(keys[slot], seed)


@kernel
def _rank_vertices(
    keys: HostArray,
    degrees: HostArray,
    seed: np.uint64,
    keep: np.uint32,
    flip: np.uint32,
    ranks: HostArray,
) -> None:
    for slot in range(len(keys)):
        top = np.uint64((degrees[slot] & keep) ^ flip)
        ranks[slot] = top << np.uint64(32) | _vertex_hash(keys[slot], seed)
