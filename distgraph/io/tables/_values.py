"""Turning some rows of a table's column into ids or numbers.

`TextColumn` holds the fields of a text file, and `ArrowColumn` the typed values of a Parquet file
or a data frame. They have the same methods, so that one function can convert the rows of either.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distgraph._errors import InputError, option
from distgraph._types import HostArray
from distgraph.graph._arrow import hex_text, own_copy, text_array, text_buffers, to_mask, to_numpy
from distgraph.graph._doubts import Doubt
from distgraph.graph._ids import MAX_ID_BYTES
from distgraph.io._source import (
    BATCH_ROWS,
    UNTYPED,
    IdValues,
    UnsettledDialect,
    bad_weight,
    narrowed,
    quoted,
)
from distgraph.io.text._tokenizer import Cells, parse_decimals

T = TypeVar("T")

_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"
_THOUSANDS_POINT = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
_COMMA_NUMBER = r"^[+-]?\d+,\d+([eE][+-]?\d+)?$"
_EXACT_FLOAT_BITS = {pa.float16(): 11, pa.float32(): 24, pa.float64(): 53}
TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
_BINARY_TYPES = (pa.binary(), pa.large_binary(), pa.binary_view())
BOOLEAN = r"(?i:true|false|yes|no|t|f)$"
DATE = r"\d{4}[-/]\d\d[-/]\d\d"
NO_ID = r"(?i:null|nan?|n/a|#n/a|<na>|none|nil|\\n|[-?.]|[+-]?\d+(\.\d+|(\.\d+)?e[+-]\d+))"
"""Programs write these for a missing value, or for an integer that has passed through a float."""
NO_DECIMAL_COMMA = ""
"""The decimal mark of a column in which no row of the file shows a decimal comma."""


@dataclass(frozen=True)
class TextColumn:
    """One column of a chunk of a text file."""

    cells: Cells
    decimal: str | None
    """The column's decimal mark, `NO_DECIMAL_COMMA`, or None if that is not yet known."""

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def doubts(self) -> Sequence[Doubt]:
        return self.cells.fields.doubts

    def arrow(self) -> pa.Array:
        """Return the fields as an array of text."""
        return self.cells.text()

    def ids(self) -> IdValues:
        """Return the ids as integers if all are written plainly, and otherwise as text.

        The text of a plain integer can be restored, should another batch hold a text id.
        """
        cells = self.cells
        integers, first_other = cells.integers(plain=True)
        if first_other < 0:
            return narrowed(integers)
        lengths = cells.stops - cells.starts
        if not lengths.all():
            raise InputError(
                f"{cells.file_line(int(lengths.argmin()))}: an id is missing. If this is not an "
                f"edge list, name its format with {option('format')}"
            )
        if lengths.max() > MAX_ID_BYTES:
            file_line = cells.file_line(int(lengths.argmax()))
            raise InputError(f"{file_line}: an id is over the limit of 64 KiB")
        return cells.text()

    def numbers(self, role: str) -> tuple[HostArray, Callable[[], str] | None]:
        """Return the numbers, with NaN for any other field, and an error if one is ambiguous.

        The mark in ``1,234`` could be for decimals or for thousands. The error is a function that
        builds the message, in which ``role`` names the column.
        """
        text = self.arrow()
        if self.decimal == "." or (self.decimal != "," and not _has_comma(text)):
            return parse_decimals(text), None
        if self.decimal is None and _matches(text, _COMMA_NUMBER).any():
            raise UnsettledDialect(f"{self.cells.fields.text.name}: a late {role} has a comma")
        ambiguous = _matches(text, _THOUSANDS_POINT if self.decimal else _THOUSANDS)
        error = partial(self._ambiguity, int(ambiguous.argmax()), role) if ambiguous.any() else None
        return parse_decimals(pc.replace_substring(text, ",", ".")), error

    def shows_decimal_comma(self) -> bool:
        """Return whether any field is a number whose comma cannot be a mark for thousands."""
        text = self.arrow()
        return _has_comma(text) and bool(
            (_matches(text, _COMMA_NUMBER) & ~_matches(text, _THOUSANDS)).any()
        )

    def bad_weight(self, row: int) -> str:
        """Return the message for a row whose value cannot be a weight."""
        return self.cells.bad_weight(row)

    def _ambiguity(self, row: int, role: str) -> str:
        return (
            f"{self.cells.file_line(row)}: the mark in the {role} {quoted(self.cells.shown(row))} "
            "could be for decimals or for thousands. Digit grouping is not read; "
            f"{option('decimal')} names the decimal mark"
        )


