"""Ids: the user's names for vertices.

Vertices are indexed in the order of their ids. In a bipartite graph each side has its own ids, and
the rows come before the columns. A *numbered* graph, such as a matrix, has consecutive ids that
need not be stored.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distgraph._types import HostArray
from distgraph.devices._jit import allocating_kernel, inline, signed
from distgraph.graph._arrow import text_buffers, text_scalar, to_arrow, to_mask, to_numpy
from distgraph.graph._hashing import fnv1a

MAX_ID_BYTES = 64 * 1024
SIDE_LABELS = ("row", "column")
NOT_HERE = -1
INTEGER = r"^(0|-?[1-9][0-9]{0,19})(\.0+)?$"
"""Text that is taken for an integer id."""
IS_SOURCE = "is_source"
"""The column that marks a table's sources, if none of them is also a target."""
WEIGHT = "weight"
"""The column of the weights that a METIS or DIMACS file gives its vertices."""


@dataclass(frozen=True)
class IdScheme:
    """How a whole graph names its vertices."""

    n_vertices: int
    n_rows: int | None
    """The number of rows in a bipartite graph, and so the first column's index; otherwise None."""
    base: int | None
    """In a numbered graph, the first id on each side; None if the ids are listed."""
    type: pa.DataType
    """The type in which users get the ids of all vertices back."""
    side_types: tuple[pa.DataType, ...] = ()
    """The types of the rows' ids and of the columns', if they differ."""

    @classmethod
    def of(
        cls,
        n_vertices: int,
        n_rows: int | None,
        base: int | None,
        types: Sequence[pa.DataType],
        is_text: bool,
    ) -> "IdScheme":
        """Return the scheme for each side's type. ``is_text`` if no integer type holds both."""
        if len({*types}) == 1:
            return cls(n_vertices, n_rows, base, types[0])
        common = (
            pa.large_string() if is_text else pa.uint64() if pa.uint64() in types else pa.int64()
        )
        return cls(n_vertices, n_rows, base, common, tuple(types))

    def type_of(self, side: int | None) -> pa.DataType:
        """Return the type of the ids of the rows (side 0), the columns (side 1), or all (None)."""
        return self.type if side is None or not self.side_types else self.side_types[side]

    @property
    def is_text(self) -> bool:
        return not pa.types.is_integer(self.type)

    def side_range(self, side: int) -> tuple[int, int]:
        """Return the start and stop index of the rows (side 0) or the columns (side 1).

        If the graph is not bipartite, either side is all the vertices.
        """
        if self.n_rows is None:
            return 0, self.n_vertices
        return (self.n_rows, self.n_vertices) if side else (0, self.n_rows)


