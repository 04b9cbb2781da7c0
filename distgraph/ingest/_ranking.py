"""Replacing each id that one worker holds by its position among their sorted distinct values."""

import secrets
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distgraph._types import DeviceArray, HostArray
from distgraph.devices._cpu import CpuDevice
from distgraph.devices._device import Device
from distgraph.devices._files import is_on_disk, read
from distgraph.devices._jit import folded_product, kernel, prefetch, read_only, signed, unsigned
from distgraph.devices._radix import argsort
from distgraph.devices._segments import distinct_in
from distgraph.devices._threads import Threads
from distgraph.graph._arrow import text_array, to_arrow, to_numpy
from distgraph.graph._bitset import RankedSet
from distgraph.graph._partition import index_dtype
from distgraph.ingest._stash import Stashed, changed, kept_like
from distgraph.io._source import narrowed

TEXT = pa.large_string()

BITS_PER_VALUE = 16
"""Integers are ranked in a bit set if it needs at most this many bits for each value read."""
_FETCH_AHEAD = 24
_KEYS_PER_THREAD = 1 << 16
_TEXT_AT_ONCE = 1 << 24
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def rank_locally(device: Device, columns: list[Any], kind: pa.DataType) -> pa.Array:
    """Replace each id by its position among the sorted distinct ids, and return those.

    The positions are on ``device``, which must be the CPU for text.
    """
    count = sum(map(len, columns))
    if not count:
        columns[:] = [device.xp.empty(0, np.uint32)] * len(columns)
        return empty_ids(kind)
    if not isinstance(device, CpuDevice):
        return _rank_by_sorting(device, columns, np.dtype(str(kind)))
    if kind == TEXT:
        return _rank_text(device, columns)
    _on_host(device, columns)
    if kind == pa.int64() and (span := dense_span(columns, count)):
        add_all(device, columns, seen := RankedSet(span.start, len(span)))
        rank_all(device.threads, columns, seen, index_dtype(seen.count()))
        return to_arrow(seen.members())
    return _rank_by_hashing(device, columns, np.dtype(str(kind)))


def dense_span(columns: list[HostArray], count: int) -> range | None:
    """Return the range of some integers if a bit set over it suits so many values, or else None."""
    lowest = min(int(column.min()) for column in columns if len(column))
    highest = max(int(column.max()) for column in columns if len(column))
    return range(lowest, highest + 1) if highest - lowest < BITS_PER_VALUE * count else None


def empty_ids(kind: pa.DataType) -> pa.Array:
    """Return an array of no ids."""
    if kind == TEXT:
        return text_array(np.zeros(1, np.int64), np.empty(0, np.uint8))
    return to_arrow(np.empty(0, str(kind)))


def translate(device: Device, columns: list[Any], table: HostArray) -> None:
    """Replace each value in the columns, which are on the device, by its entry in ``table``."""
    _translate(device, columns, [device.put(table)] * len(columns))


def _translate(device: Device, columns: list[Any], tables: list[Any]) -> None:
    def look_up(at: int) -> None:
        columns[at] = changed(columns[at], partial(_looked_up, tables[at]), tables[at].dtype)

    device.threads.map(look_up, range(len(columns)))


def _looked_up(table: DeviceArray, column: DeviceArray) -> DeviceArray:
    if isinstance(column, np.ndarray) and column.dtype == table.dtype and column.flags.writeable:
        _replace(column, table)
        return column
    return table.take(column) if len(column) else table[:0]


@kernel
def _replace(values: HostArray, table: HostArray) -> None:
    for at in range(len(values)):
        values[at] = table[values[at]]


def _rank_by_sorting(device: Device, columns: list[Any], dtype: np.dtype[Any]) -> pa.Array:
    for at, column in enumerate(columns):
        columns[at] = device.adopt(read(column))
    distinct = distinct_in(device.xp, (column.astype(dtype, copy=False) for column in columns))
    for at, column in enumerate(columns):
        ranks = device.xp.searchsorted(distinct, column.astype(dtype, copy=False))
        columns[at] = ranks.astype(index_dtype(len(distinct)))
    lowest, count = int(distinct[0]), len(distinct)
    if int(distinct[-1]) - lowest == count - 1:  # Consecutive ids need no download.
        return to_arrow(np.arange(count, dtype=dtype) + dtype.type(lowest))
    return to_arrow(device.get(narrowed(distinct)).astype(dtype))


def _on_host(device: Device, columns: list[Any]) -> None:
    for at, column in enumerate(columns):
        columns[at] = column if isinstance(column, np.ndarray | Stashed) else device.adopt(column)


def add_all(device: Device, columns: list[Any], seen: RankedSet) -> None:
    """Add the columns' integers to a bit set. ``device`` is the CPU, to which they are moved."""
    _on_host(device, columns)
    for column in (
        device.threads.stream(read, columns) if any(map(is_on_disk, columns)) else columns
    ):
        seen.add(column)


def rank_all(threads: Threads, columns: list[Any], seen: RankedSet, dtype: Any) -> None:
    """Replace the columns' integers by their ranks in a bit set."""

    def ranks_of(column: HostArray) -> HostArray:
        reusable = column.dtype == dtype and column.flags.writeable
        return seen.rank(column, column if reusable else np.empty(len(column), dtype))

    def rank(at: int) -> None:
        columns[at] = changed(columns[at], ranks_of, dtype)

    threads.map(rank, range(len(columns)))


