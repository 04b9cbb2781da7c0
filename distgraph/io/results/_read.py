"""Reading a result file back, in batches, so that it can be verified."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from distgraph._errors import InputError
from distgraph.io._files import find_files
from distgraph.io._options import ReadOptions
from distgraph.io.tables._columns import folded
from distgraph.io.tables._open import open_table

_READING = ReadOptions(allows_nul=True)
_OPTIONAL = ("side", "weight", "representative", "representative_side")

Headers = Sequence[tuple[str, str]]
"""For each kind of result, the two columns by which it is known."""


class ResultBatch(NamedTuple):
    file: str
    header: tuple[str, str]
    """The first of the expected headers that the file has."""
    names: list[str]
    is_text: bool
    """Whether the file is CSV or TSV, so that every column is text."""
    columns: dict[str, pa.Array]
    has_raw_ids: bool = False
    """Whether an id that could have been guarded is first looked up as it is written."""


def read_result(pattern: str, headers: Headers) -> Iterator[ResultBatch]:
    """Yield the rows of a result in batches. Each file's first batch has no columns."""
    for file in find_files(pattern):
        table = open_table(file, lambda row: bool(_header_in(row, headers)), _READING, 2)
        names = folded(table.names or [])
        if (header := _header_in(names, headers)) is None:
            expected = "; ".join(map(",".join, headers))
            raise InputError(f"{file.name} is not a result: its header has none of {expected}")
        yield (first := ResultBatch(file.name, header, names, table.is_text, {}))
        wanted = [name for name in (*header, *_OPTIONAL) if name in names]
        for columns in table.batches([names.index(name) for name in wanted]):
            yield first._replace(columns=dict(zip(wanted, columns, strict=True)))


def _header_in(names: list[str], headers: Headers) -> tuple[str, str] | None:
    return next((header for header in headers if {*header} <= {*folded(names)}), None)
