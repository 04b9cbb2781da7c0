"""What the readers of edges, vertices, priorities and results know of a table of any kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from distgraph.devices._threads import Threads
from distgraph.io._source import Parts

PANDAS_INDEX = "__index_level_"
"""So begins the name under which pandas stores an unnamed index in Arrow or Parquet."""
ROW_NUMBERS = "index"
"""The key of a frame's unnamed index of integers, which is read only if asked for."""
_FIRST_ROWS = 200


@dataclass
class Table(ABC):
    """A table's columns, and the means to read them. It keeps no file open."""

    name: str
    names: list[str] | None
    """None if the table has no header."""
    width: int
    numeric: list[int]
    """The positions of the columns that hold numbers."""
    has_rows: bool
    header_doubt: str | None = None
    """The start of a message, if the first row could be a header or data."""
    comment: list[str] | None = None
    """With no header, the words of a comment that may be one."""
    keys: list[str] = field(default_factory=list)
    """The names of a frame's index levels or a folder's partition keys, from position ``width``."""
    bipartite: bool = False
    """Whether the file says so of its graph."""
    is_text: bool = False

    @abstractmethod
    def parts(self, positions: Sequence[int], convert: Callable[..., Any], n: int) -> Parts:
        """Return parts that cover the rows in order. A file gives up to ``n`` pieces.

        For each batch of rows, a part yields ``convert(*columns)``, with the `ColumnValues` at
        each of the positions. ``convert`` may run on a worker, so it must be picklable.
        """

    @abstractmethod
    def id_type(self, position: int) -> pa.DataType:
        """Return the type of the ids in a column, which may be `UNTYPED`."""

    def float_type(self, position: int) -> Any:
        """Return the NumPy type at whose precision a column holds its numbers."""
        return np.float64

    @abstractmethod
    def estimate_rows(self) -> tuple[int, float]:
        """Return the likely number of rows or 0, and the factor by which it may be too large."""

    def id_bytes(self, positions: Sequence[int]) -> float:
        """Return the mean length of the first ids in these columns, if they are text in a file."""
        return 0

    @property
    def all_names(self) -> list[str]:
        """The name at each position, the keys included. It is empty if a column has none."""
        return [*(self.names or self.comment or [""] * self.width), *self.keys]

    @property
    def stated_keys(self) -> list[int]:
        """The positions of the keys, unless the only one is a frame's row numbers."""
        is_plain = self.keys == [ROW_NUMBERS]
        return [] if is_plain else [*range(self.width, self.width + len(self.keys))]

    def batches(self, positions: Sequence[int]) -> Iterator[list[pa.Array]]:
        """Yield the columns at these positions, a batch of rows at a time. Dask's yield none."""
        parts = self.parts(positions, lambda *columns: [one.arrow() for one in columns], 1)
        return chain(parts.in_memory, *(piece.read(Threads(1)) for piece in parts.pieces))

    def first_rows(self, positions: Sequence[int]) -> list[list[str]]:
        """Return these columns of the first rows as text. A short row lacks its last cells."""
        columns = (one[:_FIRST_ROWS].to_pylist() for one in next(self.batches(positions), []))
        return [[*map(str, row)] for row in zip(*columns, strict=True)]
