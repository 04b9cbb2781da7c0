"""Splitting a chunk of text into rows and fields, for every text format.

Arrow's CSV reader does not accept comments, runs of blanks or rows of differing length, and with
threads its errors name no line. So this module finds the fields, and Arrow only parses decimals and
holds text.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distgraph._errors import InputError, option, spelt
from distgraph._types import HostArray
from distgraph.devices._jit import allocating_kernel, inline, signed
from distgraph.graph._arrow import text_array, to_numpy
from distgraph.graph._doubts import Doubt, Lazy
from distgraph.io._source import bad_weight
from distgraph.io.text._chunks import Chunk, TextFile

BLANKS = " "
"""The separator that stands for any run of spaces and tabs."""

_TAB, _FEED, _RETURN, _SPACE, _QUOTE, _MINUS, _ZERO = b'\t\n\r "-0'
_NO_COMMENTS = spelt("comments=''", "--comments=")
_DECIMAL = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_FORTRAN = r"^([+-]?[\d.]+)[dD]([+-]?\d+)$|^([+-]?\d*\.\d+)([+-]\d{3})$"
"""Fortran writes D for a double's exponent, and no letter at all before three digits."""


class Dialect(NamedTuple):
    """The rules by which lines are split into fields."""

    separator: str = BLANKS
    comments: str = "%"
    """The characters that begin a comment line."""
    quotes: bool = False
    keeps_blank_rows: bool = False
    width: int = 0
    """If it is not 0, a comment that could be a row of this many fields raises a doubt."""


class SplitInsideQuotes(InputError):
    """A quoted field has no end, at least in the range of the file that was read."""


@dataclass(frozen=True)
class Fields:
    """The trimmed fields of a chunk. Field ``f`` is ``data[starts[f]:stops[f]]``.

    Row ``r`` has the fields ``rows[r]:rows[r + 1]``. Empty fields at the end of a row are dropped.
    """

    text: TextFile
    offset: int
    data: HostArray
    starts: HostArray
    stops: HostArray
    rows: HostArray
    id_like_comment: int
    """The position in ``data`` of the first comment that could be an id like ``#tag``, or -1."""

    @classmethod
    def split(cls, text: TextFile, chunk: Chunk, dialect: Dialect) -> "Fields":
        """Return a chunk's fields. This changes the chunk, since quotes are removed in place."""
        if not chunk.data.endswith((b"\n", b"\r")):
            chunk.data.append(_FEED)
        data = np.frombuffer(chunk.data, np.uint8)
        is_comment = np.zeros(256, np.bool_)
        is_comment[list(dialect.comments.encode())] = True
        rules = (
            ord(dialect.separator),
            is_comment,
            dialect.quotes,
            dialect.keeps_blank_rows,
            dialect.width,
        )
        starts, stops, rows, id_like_comment, open_quote = _split(data, *rules)
        if open_quote >= 0:
            raise SplitInsideQuotes(
                f"{text.file_line(chunk.offset + open_quote)}: a quote is not closed"
            )
        return cls(text, chunk.offset, data, starts, stops, rows, id_like_comment)

    def __len__(self) -> int:
        return len(self.rows) - 1

    @property
    def widths(self) -> HostArray:
        """The number of fields in each row."""
        return np.diff(self.rows)

    def all(self) -> "Cells":
        """Return every field, row after row."""
        return Cells(self, self.starts, self.stops)

    def column(self, number: int, rows: HostArray | slice = slice(None)) -> "Cells":
        """Return field ``number`` of each of these rows, or an empty cell if a row is too short."""
        starts, stops = _column(self.starts, self.stops, self.rows, number)
        return Cells(self, starts[rows], stops[rows])

    def row(self, number: int) -> list[str]:
        """Return one row's fields as strings."""
        return [self.all().shown(field) for field in range(*self.rows[number : number + 2])]

    @property
    def doubts(self) -> list[Doubt]:
        """The doubt about `id_like_comment`, if there is one."""
        at = self.id_like_comment
        message = Lazy(skipped_comment, self.text, self.offset + at)
        return [Doubt("comment", "graph", message)] if at >= 0 else []

    def file_line(self, row: int) -> str:
        """Return ``"name, line N"`` for a row."""
        return self.all().file_line(self.rows[row])


