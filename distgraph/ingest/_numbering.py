"""Numbering a table's ids: a vertex's index is the rank of its id among all the workers' ids.

Unless they have few gaps, each worker finds its distinct ids, a sample sort merges them, and the
ranks travel back. No worker sees more ids than it read, plus its share of the sorted whole.
"""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distgraph._types import HostArray
from distgraph.devices._cpu import CpuDevice, on_host
from distgraph.devices._device import Device
from distgraph.devices._files import is_on_disk, read
from distgraph.devices._segments import distinct_in
from distgraph.engine._exchange import Exchange
from distgraph.engine._memory import POOL_FACTOR, fits_gpu
from distgraph.engine._sample_sort import sample_sort
from distgraph.graph._arrow import hex_text, own_copy, text_buffers, to_arrow, to_numpy
from distgraph.graph._hashing import fnv1a
from distgraph.graph._ids import INTEGER, Ids, IdScheme, held_type
from distgraph.ingest._build import Loading
from distgraph.ingest._memory import GraphSize, numbering_bytes, shared_bits_bytes
from distgraph.ingest._numbering_dense import rank_in_span, shared_span
from distgraph.ingest._owners import indices_of
from distgraph.ingest._ranking import TEXT, dense_span, rank_locally, translate
from distgraph.ingest._stash import bytes_on_host, is_text, kept_like
from distgraph.io._source import IdValues, narrowed

_GPU_BYTES_PER_ID = 32 * POOL_FACTOR
"""If no two ids are equal, each is held, sorted and ranked."""
_SAMPLE_BITS = 6
"""Distinct ids are counted among those whose hash starts with this many zeros."""


class SortedIds(NamedTuple):
    """One worker's segment of the sorted list of all ids."""

    first_index: int
    ids: pa.Array


def unify(exchange: Exchange, columns: list[IdValues], typed_as_text: bool) -> pa.DataType:
    """Convert the columns in place so that all workers' ids fit one type, and return that type.

    It is int64, uint64 or text. Text becomes integers if all of it reads as such, unless
    ``typed_as_text``. Bytes become text if all of them are, and otherwise hexadecimal. All
    workers must call this.
    """
    integers = None if typed_as_text else _as_integers(columns)
    filled = [column for column in integers or [] if len(column)]
    negative = any(column.dtype == np.int64 and column.min() < 0 for column in filled)
    huge = any(column.dtype == np.uint64 for column in filled)
    n_text, negative, huge = exchange.allreduce_sum(
        np.array([integers is None, negative, huge], int)
    )
    if n_text or (negative and huge):
        binary = [one for one in columns if getattr(one, "type", None) == pa.large_binary()]
        is_hex = exchange.allreduce(not all(map(_is_utf8, map(read, binary))), any)
        del binary
        for at, column in enumerate(columns):
            if getattr(column, "type", None) != TEXT:
                text = read(column) if is_text(column) else to_arrow(on_host(read(column)))
                is_bytes = is_hex and text.type == pa.large_binary()
                columns[at] = kept_like(column, hex_text(text) if is_bytes else text.cast(TEXT))
        return TEXT
    columns[:] = integers or []
    return pa.uint64() if huge else pa.int64()


def number(
    loading: Loading,
    columns: list[IdValues],
    kind: pa.DataType,
    first_index: int,
    only: int | None,
    others: Sequence[list[Any]],
) -> tuple[SortedIds, int]:
    """Replace the ids in ``columns`` by their indices, which count from ``first_index``.

    Return this worker's segment of the sorted ids, and the number of distinct ids on all workers.
    With ``only``, so many of the columns list the vertices, and any other id becomes `NOT_HERE`.
    ``others`` has the load's other columns, which may have to make room. All workers call this.
    """
    exchange = loading.exchange
    may_share = (
        (exchange.n_workers > 1 or loading.device.name == "gpu")
        and kind == pa.int64()
        and only is None
    )
    if may_share and (span := shared_span(exchange, columns)):
        needed = shared_bits_bytes(len(span), exchange.n_workers)
        fits = fits_gpu(
            exchange, POOL_FACTOR * (needed + 12 * sum(map(len, columns))), loading.device
        )
        loading.budget.require(needed)
        device = loading.device if fits else loading.host
        first, ids, count = rank_in_span(exchange, device, columns, span, first_index)
        return SortedIds(first, to_arrow(ids)), count
    device = _device_to_number_on(loading, columns, kind, others)
    if only is None:
        return _number_all(exchange, device, columns, kind, first_index)
    listed, ends = columns[:only], columns[only:]
    columns.clear()
    own, count = _number_all(exchange, device, listed, kind, first_index)
    scheme = IdScheme(first_index + count, None, None, kind)
    segment = Ids(scheme, own.first_index, own.first_index + len(own.ids), own.ids)
    translate(device, ends, indices_of(exchange, segment, rank_locally(device, ends, kind)))
    columns += listed + ends
    return own, count


