"""Arrays that lie in files, and are read into memory a part at a time.

They are not mapped: mapped pages count against Dask's limit, and hide how much is read.
"""

import os
import tempfile
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from distgraph._errors import DistgraphError, InputError, option
from distgraph._types import HostArray
from distgraph.devices._memory import is_in_memory

OTHER_DISK = f"Name a folder on a disk with room in {option('scratch')}"
_GAP_BYTES = 1 << 11
"""Entries that lie closer than this on average are read with all that is between them."""


class ArrayFile:
    """An open file, which closes when its last array is dropped."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self.stream, self.name = stream, name
        self._end, self._lock = 0, threading.Lock()
        weakref.finalize(self, stream.close)

    @classmethod
    def in_scratch(cls, folder: str) -> "ArrayFile":
        """Return a new file that has no name, so that it is private and outlives no process."""
        if is_in_memory(folder):
            raise InputError(
                f"the graph does not fit, and {folder} is itself in memory. {OTHER_DISK}"
            )
        with _writing(folder):
            return cls(tempfile.TemporaryFile(buffering=0, dir=folder), folder)

    def allocate(self, count: int, dtype: Any) -> "FileArray":
        """Return an array of zeros at the file's end. It takes no space until it is written."""
        with self._lock, _writing(self.name):
            array = FileArray(self, np.dtype(dtype), self._end, count)
            self._end += array.nbytes
            self.stream.truncate(self._end)
        return array

    def append(self, values: HostArray) -> "FileArray":
        """Return a copy of the values at the file's end."""
        array = self.allocate(len(values), values.dtype)
        array[:] = values
        return array


class OnDisk(ABC):
    """An array that takes no memory until it is read."""

    @abstractmethod
    def read(self) -> Any:
        """Return a copy in memory."""


@dataclass(frozen=True)
class FileArray(OnDisk):
    """An array of one dimension in a file. A slice of it is a view, which reads nothing."""

    file: ArrayFile
    dtype: np.dtype[Any]
    start: int
    """The position in the file of its first byte."""
    length: int

    def __len__(self) -> int:
        return self.length

    @property
    def shape(self) -> tuple[int]:
        return (self.length,)

    @property
    def nbytes(self) -> int:
        return self.length * self.dtype.itemsize

    def __getitem__(self, where: Any) -> Any:
        """Return a view for a slice without a step, and the entry for a position."""
        span = range(self.length)[where]
        if isinstance(span, int):
            return self[span : span + 1].read()[0]
        start = self.start + span.start * self.dtype.itemsize
        return FileArray(self.file, self.dtype, start, len(span))

    def __setitem__(self, where: slice, values: HostArray) -> None:
        part, content = self[where], np.ascontiguousarray(values, self.dtype).view(np.uint8)
        assert len(content) == part.nbytes
        done = 0
        with _writing(self.file.name):
            while done < len(content):
                done += os.pwrite(self.file.stream.fileno(), content[done:].data, part.start + done)

    def read(self) -> HostArray:
        content, done = np.empty(self.nbytes, np.uint8), 0
        while done < len(content):
            count = os.preadv(self.file.stream.fileno(), [content[done:].data], self.start + done)
            if not count:
                raise DistgraphError(f"{self.file.name} was cut short while it was in use")
            done += count
        return content.view(self.dtype)

    def take(self, positions: HostArray) -> HostArray:
        """Return the entries at a few positions, for a sample."""
        if self.nbytes <= _GAP_BYTES * len(positions):
            return self.read()[positions]
        return np.array([self[at] for at in positions.tolist()], self.dtype)

    def mapped(self) -> HostArray:
        """Return a read-only map of just this part of the file."""
        if not self.length:
            return np.empty(0, self.dtype)
        return np.asarray(np.memmap(self.file.stream, self.dtype, "r", self.start, self.length))


def read(array: Any) -> Any:
    """Return a copy in memory of what lies in a file, and any other array as it is."""
    return array.read() if is_on_disk(array) else array


def is_writable(array: Any) -> bool:
    """Return whether an array on any device, or in a file, may be changed."""
    if isinstance(array, FileArray):
        return array.file.stream.writable()
    return not isinstance(array, np.ndarray) or array.flags.writeable


def is_on_disk(array: Any) -> bool:
    """Return whether an array lies in a file."""
    return isinstance(array, OnDisk)


class Spool:
    """An array that is appended to. It moves to a scratch file if it outgrows ``room`` entries."""

    def __init__(self, folder: str, dtype: Any, room: int = 0) -> None:
        self._folder, self._buffer, self._length = folder, np.empty(room, dtype), 0
        self._file: ArrayFile | None = None

    def __len__(self) -> int:
        return self._length

    def append(self, values: HostArray) -> None:
        if self._length + len(values) > len(self._buffer):
            self.spill()
        if self._file:
            self._file.append(values.astype(self._buffer.dtype, copy=False))
        else:
            self._buffer[self._length : self._length + len(values)] = values
        self._length += len(values)

    def spill(self) -> None:
        """Move the entries to a scratch file, unless they are there."""
        if not self._file:
            self._file = ArrayFile.in_scratch(self._folder)
            self._file.append(self._buffer[: self._length])
            self._buffer = np.empty(0, self._buffer.dtype)

    def array(self) -> Any:
        """Return all the entries, as a NumPy array or a `FileArray`."""
        if self._file:
            return FileArray(self._file, self._buffer.dtype, 0, self._length)
        return self._buffer[: self._length]


@contextmanager
def _writing(folder: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DistgraphError(
            f"cannot write scratch files in {folder} ({error.strerror}). {OTHER_DISK}"
        ) from error
