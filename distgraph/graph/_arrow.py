"""Conversions between NumPy and Arrow arrays, without copying where possible.

Arrow's own converters import pandas, which would take a third of the start-up time.
"""

import binascii

import numpy as np
import pyarrow as pa

from distgraph._types import HostArray
from distgraph.devices._jit import read_only


def to_arrow(values: HostArray) -> pa.Array:
    """Return a NumPy array of numbers as an Arrow array, sharing its memory if contiguous."""
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def to_numpy(array: pa.Array) -> HostArray:
    """Return a read-only view of an Arrow array of numbers. A null has an arbitrary value."""
    kind = "f" if pa.types.is_floating(array.type) else str(array.type)[0]
    dtype = np.dtype(f"{kind}{array.type.byte_width}")
    if not len(array):
        return np.empty(0, dtype)
    return read_only(
        np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)
    )


def to_mask(array: pa.Array) -> HostArray:
    """Return an array of booleans as a NumPy mask."""
    return to_numpy(array.cast(pa.uint8())) > 0


def text_array(offsets: HostArray, data: HostArray) -> pa.Array:
    """Return a ``large_string`` array that views these int64 offsets and UTF-8 bytes."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def text_buffers(array: pa.Array) -> tuple[HostArray, HostArray]:
    """Return read-only views of the int64 offsets and the bytes of a ``large_string`` array."""
    _, offsets, data = array.buffers()
    return (
        read_only(np.frombuffer(offsets, np.int64, len(array) + 1, array.offset * 8)),
        read_only(np.frombuffer(data or b"", np.uint8)),
    )


def hex_text(array: pa.Array) -> pa.Array:
    """Return a ``large_binary`` array in hexadecimal, which sorts as the bytes do."""
    offsets, data = text_buffers(array)
    digits = np.frombuffer(binascii.hexlify(data[offsets[0] : offsets[-1]].data), np.uint8)
    return text_array(2 * (offsets - offsets[0]), digits)


def text_scalar(text: str) -> pa.Scalar:
    """Return a string as a ``large_string`` scalar."""
    data = np.frombuffer(text.encode(), np.uint8)
    return text_array(np.array([0, len(data)]), data)[0]


def own_copy(array: pa.Array) -> pa.Array:
    """Return a copy with its own buffers. Pickling a slice would send its whole parent."""
    return pa.concat_arrays([array])
