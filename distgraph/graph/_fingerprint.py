"""Sums of hashes that show whether data has changed. No partition or row order changes them."""

from typing import Any

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.devices._device import Device
from distgraph.devices._files import is_on_disk, read
from distgraph.devices._jit import kernel, read_only, unsigned
from distgraph.devices._segments import FILE_PIECE, pieces_of
from distgraph.graph._hashing import splitmix64
from distgraph.graph._partition import Rows
from distgraph.graph._tiles import row_ranges


def rows_fingerprint(device: Device, rows: Rows, keys: DeviceArray) -> int:
    """Return some rows' part of the graph's fingerprint, which covers ids, arcs and weights."""
    if is_on_disk(rows.columns):
        total = 0
        for low, high in row_ranges(rows.indptr, FILE_PIECE):
            start, *arrays = rows.part(low, high)
            total += rows_fingerprint(device, Rows(start, *map(read, arrays)), keys[low:high])
        return total
    held = map(read_only, (rows.indptr, rows.columns, rows.weights.view(np.uint64), keys))
    if device.name == "cpu":
        return int(_hash_rows(rows.start, *held))
    return _hash_arrays(device.xp, rows.start, *held)


def _hash_arrays(xp: Any, start: int, *arrays: DeviceArray) -> int:
    """Return what `_hash_rows` does, modulo 2^64, by operations on a GPU's whole arrays."""
    indptr, columns, weight_bits, keys = arrays
    mix = splitmix64.py_func  # type: ignore[attr-defined]
    rows = mix(mix(xp.arange(start, start + len(keys), dtype=np.uint64)) ^ keys)
    total = int(rows.sum())
    for part in pieces_of(len(columns)):
        tails = xp.searchsorted(indptr, xp.arange(part.start, part.stop), "right") - 1
        words = mix(rows[tails] ^ columns[part].astype(np.uint64))
        total += int((mix(words ^ weight_bits[part]) if len(weight_bits) else words).sum())
    return total


@kernel
def fingerprint(words: HostArray, first: int) -> np.uint64:
    """Return the sum of the hashes of uint64 words, each with its position in the whole."""
    total = np.uint64(0)
    for at in range(len(words)):
        total += splitmix64(splitmix64(np.uint64(first + at)) ^ words[at])
    return total


@kernel
def _hash_rows(
    start: int, indptr: HostArray, columns: HostArray, weight_bits: HostArray, keys: HostArray
) -> np.uint64:
    total = np.uint64(0)
    for at in range(len(keys)):
        row = splitmix64(splitmix64(np.uint64(start + at)) ^ keys[at])
        for arc in range(unsigned(indptr[at]), unsigned(indptr[at + 1])):
            word = splitmix64(row ^ np.uint64(columns[arc]))
            total += splitmix64(word ^ weight_bits[arc]) if len(weight_bits) else word
        total += row
    return total
