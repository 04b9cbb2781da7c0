"""Sort keys and batches: cutting the order into parts of about equal work, without sorting it.

A vertex's *sort key* is a 31-bit number that never falls as its rank rises, and is the same on
every worker. Equal ranges of sort keys hold about equal work. A *batch* is such a range, and rounds
take the batches in turn, so that few vertices are tried before their earlier neighbours have
settled.
"""

from typing import NamedTuple

import numpy as np

from distgraph._types import HostArray
from distgraph.devices._jit import inline, kernel, signed, unsigned
from distgraph.engine._run import Run
from distgraph.primitives.order._order import Order, listed_ranks

KEY_BITS = 31
SHORT_KEY_BITS = 15
"""With sort keys this short, a state fits 16 bits, and twice as many states fit the cache."""
SLICE_BITS = 8
N_SLICES = 1 << SLICE_BITS
"""The top bits of a sort key cut the order into this many slices. A batch is a run of slices."""
BATCH_FACTOR = 3.0
"""The number of batches over the fifth root of a block's ghosts.

That gives 20 batches for 10^4 ghosts, and 120 for 10^8. More batches leave fewer vertices
blocked, but each costs a step.
"""
_SAMPLES = 1 << 12
_MOST_PREFIXES = 12
_FIRST_PREFIX = 8


class Scale(NamedTuple):
    """A piecewise linear map from ranks to sort keys.

    Bin ``b`` of the ranks maps to the sort keys ``bin_starts[b]:bin_starts[b + 1]``.
    """

    lowest: np.uint64
    spare_bits: np.uint64
    bin_bits: np.uint64
    step: np.uint64
    """In an order without hashes, a multiple of the index stands in for the hash."""
    bin_starts: HostArray


def fit_scale(run: Run, order: Order) -> Scale:
    """Return a scale fitted to a sample. A poor fit costs time, but changes no answer."""
    samples = [_sample(run, order)]
    if run.n_blocks > 1:
        samples = run.exchange.allgather(samples[0])
    ranks, work, ends = (np.concatenate(column) for column in zip(*samples, strict=True))
    if not order.listed:
        ends = ends << np.uint64(32) & order.keep ^ order.flip
        ends = np.append(ends, ends | np.uint64(0xFFFFFFFF))
    lowest, highest = (ends.min(), ends.max()) if len(ends) else np.zeros(2, np.uint64)
    span_bits = max(int(highest - lowest).bit_length(), 1)
    # A bin for each level keeps the sort keys even, however far the largest lies from the rest.
    bin_bits = min(max(span_bits - 32, 6), max(run.shard.n_vertices.bit_length() - 3, 1), 20)
    bin_starts = np.zeros((1 << bin_bits) + 1, np.uint32)
    scale = Scale._make(
        [lowest, *map(np.uint64, (64 - span_bits, bin_bits, _step(run, order))), bin_starts]
    )
    _fit_bins(scale, ranks, work)
    return scale


def batch_ends(run: Run, order: Order, growing: bool) -> list[int]:
    """Return the slice at which each batch ends.

    Batches are equal, or with ``growing`` a fixed factor apart: a set's early members settle most
    later vertices, so its late batches hold little that is still open.
    """
    if run.n_blocks == 1:
        return [N_SLICES]
    ghosts = run.shard.routes.n_all_ghosts / run.n_blocks
    count = round(BATCH_FACTOR * ghosts ** (1 / 5))
    if order.is_natural:  # A block waits only for the blocks before it.
        count, growing = min(count, 2 * run.n_blocks), False
    if growing:
        ends = np.geomspace(N_SLICES, _FIRST_PREFIX, min(max(count, 1), _MOST_PREFIXES))
    else:
        ends = np.linspace(N_SLICES, 0, min(max(count, 1), N_SLICES), endpoint=False)
    return sorted({round(end) for end in ends.tolist()})


def short_keys_suffice(order: Order) -> bool:
    """Return whether the top SHORT_KEY_BITS of a sort key will seldom tie between neighbours.

    They do tie in a user's order or one by index, where neighbours may follow each other closely.
    """
    return order.is_hashed


def _step(run: Run, order: Order) -> int:
    return 0 if order.listed or order.is_hashed else 2**63 // max(run.shard.n_vertices, 1)


def _sample(run: Run, order: Order) -> tuple[HostArray, HostArray, HostArray]:
    """Return some owned vertices' ranks and work, and the least and the largest level or rank."""
    shard, device, xp = run.shard, run.shard.device, run.shard.device.xp
    positions = np.arange(0, shard.n_owned, shard.n_vertices // _SAMPLES | 1)
    if not len(positions):
        return np.empty(0, np.uint64), np.empty(0, np.uint32), np.empty(0, np.uint64)
    local = device.put(shard.local_indices(positions))
    owned = shard.owned_by_block(order.ranks if order.listed else order.levels)
    ends = [end for own in owned if len(own) for end in (own.min(), own.max())]
    columns = listed_ranks(device, order.take(local)), shard.degrees[local], xp.stack(ends)
    ranks, degrees, extremes = map(device.get, columns)
    indices = (positions + shard.block_bounds[0]).astype(np.uint64)
    ties = indices * np.uint64(_step(run, order)) >> np.uint64(31)
    return ranks + ties, degrees + np.uint32(1), extremes.astype(np.uint64)


@inline
def _normalized(scale: Scale, rank: np.uint64) -> np.uint64:
    return rank - scale.lowest << scale.spare_bits


@inline
def normalized_rank(scale: Scale, rank: np.uint64, indices: HostArray, v: int) -> np.uint64:
    """Return a vertex's rank, spread over all 64 bits."""
    if scale.step:
        rank = np.uint64(rank + (unsigned(indices[v]) * scale.step >> unsigned(31)))
    return _normalized(scale, rank)


@inline
def sort_key_of(scale: Scale, rank: np.uint64) -> int:
    """Return the sort key for a normalised rank. ``block.cuh`` has the CUDA form."""
    number = rank >> unsigned(64) - scale.bin_bits
    begin, end = unsigned(scale.bin_starts[number]), scale.bin_starts[number + unsigned(1)]
    fraction = rank << scale.bin_bits >> unsigned(32)
    return signed(begin + ((end - begin) * fraction >> unsigned(32)))


@kernel
def _fit_bins(scale: Scale, ranks: HostArray, work: HostArray) -> None:
    """Give each bin a range of sort keys in proportion to the sampled work in it."""
    bin_starts, total = scale.bin_starts, 0
    for at in range(len(ranks)):
        number = _normalized(scale, ranks[at]) >> unsigned(64) - scale.bin_bits
        bin_starts[number + unsigned(1)] += min(work[at], 1 << 16)
        total += min(work[at], 1 << 16)
    # Every bin gets a small extra share, since the sample misses hubs.
    spare = max(total, 1) / 64
    unit, each, spent = (2**KEY_BITS - 1) / (total + spare), spare / (len(bin_starts) - 1), 0
    for end in range(1, len(bin_starts)):
        spent += bin_starts[end]
        bin_starts[end] = min((spent + end * each) * unit, 2**KEY_BITS - 1)