@dataclass(frozen=True)
class Cells:
    """A selection of a chunk's fields, such as one column."""

    fields: Fields
    starts: HostArray
    stops: HostArray

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: HostArray) -> "Cells":
        return Cells(self.fields, self.starts[which], self.stops[which])

    def file_line(self, cell: int) -> str:
        """Return ``"name, line N"`` for a cell."""
        return self.fields.text.file_line(self.fields.offset + int(self.starts[cell]))

    def shown(self, cell: int) -> str:
        """Return one cell as a string."""
        return self.fields.data[self.starts[cell] : self.stops[cell]].tobytes().decode()

    def bad_weight(self, cell: int) -> str:
        """Return the message for a cell that cannot be a weight."""
        return bad_weight(self.file_line(cell), self.shown(cell))

    def text(self) -> pa.Array:
        """Return a copy of the cells as a ``large_string`` array."""
        return text_array(*_gather(self.fields.data, self.starts, self.stops))

    def integers(self, plain: bool) -> tuple[HostArray, int]:
        """Return the values, and the first cell that is not an integer of up to 18 digits, or -1.

        The values from that cell on are undefined. With ``plain``, only the canonical spelling of
        an integer counts, which ``007`` and ``-0`` are not, and it may take all of 64 bits.
        """
        values, first_other, is_unsigned = _integers(
            self.fields.data, self.starts, self.stops, plain
        )
        return values.view(np.uint64) if is_unsigned else values, first_other


def skipped_comment(text: TextFile, offset: int) -> str:
    """Return the message for a comment at an offset that could as well be a row."""
    return (
        f"{text.file_line(offset)} could be a comment, or a row whose id starts with # or %. "
        f"{_NO_COMMENTS} reads such rows, and {option('comments', '#%')} skips them"
    )


def parse_decimals(text: pa.Array) -> HostArray:
    """Return the strings as float64, with NaN for any that is not a number."""
    try:
        return to_numpy(text.cast(pa.float64()))
    except pa.ArrowInvalid:
        text = pc.replace_substring_regex(text, _FORTRAN, r"\1\3e\2\4")
        numbers = pc.if_else(pc.match_substring_regex(text, _DECIMAL), text, "nan")
        return to_numpy(numbers.cast(pa.float64()))


@inline
def _ends_line(byte: int) -> bool:
    return (byte == _FEED) | (byte == _RETURN)


@inline
def _is_padding(byte: int, separator: int) -> bool:
    return (byte == _SPACE) | ((byte == _TAB) & (separator != _TAB))


@inline
def _ends_field(byte: int, separator: int) -> bool:
    return (byte == separator) | _ends_line(byte) | ((byte == _TAB) & (separator == _SPACE))


@inline
def _closing_quote(data: HostArray, at: int) -> int:
    """Return where the quote at ``at`` is closed, or the end of the data. ``""`` is skipped."""
    at += 1
    while at < len(data) and not (data[at] == _QUOTE and data[at + 1] != _QUOTE):
        at += 1 + (data[at] == _QUOTE)
    return at


@inline
def _may_be_row(
    data: HostArray, at: int, separator: int, is_comment: HostArray, width: int
) -> bool:
    """Return whether the comment at ``at`` has no blank after its sign, and a row's fields."""
    if not width or data[at + 1] <= _SPACE or is_comment[data[at + 1]]:
        return False
    n_fields, has_quotes = 1, False
    while not _ends_line(data[at]):
        n_fields += _ends_field(data[at], separator) and not _ends_field(data[at + 1], separator)
        has_quotes |= data[at] == _QUOTE
        at += 1
    return min(width, 2) <= n_fields and (n_fields <= width or has_quotes)


