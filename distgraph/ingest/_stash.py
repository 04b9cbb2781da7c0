"""Where the columns of a load wait between its steps: in memory, or else on disk."""

from collections.abc import Callable, MutableSequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from distgraph._types import HostArray
from distgraph.devices._files import ArrayFile, FileArray, OnDisk
from distgraph.graph._arrow import text_array, text_buffers

_FILE_BYTES, _N_FILES = 1 << 26, 16
"""A file takes this much, or this share of all so far. So space comes back early, with few open."""


class Stash:
    """A keeper of columns, which writes those beyond its first ``room`` bytes to scratch files."""

    def __init__(self, folder: str, room: float) -> None:
        self._folder, self._room, self._file_end = folder, room, 0
        self.n_written = 0
        """The bytes that went to disk."""

    def keep(self, column: Any) -> Any:
        """Return a column as it is, or `Stashed` if there is no room for it."""
        self._room -= bytes_on_host(column)
        return column if self._room >= 0 else self.write(column)

    def write(self, column: Any) -> Any:
        """Return a column as `Stashed`, unless it takes no memory on the host."""
        if not bytes_on_host(column) or not len(column):
            return column
        if self.n_written >= self._file_end:
            self._file = ArrayFile.in_scratch(self._folder)
            self._file_end = self.n_written + max(_FILE_BYTES, self.n_written // _N_FILES)
        self.n_written += column.nbytes
        if isinstance(column, np.ndarray):
            stashed = Stashed(self, self._file.append(column).read, column)
            if column.dtype.kind != "f":
                stashed.span = column.min(), column.max()
            return stashed
        offsets, data = text_buffers(column)
        arrays = map(self._file.append, (offsets - offsets[0], data[offsets[0] : offsets[-1]]))
        return Stashed(self, partial(_read_text, column.type, *arrays), column)

    def spill(self, columns: MutableSequence[Any]) -> None:
        """Move some columns to disk."""
        for at, column in enumerate(columns):
            columns[at] = self.write(column)

    def close(self) -> None:
        """Let go of the last file, whose space then comes back with its last column."""
        self._file_end = 0
        vars(self).pop("_file", None)


class Stashed(OnDisk):
    """A column on disk, which has the length, size and type of the array that `read` returns."""

    def __init__(self, stash: Stash, fetch: Callable[[], Any], like: Any) -> None:
        self.stash, self._fetch, self._length, self.nbytes = stash, fetch, len(like), like.nbytes
        self.dtype, self.type = getattr(like, "dtype", None), getattr(like, "type", None)

    def __len__(self) -> int:
        return self._length

    def read(self) -> Any:
        return self._fetch()

    @cached_property
    def span(self) -> tuple[Any, Any]:
        return (values := self.read()).min(), values.max()

    def min(self) -> Any:
        return self.span[0]

    def max(self) -> Any:
        return self.span[1]


def bytes_on_host(*columns: Any) -> int:
    """Return the memory that some columns take, which is none on a GPU or on disk."""
    return sum(one.nbytes for one in columns if isinstance(one, np.ndarray | pa.Array))


def is_text(column: Any) -> bool:
    """Return whether a column of ids holds text or bytes."""
    return getattr(column, "type", None) is not None


def kept_like(column: Any, values: Any) -> Any:
    """Return values that replace a column, on disk if it is."""
    return column.stash.write(values) if isinstance(column, Stashed) else values


def changed(column: Any, change: Callable[[HostArray], HostArray], dtype: Any) -> Any:
    """Return ``change(column)``, which keeps the length and gives that type.

    A column on disk is changed each time that it is read, which costs less than writing it again.
    """
    if not isinstance(column, Stashed):
        return change(column)
    like = np.broadcast_to(np.zeros(1, dtype), len(column))
    return Stashed(column.stash, lambda: change(column.read()), like)


def _read_text(kind: pa.DataType, offsets: FileArray, data: FileArray) -> pa.Array:
    return text_array(offsets.read(), data.read()).view(kind)