@dataclass(frozen=True)
class ArrowColumn:
    """Consecutive rows of a typed column. Messages use ``table`` and ``first_row`` (from 0)."""

    array: pa.Array
    table: str
    first_row: int = 0
    doubts: Sequence[Doubt] = ()

    def __len__(self) -> int:
        return len(self.array)

    def arrow(self) -> pa.Array:
        """Return the values in their own type."""
        return self.array

    def ids(self) -> IdValues:
        """Return the ids as integers, text or bytes. Raise if one cannot be an id."""
        id_type(self.array.type, self.table)
        ids = decoded(self.array)
        if ids.null_count:
            self._refuse(to_mask(ids.is_null()), "an id is missing")
        if not len(ids):
            return np.empty(0, np.uint32)
        if pa.types.is_integer(ids.type):
            return narrowed(to_numpy(ids))
        if pa.types.is_floating(ids.type):
            values = to_numpy(ids)
            self._refuse(np.isnan(values), "an id is missing")
            self._refuse(
                (np.abs(values) >= 2.0 ** _EXACT_FLOAT_BITS[ids.type])
                | (values != np.rint(values)),
                "a floating-point id is not an exact integer; store ids as integers or text",
            )
            return narrowed(values)
        if ids.type == pa.binary(16):
            return _uuid_text(ids)
        is_text = ids.type in TEXT_TYPES or pa.types.is_decimal(ids.type)
        ids = own_copy(ids.cast(pa.large_string() if is_text else pa.large_binary()))
        lengths = np.diff(text_buffers(ids)[0])
        self._refuse(lengths == 0, "an id is missing")
        self._refuse(lengths > MAX_ID_BYTES, "an id is over the limit of 64 KiB")
        return ids

    def numbers(self, role: str) -> tuple[HostArray, None]:
        """Return the numbers, with NaN for any other value, and None, since none is ambiguous."""
        return numbers_in(self.array), None

    def bad_weight(self, row: int) -> str:
        """Return the message for a row whose value cannot be a weight."""
        return bad_weight(f"{self.table}, row {self.first_row + row + 1}", self.array[row].as_py())

    def _refuse(self, wrong: HostArray, problem: str) -> None:
        if wrong.any():
            raise InputError(f"{self.table}, row {self.first_row + wrong.argmax() + 1}: {problem}")


ColumnValues: TypeAlias = TextColumn | ArrowColumn


def convert_arrays(
    convert: Callable[..., T], table: str, arrays: Sequence[pa.Array], first_row: int = 0
) -> Iterator[T]:
    """Yield ``convert`` of an `ArrowColumn` for each array, at most `BATCH_ROWS` rows at a time."""
    for part in pa.Table.from_arrays(arrays, [""] * len(arrays)).to_batches(BATCH_ROWS):
        yield convert(*(ArrowColumn(array, table, first_row) for array in part.columns))
        first_row += part.num_rows


def shows_decimal_comma(cells: Iterable[str]) -> bool:
    """Return whether any cell is a number whose comma cannot be a mark for thousands."""
    return any(re.match(_COMMA_NUMBER, cell) and not re.match(_THOUSANDS, cell) for cell in cells)


def is_number(kind: pa.DataType) -> bool:
    """Return whether a type holds integers, floats or decimals."""
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def id_type(kind: pa.DataType, name: str) -> pa.DataType:
    """Return the type in which results show the ids of a column. Raise if it cannot hold ids."""
    if pa.types.is_dictionary(kind):
        return id_type(kind.value_type, name)
    if isinstance(kind, pa.BaseExtensionType) and kind.extension_name.endswith("uuid"):
        return pa.large_string()
    if pa.types.is_integer(kind):
        return kind
    if pa.types.is_decimal(kind):
        return UNTYPED
    if pa.types.is_floating(kind) or pa.types.is_null(kind):
        return pa.int64()
    if kind in (*TEXT_TYPES, *_BINARY_TYPES) or pa.types.is_fixed_size_binary(kind):
        return pa.large_string()
    raise InputError(f"{name}: ids must be integers or text, not {kind}; convert the column")


def float_type(kind: pa.DataType) -> Any:
    """Return the NumPy type at whose precision a column of some type holds its numbers."""
    return {pa.float16(): np.float16, pa.float32(): np.float32}.get(kind, np.float64)


def numbers_in(column: pa.Array) -> HostArray:
    """Return a typed column as float64, with NaN wherever it has no number."""
    column = decoded(column)
    if is_number(column.type) or pa.types.is_boolean(column.type):
        values = to_numpy(column.cast(pa.float64(), safe=False))
    elif column.type in TEXT_TYPES:
        values = parse_decimals(pc.utf8_trim_whitespace(column.cast(pa.large_string())))
    else:
        return np.full(len(column), np.nan)
    # Copy, since Arrow's allocator would keep the memory after the loader has freed the array.
    return (
        np.where(to_mask(column.is_null()), np.nan, values) if column.null_count else values.copy()
    )


def decoded(array: pa.Array) -> pa.Array:
    """Return the plain values of a categorical array, or the storage of an extension type."""
    if isinstance(array, pa.ExtensionArray):
        return array.storage
    if not pa.types.is_dictionary(array.type):
        return array
    values = decoded(array.dictionary)
    # Arrow cannot gather from views, which is how Polars holds text.
    values = values.cast(pa.large_string()) if values.type == pa.string_view() else values
    return values.take(array.indices)


def _uuid_text(ids: pa.Array) -> pa.Array:
    """Return ids of 16 bytes in the usual spelling of a UUID, which sorts as the bytes do."""
    digits = text_buffers(hex_text(ids.cast(pa.large_binary())))[1].reshape(-1, 32)
    text = np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1)
    return text_array(np.arange(0, text.size + 1, 36), text.ravel())


def _has_comma(text: pa.Array) -> bool:
    return b"," in text.buffers()[2].to_pybytes()


def _matches(text: pa.Array, pattern: str) -> HostArray:
    return to_mask(pc.match_substring_regex(text, pattern))