def _number_all(
    exchange: Exchange,
    device: Device,
    columns: list[IdValues],
    kind: pa.DataType,
    first_index: int,
) -> tuple[SortedIds, int]:
    distinct = rank_locally(device, columns, kind)
    if exchange.n_workers == 1 and not first_index:
        return SortedIds(0, distinct), len(distinct)

    def merge(segments: list[pa.Array]) -> tuple[list[HostArray], pa.Array]:
        runs = [run if kind == TEXT else to_numpy(run).copy() for run in segments]
        return runs, rank_locally(CpuDevice(device.threads), runs, kind)

    # Python orders text by code point, which is also the order of its UTF-8 bytes.
    indices, merged, bounds = sample_sort(
        exchange,
        len(distinct),
        lambda at: distinct[at].as_py(),
        lambda low, high: own_copy(distinct[low:high]),
        merge,
        first_index,
    )
    translate(device, columns, indices)
    return SortedIds(bounds[exchange.worker], merged), bounds[-1] - first_index


def _device_to_number_on(
    loading: Loading, columns: list[IdValues], kind: pa.DataType, others: Sequence[list[Any]]
) -> Device:
    """Return the GPU if it can number these ids, or else the CPU. All workers must call this.

    Where memory is short, the columns move to disk. Raise if even the distinct ids do not fit.
    """
    exchange, device, threads, budget = (
        loading.exchange,
        loading.device,
        loading.threads,
        loading.budget,
    )
    count, n_workers = sum(map(len, columns)), exchange.n_workers
    if fits_gpu(exchange, _GPU_BYTES_PER_ID * count, device) and kind != TEXT:
        count = 0
    else:
        device = loading.host
    span = dense_span(columns, count) if count and kind == pa.int64() else None
    id_bytes = sum(column.nbytes for column in columns) / max(count, 1) if kind == TEXT else 0
    size = GraphSize(0, 0, False, id_bytes, is_listed=True, is_hashed=span is None)
    n_distinct = min(count, len(span)) if span else count

    def needed() -> float:
        n_held = sum(len(column) for column in columns if not is_on_disk(column)) * (count > 0)
        return numbering_bytes(size, n_held, n_distinct, threads.count if n_held else 1, n_workers)

    # Counting takes a pass over the ids, so it is done only if the worst case might not fit.
    if count and needed() > budget.room / 4:
        hashes = (id_keys(read(column)) * np.uint64(0x9E3779B97F4A7C15) for column in columns)
        sample = distinct_in(np, (own[own < 2 ** (64 - _SAMPLE_BITS)] for own in hashes))
        n_distinct = min(n_distinct, len(sample) << _SAMPLE_BITS)
    # A worker that has read little still merges its share of the others' ids.
    least = exchange.allreduce_sum(needed()) / n_workers / 2
    room = budget.check(max(needed(), least), bytes_on_host(*chain(columns, *others)))
    if room.is_any_short:
        for some in (columns, *others) if room.is_short else ():
            loading.stash.spill(some)
        least = exchange.allreduce_sum(needed()) / n_workers / 2
        budget.require(max(needed(), least), bytes_on_host(*chain(columns, *others)))
    return device


def id_keys(column: IdValues) -> HostArray:
    """Return a uint64 for each id, which is the same for equal ids and seldom for others."""
    if isinstance(column, pa.Array):
        return fnv1a(*text_buffers(column))
    return on_host(column).astype(np.uint64)


def hand_to_owners(
    exchange: Exchange, sides: Sequence[SortedIds], bounds: HostArray, scheme: IdScheme
) -> pa.Array:
    """Send each id to the worker that owns its vertex, and return the ids that this one owns.

    ``bounds`` is each worker's first index, then the number of vertices. All workers must call
    this.
    """
    if exchange.n_workers == len(sides) == 1:
        return sides[0].ids
    parts = []
    for first_index, ids in sides:
        ids = ids.cast(held_type(scheme.type)) if len(sides) > 1 else ids
        cuts = (bounds - first_index).clip(0, len(ids)).tolist()
        ranges = enumerate(pairwise(cuts))
        outgoing = {to: own_copy(ids[low:high]) for to, (low, high) in ranges if low < high}
        parts += [ids[:0], *exchange.sparse_all_to_all(outgoing, None)[0]]
    return pa.concat_arrays(parts)


def integers_in(text: pa.Array) -> HostArray | None:
    """Return the strings as integers, or None unless all are integers that fit one 64-bit type.

    Each must be written plainly, like ``12``, or like ``12.0``.
    """
    for probe in (text[:16], text):
        if not pc.all(pc.match_substring_regex(probe, INTEGER), min_count=0).as_py():
            return None
    digits = pc.replace_substring_regex(text, r"\.0+$", "")
    for kind in (pa.int64(), pa.uint64()):
        try:
            return narrowed(to_numpy(digits.cast(kind)))
        except pa.ArrowInvalid:
            continue
    return None


def _is_utf8(binary: pa.Array) -> bool:
    try:
        binary.cast(TEXT)
    except pa.ArrowInvalid:
        return False
    return True


def _as_integers(columns: list[IdValues]) -> list[HostArray] | None:
    integers = []
    for column in columns:
        values = integers_in(read(column)) if is_text(column) else column
        if values is None:
            return None
        integers.append(kept_like(column, values))
    return integers
