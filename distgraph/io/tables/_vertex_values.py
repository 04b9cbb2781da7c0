"""Reading a number for each vertex, such as its priority: from a column or an array."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distgraph._errors import InputError
from distgraph._types import DeviceArray, HostArray
from distgraph.graph._arrow import to_arrow, to_mask, to_numpy
from distgraph.io._options import ReadOptions
from distgraph.io._source import IdValues, Parts, quoted
from distgraph.io.tables._columns import find_column
from distgraph.io.tables._joined import grouped_parts
from distgraph.io.tables._values import (
    BOOLEAN,
    DATE,
    TEXT_TYPES,
    ColumnValues,
    TextColumn,
    decoded,
    numbers_in,
)
from distgraph.io.tables._vertices import vertex_tables

_MAX_DIGITS = 31
"""Two floats hold an integer of this many digits exactly."""
_UNREAD = (
    (rf"[+-]?[1-9]\d{{{_MAX_DIGITS},}}$", f"has over {_MAX_DIGITS} digits, too many to compare"),
    (
        r"[+-]?\d{1,3}([,.' \x{a0}\x{202f}]\d{3})+([.,]\d+)?$",
        "has marks for thousands; save the numbers without digit grouping",
    ),
)


class VertexValues(NamedTuple):
    """A batch of ids and their values."""

    ids: IdValues
    values: HostArray
    """Row 0 is the nearest float64 to each value, or NaN if it is not a number.

    Row 1 is the rounding error of an integer value, so that long integers compare exactly.
    It is infinite for a cell that is neither empty nor understood.
    """
    n_dates: int
    """The number of dates written as text, which cannot be compared with numbers."""
    side: int


def plan_values(
    tables: Sequence[Any], sides: Sequence[int], column: str | None, role: str, options: ReadOptions
) -> Parts:
    """Return the parts that yield the `VertexValues` of these sides, for the option ``role``.

    ``tables`` has what `vertex_table` returned for each side. With no column, only ids count.
    """
    parts = Parts()
    for side in sides:
        for table, group in vertex_tables(tables[side], side, tables[0], options):
            if table.has_rows or table.is_text:
                groups = [
                    group,
                    group[:1] if column is None else [find_column(table, column, role)],
                ]
                convert = partial(value_batch, side, role)
                parts = parts.joined(grouped_parts(table, groups, convert, options.n_workers))
    return parts


def exact_values(column: pa.Array) -> tuple[HostArray, int]:
    """Return a typed column as `VertexValues.values`, and the number of dates written as text.

    A time counts as its ticks.
    """
    column = decoded(column)
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.large_string())
    if pa.types.is_temporal(column.type):
        column = column.view(pa.int64() if column.type.bit_width == 64 else pa.int32())
    values = np.stack([nearest := numbers_in(column), np.zeros(len(column))])
    if pa.types.is_integer(column.type):
        values[1] = rounding_errors(nearest, to_numpy(column))
    if column.type in TEXT_TYPES:
        return _with_other_text(values, pc.utf8_trim_whitespace(column.cast(pa.large_string())))
    is_empty = to_mask(column.is_null(nan_is_null=True))
    values[1] = np.where(is_empty, 0, np.where(np.isnan(nearest), np.inf, values[1]))
    return values, 0


def refuse_some_dates(n_dates: int, n_values: int) -> None:
    """Raise if only some of a column's values are dates, as when a bare year stands among them."""
    if 0 < n_dates < n_values:
        raise InputError(f"only {n_dates:,} of {n_values:,} values are dates; write all alike")


def rounding_errors(nearest: DeviceArray, integers: DeviceArray) -> DeviceArray:
    """Return the exact differences ``integers - nearest``, on either device."""
    wide = integers if integers.dtype == np.uint64 else integers.astype(np.int64)
    return (wide >> 32) * 2.0**32 - nearest + (wide & 0xFFFFFFFF)


def value_batch(side: int, role: str, ids: ColumnValues, column: ColumnValues) -> VertexValues:
    """Return some rows of a table as ids and values. Without a role, the values are not read."""
    if not role:
        return VertexValues(ids.ids(), np.empty((2, 0)), 0, side)
    if not isinstance(column, TextColumn):
        return VertexValues(ids.ids(), *exact_values(column.array), side)
    nearest, ambiguity = column.numbers(role)
    if ambiguity:
        raise InputError(ambiguity())
    values = np.stack([nearest, np.zeros(len(nearest))])
    return VertexValues(ids.ids(), *_with_other_text(values, column.arrow()), side)


def _with_other_text(values: HostArray, text: pa.Array) -> tuple[HostArray, int]:
    """Return ``values`` with the long integers, booleans and dates in, and the number of dates.

    Each cell is judged by itself, so that its value does not depend on the others in its batch.
    """
    # Only integers this large lose digits in a float.
    doubtful = np.flatnonzero(~(np.abs(values[0]) < 2.0**53))
    if not len(doubtful):
        return values, 0
    text = text.take(to_arrow(doubtful)).fill_null("")

    def matching(pattern: str) -> tuple[HostArray, pa.Array]:
        found = pc.match_substring_regex(text, f"^{pattern}")
        return doubtful[to_mask(found)], text.filter(found)

    rows, cells = matching(rf"[+-]?\d{{1,{_MAX_DIGITS}}}(\.0*)?$")
    wide = pa.decimal256(_MAX_DIGITS + 1)
    exact = pc.replace_substring_regex(cells, r"\.0*$", "").cast(wide)
    errors = pc.subtract(exact, to_arrow(values[0, rows]).cast(wide))
    values[1, rows] = to_numpy(errors.cast(pa.float64()))
    for pattern, problem in _UNREAD:
        if len(cells := matching(pattern)[1]):
            raise InputError(f"the value {quoted(cells[0].as_py())} {problem}")
    rows, _ = matching("(?i:|nan?|null|none)$")
    values[1, doubtful] = np.where(np.isnan(values[0, doubtful]), np.inf, values[1, doubtful])
    values[1, rows] = 0
    rows, cells = matching(BOOLEAN)
    values[1, rows] = 0
    values[0, rows] = to_mask(pc.match_substring_regex(cells, "^[tTyY]"))
    rows, cells = matching(DATE)
    if len(rows):
        import pandas as pd

        times = pd.to_datetime(cells.to_pandas(), format="ISO8601", utc=True, errors="coerce")
        values[:, rows] = exact_values(pa.array(times.dt.as_unit("us")))[0]
    return values, len(rows)
