"""Ids in several columns. Such an id is its parts joined by ``:``."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distgraph.graph._arrow import hex_text, text_buffers, text_scalar, to_arrow
from distgraph.io._source import Parts
from distgraph.io.tables._table import Table
from distgraph.io.tables._values import ArrowColumn, ColumnValues

Group = Sequence[int]
"""The positions of the columns that make up one id, or of one column of any kind."""


def grouped_parts(
    table: Table, groups: Sequence[Group], convert: Callable[..., Any], n: int
) -> Parts:
    """Return what `Table.parts` does, but with each group of columns as one."""
    if max(sizes := [*map(len, groups)]) > 1:
        convert = partial(_convert_groups, convert, table.name, sizes)
    return table.parts([*chain(*groups)], convert, n)


def id_type_of(table: Table, group: Group) -> pa.DataType:
    """Return the type of the ids in a group of columns."""
    first, *others = map(table.id_type, group)
    return pa.large_string() if others else first


def _convert_groups(
    convert: Callable[..., Any], name: str, sizes: list[int], *columns: ColumnValues
) -> Any:
    groups = (columns[low:high] for low, high in pairwise(accumulate(sizes, initial=0)))
    return convert(*(_joined(name, group) if group[1:] else group[0] for group in groups))


def _joined(name: str, columns: Sequence[ColumnValues]) -> ArrowColumn:
    parts = []
    for ids in (column.ids() for column in columns):
        if isinstance(ids, np.ndarray):
            ids = to_arrow(ids).cast(pa.large_string())
        elif ids.type == pa.large_binary():
            ids = hex_text(ids)
        elif ((data := text_buffers(ids)[1]) == ord(":")).any() or (data == ord("\\")).any():
            ids = pc.replace_substring(pc.replace_substring(ids, "\\", "\\\\"), ":", "\\:")
        parts.append(ids)
    text = pc.binary_join_element_wise(*parts, text_scalar(":"))
    return ArrowColumn(text, name, doubts=columns[0].doubts)
