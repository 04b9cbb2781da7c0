"""The columns that a partitioned table keeps in its folders' names, as in ``source=7/``."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from distgraph.io._files import File
from distgraph.io._source import UNTYPED, Parts
from distgraph.io.tables._table import Table
from distgraph.io.tables._values import ArrowColumn, ColumnValues

_KEY = re.compile(r"(?:^|/)([^/=]+)=[^/]*(?=/)")


def with_partition_keys(table: Table, file: File) -> Table:
    """Return a file's table, with the keys in its path that are not also its own columns."""
    keys = [key for key in dict.fromkeys(_KEY.findall(file.name)) if key not in table.all_names]
    return _Partition(table, keys) if keys else table


class _Partition(Table):
    """One file of a partitioned table. Each key is a column with one value."""

    def __init__(self, table: Table, keys: list[str]) -> None:
        self._table = table
        own = table.name, table.names, table.width, table.numeric, table.has_rows
        super().__init__(
            *own, table.header_doubt, table.comment, keys, table.bipartite, table.is_text
        )

    def parts(self, positions: Sequence[int], convert: Callable[..., Any], n: int) -> Parts:
        if (own := self._own(positions)) == [*positions]:
            return self._table.parts(positions, convert, n)
        import pyarrow.dataset as ds

        scheme = ds.HivePartitioning(pa.schema(dict.fromkeys(self.keys, pa.large_string())))
        found = ds.get_partition_keys(scheme.parse(self.name))
        values = {
            slot: found.get(self.all_names[at])
            for slot, at in enumerate(positions)
            if at not in own
        }
        add_keys = partial(_with_keys, convert, self.name, len(positions), values)
        return self._table.parts(own or [0], add_keys, n)

    def id_type(self, position: int) -> pa.DataType:
        return self._table.id_type(position) if position < self.width else UNTYPED

    def float_type(self, position: int) -> Any:
        return self._table.float_type(position) if position < self.width else float

    def id_bytes(self, positions: Sequence[int]) -> float:
        return self._table.id_bytes(self._own(positions))

    def estimate_rows(self) -> tuple[int, float]:
        return self._table.estimate_rows()

    def _own(self, positions: Sequence[int]) -> list[int]:
        return [at for at in positions if at < self.width]


def _with_keys(
    convert: Callable[..., Any],
    name: str,
    n_columns: int,
    values: dict[int, str | None],
    *columns: ColumnValues,
) -> Any:
    """Return ``convert`` of the file's own columns, with the keys' values in their slots."""
    own, n_rows = iter(columns), len(columns[0])
    keys = {
        slot: ArrowColumn(pa.repeat(pa.scalar(value, pa.large_string()), n_rows), name)
        for slot, value in values.items()
    }
    return convert(*(keys[slot] if slot in keys else next(own) for slot in range(n_columns)))
