"""Delimited text as a table. Workers share a file by byte ranges.

A file has one dialect, which is judged from its first rows. A piece that finds it wanting raises
`UnsettledDialect`, and the file is then read again by one worker, which first looks at every row.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distgraph._errors import InputError, option
from distgraph._types import HostArray
from distgraph.devices._threads import Threads
from distgraph.graph._arrow import text_scalar, to_mask
from distgraph.io._files import File
from distgraph.io._options import ReadOptions
from distgraph.io._source import UNTYPED, Parts, Piece, quoted
from distgraph.io.tables._table import Table
from distgraph.io.tables._values import NO_DECIMAL_COMMA, NO_ID, TextColumn, shows_decimal_comma
from distgraph.io.text._chunks import Span, TextFile
from distgraph.io.text._parse import parsed_chunks, range_pieces
from distgraph.io.text._sniff import RowTest, detect_layout
from distgraph.io.text._tokenizer import Fields

_KONECT_BIPARTITE = re.compile(r"(?i)%\s*bip(\s|$)")
_NO_WORD = re.compile(rf"{NO_ID}|-?\d+")
_Columns = list[tuple[int, str | None]]
"""Each column to read has a position, and a decimal mark as in `TextColumn`."""


class TextTable(Table):
    """The columns of a CSV, TSV or blank-separated file."""

    def __init__(self, file: File, is_header: RowTest, options: ReadOptions, n_ids: int) -> None:
        self._text = TextFile(file, options.encoding, allows_nul=options.allows_nul)
        self._layout = layout = detect_layout(self._text, options, is_header, n_ids)
        self._options = options
        super().__init__(
            file.name,
            layout.names,
            layout.width,
            layout.numeric_columns(),
            bool(layout.sample),
            layout.header_doubt,
            layout.comment,
            bipartite=bool(_KONECT_BIPARTITE.match(layout.first_comment)),
            is_text=True,
        )

    def parts(self, positions: Sequence[int], convert: Callable[..., Any], n: int) -> Parts:
        layout, count = self._layout, 1 if self._layout.has_line_breaks else n
        columns = [(at, self._options.decimal or self._first_decimal(at)) for at in positions]
        if self._options.thorough:
            read = partial(self._read_thoroughly, convert, columns)
            return Parts([Piece(read, self._text.file.size)])
        parse = partial(_convert_fields, convert, self.width, self._layout.header, columns)
        return Parts(range_pieces(self._text, layout.start, layout.dialect, parse, count))

    def id_type(self, position: int) -> pa.DataType:
        # Words in a column of their own have not strayed among the other column's integers.
        cells = [cell for row in self.first_rows([position]) for cell in row]
        is_words = not any(map(_NO_WORD.fullmatch, cells)) and bool(cells)
        return pa.large_string() if is_words else UNTYPED

    def id_bytes(self, positions: Sequence[int]) -> float:
        ids = [cell for row in self.first_rows(positions) for cell in row]
        return 0 if all(map(str.isdigit, ids)) else len("".join(ids).encode()) / len(ids)

    def estimate_rows(self) -> tuple[int, float]:
        layout = self._layout
        # The first rows of a sorted file have the shortest ids.
        growth = self._text.line_growth(layout.start)
        n_rows = (self._text.file.estimated_content_size() - layout.start) / layout.bytes_per_row
        return max(len(layout.sample), round(n_rows / (growth or 1))), 1.1 if growth else 2.0

    def first_rows(self, positions: Sequence[int]) -> list[list[str]]:
        return [[row[at] for at in positions if at < len(row)] for row in self._layout.sample]

    @property
    def sample(self) -> list[list[str]]:
        """The first rows of data, with all the fields that they have."""
        return self._layout.sample

    def _first_decimal(self, position: int) -> str | None:
        return "," if shows_decimal_comma(map("".join, self.first_rows([position]))) else None

    def _read_thoroughly(
        self, convert: Callable[..., Any], columns: _Columns, threads: Threads
    ) -> Iterator[Any]:
        read = partial(parsed_chunks, self._text, Span(self._layout.start), self._layout.dialect)
        look = partial(_convert_fields, _decimal_commas, self.width, self._layout.header, columns)
        commas = np.any([[False] * len(columns), *read(look, threads)], axis=0)
        columns = [
            (at, mark or ("," if has_comma else NO_DECIMAL_COMMA))
            for (at, mark), has_comma in zip(columns, commas, strict=True)
        ]
        return read(
            partial(_convert_fields, convert, self.width, self._layout.header, columns), threads
        )


def _decimal_commas(*columns: TextColumn) -> list[bool]:
    return [column.shows_decimal_comma() for column in columns]


def _convert_fields(
    convert: Callable[..., Any], width: int, header: list[str], columns: _Columns, fields: Fields
) -> Any:
    _refuse_extra_fields(fields, width)
    rows = _rows_other_than(header, fields) if header else slice(None)
    return convert(*(TextColumn(fields.column(at, rows), decimal) for at, decimal in columns))


def _rows_other_than(header: list[str], fields: Fields) -> HostArray | slice:
    """Return the rows that do not repeat the header, as they do where files have been joined."""
    same = np.flatnonzero(fields.data[fields.starts[fields.rows[1:] - 1]] == header[-1].encode()[0])
    for at, name in reversed([*enumerate(header)]):
        if len(same):
            spellings = [name, f"\ufeff{name}", f'\ufeff"{name}"'][: 1 if at else 3]
            cells = fields.column(at, same).text()
            same = same[sum(to_mask(pc.equal(cells, text_scalar(one))) for one in spellings) > 0]
    return np.delete(np.arange(len(fields)), same) if len(same) else slice(None)


def _refuse_extra_fields(fields: Fields, width: int) -> None:
    """Raise if a row has too many fields, since an unquoted separator has then shifted some."""
    if len(too_wide := np.flatnonzero(fields.widths > width)):
        row = fields.row(too_wide[0])
        raise InputError(
            f"{fields.file_line(too_wide[0])}: {len(row)} fields where the table has {width} "
            f"columns: {quoted(row)}. Quote any value that holds the separator, or name the "
            f"file's format with {option('format')}"
        )