def _rank_by_hashing(device: CpuDevice, columns: list[HostArray], dtype: np.dtype[Any]) -> pa.Array:
    """Give each integer a code in the order of first sight, and then sort the distinct ones."""
    # With a random salt, no input can be built to collide.
    salt, table, count = np.uint64(secrets.randbits(64)), np.zeros((1, 2), np.uint64), 0
    dtype_of_codes = index_dtype(sum(map(len, columns)) + 1)
    for at, column in enumerate(columns):
        keys = read_only(np.ascontiguousarray(read(column), dtype).view(np.uint64))
        codes = np.empty(len(keys), dtype_of_codes)
        # All threads look up the known keys, which are most, and then one adds the others.
        device.threads.split(
            partial(_look_up, keys, salt, table, codes), len(keys), _KEYS_PER_THREAD
        )
        missing = np.flatnonzero(codes == 0)
        if len(table) < 2 * (count + len(missing)):
            members = read_only(_members(table, count)[1:])
            n_cells = 1 << (2 * (count + len(missing))).bit_length()
            table = device.full(2 * n_cells, 0, np.uint64).reshape(-1, 2)
            _encode(members, salt, table, 0, np.empty(count, dtype_of_codes))
        added = np.empty(len(missing), dtype_of_codes)
        count = _encode(read_only(keys[missing]), salt, table, count, added)
        codes[missing] = added
        columns[at] = kept_like(column, codes)
    members = _members(table, count)[1:]
    del table
    order = argsort(members ^ np.uint64(2**63 * (dtype == np.int64)))
    translate(device, columns, np.insert(_inverse(order), 0, 0))
    return to_arrow(members[order].view(dtype))


def _members(table: HostArray, count: int) -> HostArray:
    """Return a table's keys at the positions of their codes."""
    members = np.empty(count + 1, np.uint64)
    members[table[:, 1].view(np.int64)] = table[:, 0]
    return members


def _look_up(
    keys: HostArray, salt: np.uint64, table: HostArray, codes: HostArray, part: slice
) -> None:
    _encode(keys[part], salt, table, -1, codes[part])


@kernel
def _encode(
    keys: HostArray, salt: np.uint64, table: HostArray, count: int, codes: HostArray
) -> int:
    """Write each key's code, counted from 1, and return the new number of codes.

    A row of the table holds a key and its code, or two zeros. If ``count`` is -1, no key is added,
    and an unknown one gets 0.
    """
    mask = unsigned(len(table) - 1)
    for at, key in enumerate(keys):
        soon = keys[min(at + _FETCH_AHEAD, len(keys) - 1)]
        prefetch(table, 2 * signed(folded_product(soon ^ salt, _MIXER) & mask))
        cell = folded_product(key ^ salt, _MIXER) & mask
        while table[cell, 0] != key and table[cell, 1]:
            cell = cell + unsigned(1) & mask
        if count >= 0 and not table[cell, 1]:
            count += 1
            table[cell, 0], table[cell, 1] = key, count
        codes[at] = table[cell, 1]
    return count


def _rank_text(device: CpuDevice, columns: list[Any]) -> pa.Array:
    """Have each thread dictionary-encode some of the columns, then merge and sort the words."""
    filled, n_threads = [at for at, one in enumerate(columns) if len(one)], device.threads.count
    n_groups = 1 if any(map(is_on_disk, columns)) else min(n_threads, len(filled))
    groups = [filled[start::n_groups] for start in range(n_groups)]

    def encode(group: list[int]) -> pa.Array:
        # The words so far come first, so they keep their codes while more are read from disk.
        words, waiting, n_bytes = empty_ids(TEXT), [], 0
        for at in group:
            waiting.append(at)
            n_bytes += columns[at].nbytes * is_on_disk(columns[at])
            if at == group[-1] or n_bytes > max(_TEXT_AT_ONCE, 2 * words.nbytes):
                chunks = pa.chunked_array([words, *(read(columns[one]) for one in waiting)])
                chunks = chunks.dictionary_encode().chunks[-len(waiting) :]
                for one, chunk in zip(waiting, chunks, strict=True):
                    columns[one] = kept_like(columns[one], to_numpy(chunk.indices))
                words, waiting, n_bytes = chunks[-1].dictionary, [], 0
        return words

    merged = pa.chunked_array(device.threads.map(encode, groups)).dictionary_encode().chunks
    distinct = merged[-1].dictionary
    order = pc.sort_indices(distinct)
    ranks = _inverse(to_numpy(order))
    tables: dict[int, HostArray] = {}
    for group, chunk in zip(groups, merged, strict=True):
        tables |= dict.fromkeys(group, ranks[to_numpy(chunk.indices)])
    _translate(device, columns, [tables.get(at, ranks) for at in range(len(columns))])
    return distinct.take(order)


def _inverse(order: HostArray) -> HostArray:
    ranks = np.empty(len(order), index_dtype(len(order)))
    ranks[order] = np.arange(len(order))
    return ranks
