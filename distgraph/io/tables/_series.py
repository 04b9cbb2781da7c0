"""A series of values of vertices, and how it says which vertex each value is for."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from distgraph.io._options import ReadOptions
from distgraph.io._source import Parts
from distgraph.io.tables._arrays import as_arrow, is_a
from distgraph.io.tables._frames import FrameTable
from distgraph.io.tables._joined import grouped_parts
from distgraph.io.tables._vertex_values import value_batch

ROW_NUMBERS, IDS = "row numbers", "ids"
OWN_COLUMN = "the series"


def index_kind(values: Any) -> str | None:
    """Return whether a series has `ROW_NUMBERS` or `IDS`, or None if the values are no series."""
    if is_a(values, "polars", "Series"):
        return ROW_NUMBERS
    if not any(is_a(values, library, "Series") for library in ("pandas", "cudf")):
        return None
    index = values.index
    is_plain = index.name is None and index.dtype.kind in "iu" and not index.hasnans
    is_counting = is_plain and np.array_equal(index.to_numpy(), np.arange(len(index)))
    return ROW_NUMBERS if is_counting or not len(index) else IDS


def with_own_column(table: Any, values: Any) -> Any:
    """Return a frame with the values as `OWN_COLUMN` if they come from its rows, or else None."""
    if is_a(table, "pandas", "DataFrame") and is_a(values, "pandas", "Series"):
        # What is computed from a frame's columns shares the frame's index.
        is_own = values.index.is_(table.index) or values.equals(table.get(values.name))
        return table.assign(**{OWN_COLUMN: values.array}) if is_own and table.shape[1] else None
    is_column = isinstance(values, pa.ChunkedArray) or is_a(values, "polars", "Series")
    if isinstance(table, pa.Table) and is_column:
        column = as_arrow(values, OWN_COLUMN)
        if any(map(column.equals, table.columns)):
            return table.append_column(OWN_COLUMN, column)
    return None


def plan_series(series: Any, sides: list[int], role: str, options: ReadOptions) -> Parts:
    """Return the parts that yield a pandas series as `VertexValues`, once for each side."""
    levels = [*range(series.index.nlevels)]
    frame = series.index.to_frame(index=False, name=levels if levels[1:] else 0)
    frame[len(levels)] = series.array
    table, parts = FrameTable(frame, f"the index of {role}"), Parts()
    for side in sides if len(series) else ():
        convert = partial(value_batch, side, role)
        parts = parts.joined(
            grouped_parts(table, [levels, [len(levels)]], convert, options.n_workers)
        )
    return parts


def digest_of(series: Any) -> int:
    """Return a hash of a pandas series' index and values."""
    from pandas.util import hash_pandas_object

    return int(hash_pandas_object(series).to_numpy().sum())