@dataclass(frozen=True)
class Ids:
    """The ids of the vertices ``start:stop``."""

    scheme: IdScheme
    start: int
    stop: int
    listed: pa.Array | None
    """The ids in index order, as int64, uint64 or large_string; None in a numbered graph.

    Integers beside text on the other side are written out, but stay in the order of their values.
    """
    columns: dict[str, HostArray] = field(default_factory=dict)
    """What else the input says of each of these vertices, by `IS_SOURCE` or `WEIGHT`."""

    @classmethod
    def of(
        cls, scheme: IdScheme, bounds: HostArray, worker: int, listed: pa.Array | None = None
    ) -> "Ids":
        """Return the ids of one worker's range."""
        start, stop = bounds[worker : worker + 2].tolist()
        return cls(scheme, start, stop, listed)

    @property
    def text_bytes(self) -> int:
        """The size of the ids if they are text, and otherwise 0."""
        return self.listed.nbytes if self.listed is not None and self.scheme.is_text else 0

    def take(self, indices: HostArray) -> pa.Array:
        """Return the ids of the vertices with these indices, which must lie in ``start:stop``."""
        if self.listed is not None:
            return self.listed.take(to_arrow(indices - self.start))
        n_rows = self.scheme.n_rows or 0
        return to_arrow(np.where(indices < n_rows, indices, indices - n_rows) + self.scheme.base)

    def labels(self, indices: Sequence[int]) -> dict[int, str]:
        """Return the name that a message shows for each index that lies in ``start:stop``."""
        here = [index for index in indices if self.start <= index < self.stop]
        n_rows = self.scheme.n_rows
        ids = self.take(np.array(here, np.int64))
        types = (self.scheme.type_of(index >= (n_rows or 0)) for index in here)
        names = [one.cast(kind).as_py() for one, kind in zip(ids, types, strict=True)]
        return {
            index: f"{name!r:.80}"
            + ("" if n_rows is None else f" ({SIDE_LABELS[index >= n_rows]})")
            for index, name in zip(here, names, strict=True)
        }

    def keys(self) -> HostArray:
        """Return each vertex's uint64 key for breaking ties.

        It is the integer id, the hash of the text id, or in a numbered graph the index.
        """
        if self.listed is None:
            return np.arange(self.start, self.stop, dtype=np.uint64)
        if not self.scheme.side_types:
            return _keys_of(self.listed)
        return np.concatenate([_keys_of(ids) for _, ids in self._sides])

    def find(self, wanted: pa.Array, side: int) -> HostArray:
        """Return the index of each wanted id on that side, or `NOT_HERE` if it is not held here.

        ``wanted`` must have the type that `on_side` returns.
        """
        span, known = self.on_side(side)
        if not span:
            return np.full(len(wanted), NOT_HERE)
        if known is None:
            first = self.scheme.side_range(side)[0] - (self.scheme.base or 0)
            indices = to_numpy(wanted) + first
            return np.where((span.start <= indices) & (indices < span.stop), indices, NOT_HERE)
        positions = (count_up_to(known, wanted) - 1).clip(0)
        is_there = to_mask(pc.equal(known.take(to_arrow(positions)), wanted))
        return np.where(is_there, positions + span.start, NOT_HERE)

    def on_side(self, side: int) -> tuple[range, pa.Array]:
        """Return the indices of that side that are held here, and their ids if ids are listed."""
        return self._sides[side]

    @cached_property
    def _sides(self) -> list[tuple[range, pa.Array]]:
        sides = []
        for side in (0, 1):
            low, high = np.clip(self.scheme.side_range(side), self.start, self.stop).tolist()
            ids = None if self.listed is None else self.listed[low - self.start : high - self.start]
            if ids is not None and self.scheme.side_types:
                ids = ids.cast(held_type(self.scheme.type_of(side)))
            sides.append((range(low, high), ids))
        return sides


def held_type(kind: pa.DataType) -> pa.DataType:
    """Return the type in which ids of some type are held: int64, uint64 or text."""
    return pa.int64() if pa.types.is_integer(kind) and kind != pa.uint64() else kind


def integer_ids(text: pa.Array, kind: pa.DataType) -> tuple[pa.Array, HostArray]:
    """Return text as integers of a 64-bit type, and a mask of those that are such. Others are 0."""
    digits = pc.replace_substring_regex(text, r"\.0+$", "")
    is_integer = pc.match_substring_regex(text, INTEGER)
    numbers = pc.if_else(is_integer, digits, text_scalar("0")).cast(pa.decimal128(38))
    bounds = [
        pa.scalar(one, numbers.type)
        for one in ((0, 2**64) if kind == pa.uint64() else (-(2**63), 2**63))
    ]
    fits = pc.and_(
        is_integer, pc.and_(pc.greater_equal(numbers, bounds[0]), pc.less(numbers, bounds[1]))
    )
    return pc.if_else(fits, digits, text_scalar("0")).cast(kind), to_mask(fits)


def _keys_of(ids: pa.Array) -> HostArray:
    is_text = ids.type == pa.large_string()
    return fnv1a(*text_buffers(ids)) if is_text else to_numpy(ids).view(np.uint64)


def count_up_to(known: pa.Array, wanted: pa.Array) -> HostArray:
    """Return, for each wanted id, how many of the sorted ``known`` ids are not above it."""
    if pa.types.is_integer(known.type):
        return np.searchsorted(to_numpy(known), to_numpy(wanted), "right")
    return _count_text(*text_buffers(known), *text_buffers(wanted))


@inline
def _compare(one: HostArray, other: HostArray) -> int:
    """Return a negative number, 0 or a positive one as ``one`` sorts before, with or after."""
    for at in range(min(len(one), len(other))):
        if one[at] != other[at]:
            return signed(one[at]) - signed(other[at])
    return len(one) - len(other)


@allocating_kernel
def _count_text(
    offsets: HostArray, data: HostArray, wanted_offsets: HostArray, wanted_data: HostArray
) -> HostArray:
    counts = np.empty(len(wanted_offsets) - 1, np.int64)
    for at in range(len(counts)):
        wanted = wanted_data[wanted_offsets[at] : wanted_offsets[at + 1]]
        low, high = 0, len(offsets) - 1
        while low < high:
            middle = (low + high) // 2
            order = _compare(data[offsets[middle] : offsets[middle + 1]], wanted)
            low, high = (middle + 1, high) if order <= 0 else (low, middle)
        counts[at] = low
    return counts
