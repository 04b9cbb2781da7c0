"""Parquet files as tables. Workers share a file by row groups."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from distgraph._errors import InputError
from distgraph.devices._threads import Threads
from distgraph.graph._arrow import text_buffers
from distgraph.io._files import File
from distgraph.io._source import BATCH_ROWS, Parts, Piece
from distgraph.io.places._part_list import NEEDS_MARKER, PART_LIST, SUCCESS
from distgraph.io.tables._table import PANDAS_INDEX, Table
from distgraph.io.tables._values import (
    ArrowColumn,
    convert_arrays,
    decoded,
    float_type,
    id_type,
    is_number,
)

_BATCH_BYTES = 1 << 22
_FIRST_ROWS = 100
"""The length of text is judged from this many rows."""


class ParquetTable(Table):
    """The columns of a Parquet file, without the unnamed index that pandas stores."""

    names: list[str]

    def __init__(self, file: File) -> None:
        with open_parquet(file) as parquet:
            fields = [one for one in parquet.schema_arrow if not one.name.startswith(PANDAS_INDEX)]
            sizes = [
                parquet.metadata.row_group(at).num_rows for at in range(parquet.num_row_groups)
            ]
            needs_marker = NEEDS_MARKER in (parquet.metadata.metadata or ())
        markers = (file.place.parent() / name for name in (PART_LIST, SUCCESS))
        if needs_marker and not file.place.path and all(one.size() is None for one in markers):
            raise InputError(f"{file.name} has no {SUCCESS} beside it, so its folder is not whole")
        self._types = [field.type for field in fields]
        self._first_rows = [0, *accumulate(sizes)]
        numeric = [at for at, kind in enumerate(self._types) if is_number(kind)]
        self._file = file
        super().__init__(file.name, [one.name for one in fields], len(fields), numeric, any(sizes))

    def parts(self, positions: Sequence[int], convert: Callable[..., Any], n: int) -> Parts:
        file, firsts, names = self._file, self._first_rows, [self.names[at] for at in positions]
        if any(self.names.count(name) > 1 for name in names):
            raise InputError(f"{file.name}: several columns have the same name; rename them")
        shares: dict[int, list[int]] = {}
        for group, (start, stop) in enumerate(pairwise(firsts)):
            if start < stop:
                shares.setdefault(start * n // firsts[-1] if file.seekable else 0, []).append(group)
        pieces = []
        for groups in shares.values():
            rows = range(firsts[groups[0]], firsts[groups[-1] + 1])
            read = partial(_convert_row_groups, convert, file, names, groups, rows)
            pieces.append(Piece(read, file.size * len(rows) // firsts[-1]))
        return Parts(pieces)

    def id_type(self, position: int) -> pa.DataType:
        return id_type(self._types[position], self.name)

    def float_type(self, position: int) -> Any:
        return float_type(self._types[position])

    def id_bytes(self, positions: Sequence[int]) -> float:
        if pa.large_string() in (types := [*map(self.id_type, positions)]):
            name = self.names[positions[types.index(pa.large_string())]]
            with open_parquet(self._file) as parquet:
                for part in parquet.iter_batches(_FIRST_ROWS, columns=[name], use_threads=False):
                    return len(text_buffers(ArrowColumn(part[0], self.name).ids())[1]) / len(part)
        return 0

    def estimate_rows(self) -> tuple[int, float]:
        return self._first_rows[-1], 1


@contextmanager
def open_parquet(file: File) -> Iterator[pq.ParquetFile]:
    """Open a Parquet file, and turn Arrow's errors in the ``with`` block into `InputError`."""
    with file.open_seekable() as stream:
        try:
            # Buffered reads keep a long row group from being held whole.
            yield pq.ParquetFile(
                stream, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
            )
        except MemoryError:
            raise
        except (pa.ArrowException, UnicodeDecodeError) as error:
            raise InputError(f"{file.name} is damaged or cut short: {error}") from error


def read_columns(
    parquet: pq.ParquetFile, names: list[str], groups: list[int] | None = None, threads: int = 1
) -> Iterator[list[pa.Array]]:
    """Yield the named columns a batch of rows at a time, from these row groups or from all."""
    if not parquet.num_row_groups:  # Older releases of Arrow fail on such a file.
        return
    has_text = not all(is_number(parquet.schema_arrow.field(name).type) for name in names)
    n_rows = _FIRST_ROWS if has_text else BATCH_ROWS
    for at, part in enumerate(parquet.iter_batches(n_rows, groups, [*{*names}], threads > 1)):
        if has_text and not at:  # A second reader would fetch the first pages again.
            n_bytes = max(sum(decoded(column).nbytes for column in part.columns), 1)
            n_rows = min(BATCH_ROWS, _BATCH_BYTES * len(part) // n_bytes + 1)
            parquet.reader.set_batch_size(n_rows)
        for start in range(0, len(part), n_rows):
            yield [part.column(name)[start : start + n_rows] for name in names]


def _convert_row_groups(
    convert: Callable[..., Any],
    file: File,
    names: list[str],
    groups: list[int],
    rows: range,
    threads: Threads,
) -> Iterator[Any]:
    row = rows.start
    with open_parquet(file) as parquet:
        for arrays in read_columns(parquet, names, groups, threads.count):
            yield from convert_arrays(convert, file.name, arrays, row)
            row += len(arrays[0])
    if row != rows.stop:
        raise InputError(f"{file.name} is damaged: it holds fewer rows than it declares")