@allocating_kernel
def _split(
    data: HostArray,
    separator: int,
    is_comment: HostArray,
    quotes: bool,
    keeps_blank_rows: bool,
    width: int,
) -> tuple[HostArray, HostArray, HostArray, int, int]:
    """Return the fields' starts and stops, the rows' bounds, and two positions that may be -1.

    Those are of the first comment that could be an id, and of a quote that is not closed. The data
    must end with a line break, since that is what stops every inner loop.
    """
    most = 0
    for byte in data:
        most += (byte <= _SPACE) | (byte == separator)
    starts, stops = np.empty(most + 1, np.uint32), np.empty(most + 1, np.uint32)
    rows = np.empty(most + 1, np.int64)
    rows[0] = n_rows = at = 0
    id_like_comment = -1
    while at < len(data):
        count = filled = rows[n_rows]
        while _is_padding(data[at], separator):
            at += 1
        commented = is_comment[data[at]]
        if (
            commented
            and id_like_comment < 0
            and _may_be_row(data, at, separator, is_comment, width)
        ):
            id_like_comment = at
        while not (commented or _ends_line(data[at])):
            start = stop = at
            if quotes and data[at] == _QUOTE:
                closing = _closing_quote(data, at)
                if closing >= len(data):
                    return starts, stops, rows, id_like_comment, at
                after = closing + 1
                while separator != _SPACE and _is_padding(data[after], separator):
                    after += 1
                # Otherwise the quotes are part of the text, as in: "Weird Al" Yankovic
                if _ends_field(data[after], separator):
                    while at + 1 < closing:
                        at += 1 + (data[at + 1] == _QUOTE)
                        data[stop] = data[at]
                        stop += 1
                    at = after
                    while start < stop and _is_padding(data[start], 0):
                        start += 1
            if at == stop:
                cursor = np.uint64(at)
                while not _ends_field(data[cursor], separator):
                    cursor += np.uint64(1)
                at = stop = signed(cursor)
            while stop > start and _is_padding(data[stop - 1], 0):
                stop -= 1
            starts[count], stops[count] = start, stop
            count += 1
            if stop > start:
                filled = count
            at += data[at] == separator
            while _is_padding(data[at], separator):
                at += 1
            if separator == _SPACE and is_comment[data[at]] and data[at + 1] <= _SPACE:
                break
        while not _ends_line(data[at]):
            at += 1
        at += 1 + (data[at] == _RETURN and at + 1 < len(data) and data[at + 1] == _FEED)
        if filled > rows[n_rows] or (keeps_blank_rows and not commented):
            n_rows += 1
            rows[n_rows] = filled
    return starts[: rows[n_rows]], stops[: rows[n_rows]], rows[: n_rows + 1], id_like_comment, -1


@allocating_kernel
def _column(
    starts: HostArray, stops: HostArray, rows: HostArray, number: int
) -> tuple[HostArray, HostArray]:
    picked_starts = np.empty(len(rows) - 1, np.uint32)
    picked_stops = np.empty(len(rows) - 1, np.uint32)
    for row in range(len(rows) - 1):
        field = min(rows[row] + number, rows[row + 1] - 1)
        picked_stops[row] = stops[field]
        picked_starts[row] = starts[field] if field == rows[row] + number else stops[field]
    return picked_starts, picked_stops


@allocating_kernel
def _gather(data: HostArray, starts: HostArray, stops: HostArray) -> tuple[HostArray, HostArray]:
    offsets = np.empty(len(starts) + 1, np.int64)
    offsets[0] = 0
    for cell in range(len(starts)):
        offsets[cell + 1] = offsets[cell] + signed(stops[cell] - starts[cell])
    gathered = np.empty(offsets[-1], np.uint8)
    for cell in range(len(starts)):
        source, cursor = np.uint64(starts[cell]), np.uint64(offsets[cell])
        for at in range(np.uint64(stops[cell]) - source):
            gathered[cursor + at] = data[source + at]
    return offsets, gathered


@allocating_kernel
def _integers(
    data: HostArray, starts: HostArray, stops: HostArray, plain: bool
) -> tuple[HostArray, int, bool]:
    """Return what `Cells.integers` does, and whether the values are unsigned."""
    values, any_negative, any_huge = np.empty(len(starts), np.int64), False, False
    for cell in range(len(starts)):
        negative = data[starts[cell]] == _MINUS
        start, stop = np.uint64(starts[cell] + negative), np.uint64(stops[cell])
        if not (start < stop and stop - start <= (20 if plain else 18)):
            return values, cell, False
        if plain and data[start] == _ZERO and (negative or stop - start > 1):
            return values, cell, False
        value = largest = 0
        for at in range(start, stop):
            digit = (data[at] - _ZERO) & 0xFF
            largest = max(largest, digit)
            value = 10 * value + digit
        # From 2^63 on the value has wrapped to a negative one, and from 2^64 on to a small one.
        overflows = stop - start == 20 and (data[start] > _ZERO + 1 or value >= 0)
        any_negative, any_huge = any_negative | negative, any_huge | (value < 0)
        if largest > 9 or overflows or (any_negative and any_huge):
            return values, cell, False
        values[cell] = -value if negative else value
    return values, -1, any_huge
