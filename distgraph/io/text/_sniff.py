"""Detecting a text table's separator, title and header from its first rows.

A *title* is a line of free text above the header or the data.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from distgraph._errors import InputError, option
from distgraph.io._options import ReadOptions
from distgraph.io._source import quoted
from distgraph.io.text._chunks import HEAD_BYTES, Chunk, Span, TextFile
from distgraph.io.text._tokenizer import BLANKS, Dialect, Fields, SplitInsideQuotes, skipped_comment

_SEPARATORS = ("\t", ";", ",", "|", BLANKS)
_SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 20
_NUMBER = re.compile(r"(?i)[+-]?((\d+([.,]\d*)?|\.\d+)(e[+-]?\d+|d[+-]\d+)?|inf|infinity|nan)")
_ENDS_BEFORE_DECIMAL_COMMA = re.compile(r"((\S+\s+){2}|([^;|]+[;|]){2}\s*)[+-]?\d+")
_SEVERAL_QUOTED = re.compile(r'"[^"]*"[\s,;|]+"')
_ID_LIKE_COMMENT = re.compile(rb"(?<![^\r\n])[ \t]*[#%][^\s#%]")
_SHAPE = re.compile(r"(?i)^\w+://.*|^\S+@\S+$|[\da-f]*\d[\da-f]*")
"""What differs between ids of one kind: a whole address, or a decimal or hexadecimal number."""
_NO_VALUE = ("", "na", "n/a", "#n/a", "null", "none")

Row = list[str]
RowTest = Callable[[Row], bool]


@dataclass(frozen=True)
class Layout:
    """How to read a text table, as judged from its first rows."""

    dialect: Dialect
    start: int
    """The offset of the first line of data."""
    width: int
    names: Row | None
    comment: Row | None
    """With no header, the last leading comment's words, if there is one for each column."""
    first_comment: str
    sample: list[Row]
    """The first rows of data."""
    bytes_per_row: float
    has_line_breaks: bool
    """Whether a sampled field spans lines, so that reading cannot begin at just any line."""
    header_doubt: str | None
    """The start of a message, if the first row could be a header or data."""
    header: Row
    """The header's row as the file has it, or nothing."""

    def numeric_columns(self) -> list[int]:
        return _numeric_columns(self.sample, self.width)


def detect_layout(
    text: TextFile, options: ReadOptions, is_header: RowTest, min_width: int
) -> Layout:
    """Return a table's layout, using the separator that fits its first rows best.

    ``options`` may give the separator, and say whether there is a header. ``is_header`` recognises
    a header by its names. A row of data has at least ``min_width`` ids.
    """
    header = options.header
    top = _Top.of(text, options.marks)
    tags = [at for line, at in top.comments if _ID_LIKE_COMMENT.match(line.encode())]
    if len(tags) > 1 and not top.data.strip() and options.comments is None:
        raise InputError(skipped_comment(text, tags[0]))
    separators = [options.separator] if options.separator else top.separators
    readings = [_Reading.of(text, top, separator) for separator in separators]
    merits = [reading.merit(top, is_header, min_width) for reading in readings]
    reading = readings[merits.index(max(merits))]
    if reading.error:
        raise reading.error
    first, names = _find_header(reading, header, is_header)
    own_header = names or []
    if _has_row_names(text.name, top, reading, header, is_header, min_width):
        first, names, own_header = 1, ["", *reading.rows[0]], reading.rows[0]
    sample = [row for row in reading.rows[first:] if row != own_header]
    width = len(names) if names else max(reading.width, *map(len, sample[:1]), min_width)
    start = reading.offsets[first] if reading.rows[first:] else top.start + len(top.data)
    comment, separator = None, reading.dialect.separator
    # The data starts early enough for its reader to report comments that could be rows.
    if names:
        low, high = (at - top.start for at in (reading.offsets[first - 1], start))
        tag = _ID_LIKE_COMMENT.search(top.data, low, high)
        start = top.start + tag.start() if tag and tag.start() > low else start
    elif (
        first == 0 and (tag_start := top.first_tag(separator, width, is_header, sample)) is not None
    ):
        start = tag_start
    if names is None and header is not False:
        commented = [row for row in top.comment_rows(separator) if len(row) == width]
        names = next(filter(is_header, commented), None)
        comment = None if names else next(filter(is_all_text, commented), None)

    rivals = [
        other.dialect.separator
        for other, merit in zip(readings, merits, strict=True)
        if merit == max(merits)
    ]
    if (
        max(merits)[2]
        and not any(max(merits)[:2])
        and rivals[0] != "\t"
        and rivals[1:] not in ([], [BLANKS])
    ):
        raise InputError(
            f"{text.name}: the columns could be split at {rivals[0]!r} or at {rivals[1]!r}; "
            f"{option('separator')} names the right one"
        )
    is_stated = names or (comment and width > 1 and start >= top.start and top.is_glued)
    header_doubt = None
    if header is None and not is_stated and sample and _may_be_header(sample, min_width):
        header_doubt = f"{text.name}: the first row, {quoted(sample[0])}, could be a header or data"
    return Layout(
        reading.dialect._replace(width=width if options.comments is None else 0),
        start,
        width,
        names,
        comment,
        top.comments[0][0] if top.comments else "",
        sample,
        len(top.data) / max(reading.n_rows, 1),
        any("\n" in cell or "\r" in cell for row in reading.rows for cell in row),
        header_doubt,
        own_header,
    )


@dataclass(frozen=True)
class _Top:
    """The first lines after the leading comments."""

    data: bytes
    start: int
    comments: Sequence[tuple[str, int]]
    """The first leading comments and the last one, with their offsets."""
    separators: Sequence[str]
    """The separators to try. Excel's ``sep=`` line narrows them to one."""
    marks: str
    """The characters that start a comment."""

    @classmethod
    def of(cls, text: TextFile, marks: str) -> "_Top":
        start, comments = 0, list[tuple[str, int]]()
        separators: Sequence[str] = _SEPARATORS
        for line, end in text.head_lines():
            if excel_hint := re.fullmatch(r'"?sep=([\t ,;|])"?', line):
                separators = [excel_hint[1]]
            elif line.lstrip()[:1] not in marks:
                break
            elif line.strip():
                comments[_SAMPLE_ROWS:] = [(line.strip(), start)]
            start = end
        data = bytearray()
        n_lines = 0
        for chunk in text.chunks(Span(start), HEAD_BYTES):
            start = start if data else chunk.offset
            data += chunk.data
            n_lines += sum(bool(line.strip(b" \t,;|")) for line in chunk.data.splitlines())
            if n_lines > _MAX_TITLE_ROWS:
                break
        return cls(bytes(data), start, comments, separators, marks)

    @property
    def is_glued(self) -> bool:
        """Whether a word follows the last comment's sign directly, as in ``#ID1 ID2``."""
        return any(_ID_LIKE_COMMENT.match(line.encode()) for line, _ in self.comments[-1:])

    def comment_rows(self, separator: str) -> list[Row]:
        """Return the last leading comment as possible headers: split at the separator or blanks."""
        words = self.comments[-1][0].lstrip(self.marks) if self.comments else ""
        cells = words.split(None if separator == BLANKS else separator)
        return [[name.strip(' \t"') for name in cells], words.split()]

    def first_tag(
        self, separator: str, width: int, is_header: RowTest, below: list[Row]
    ) -> int | None:
        """Return the offset of the first leading comment that could be a row, and is no header."""
        cut = None if separator == BLANKS else separator
        rows = [
            (row, offset)
            for line, offset in self.comments
            if _ID_LIKE_COMMENT.match(line.encode()) and len(row := line.split(cut)) == width
        ]
        is_tagged = any(cell.strip().startswith("#") for row, _ in rows for cell in row[1:])
        if len(rows) == 1 and not is_tagged:
            names = [rows[0][0][0][1:], *rows[0][0][1:]]
            heads_numbers = is_all_text(names) and _numeric_columns(below, width)
            if (
                heads_numbers
                or is_header(names)
                or any(_are_numbered(names[0], other) for other in names)
            ):
                return None
        return rows[0][1] if rows else None

    def line_start(self, at: int) -> int:
        """Return the file offset of the line that holds ``data[at]``."""
        return self.start + max(self.data.rfind(b"\n", 0, at), self.data.rfind(b"\r", 0, at)) + 1


@dataclass(frozen=True)
class _Reading:
    """The top of the file as one separator would split it."""

    dialect: Dialect
    rows: list[Row]
    offsets: list[int]
    n_rows: int
    width: int
    """The most common number of fields."""
    error: InputError | None = None

    @classmethod
    def of(cls, text: TextFile, top: _Top, separator: str) -> "_Reading":
        dialect = Dialect(separator, top.marks, quotes=True)
        try:
            fields = Fields.split(text, Chunk(bytearray(top.data), top.start), dialect)
        except SplitInsideQuotes as error:
            # Judge the separator without quotes, and report the open one only if it wins.
            unquoted = replace(top, data=top.data.replace(b'"', b"'"))
            return replace(cls.of(text, unquoted, separator), error=error)
        rows = [fields.row(number) for number in range(min(len(fields), _SAMPLE_ROWS))]
        rows = [[first.removeprefix("\ufeff"), *rest] for first, *rest in rows]  # Joined files.
        offsets = [top.line_start(at) for at in fields.starts[fields.rows[: len(rows)]].tolist()]
        widths = Counter(len(row) for row in reversed(rows) if len(row) > 1)
        return cls(
            dialect, rows, offsets, len(fields), max(widths, key=widths.__getitem__, default=1)
        )

    def merit(self, top: _Top, is_header: RowTest, min_width: int) -> tuple[bool, bool, float]:
        """Return a score by which separators are compared, where higher is better.

        Its parts are whether a header is found, whether the ids are numbers, and how many rows are
        split.
        """
        rows, separator = self.rows, self.dialect.separator
        named = any(
            len(row) > 1
            and is_header(row)
            and all(len(below) > 1 for below in rows[at + 1 : at + 2])
            for at, row in enumerate(rows[:_MAX_TITLE_ROWS])
        )
        # Without this, a table of vertices would not be split at blanks.
        named |= min_width == 1 and any(
            len(row) == self.width > 1 and is_header(row) for row in top.comment_rows(separator)[:1]
        )
        below_titles = rows[min(len(rows) // 2, _MAX_TITLE_ROWS) :]
        numeric = all(
            len(row) > 1 and all(_is_number(cell) and "," not in cell for cell in row[:min_width])
            for row in below_titles
        )
        split: float = sum(len(row) > 1 and not _SEVERAL_QUOTED.match(row[0]) for row in rows)
        if separator == BLANKS:
            # Blanks split titles and names too, so they must do clearly better.
            split = split / 2 if min_width > 1 or top.data.startswith(b'"') else -1
        elif separator == "," and all(
            _ENDS_BEFORE_DECIMAL_COMMA.fullmatch(row[0]) and len(row) == 2 and _is_number(row[1])
            for row in rows
            if len(row) > 1
        ):
            split = 0
        return named, numeric, split


def _find_header(
    reading: _Reading, header: bool | None, is_header: RowTest
) -> tuple[int, Row | None]:
    """Return the number of the first row of data, and the header above it or None."""
    rows, width = reading.rows, reading.width
    if not rows:
        return 0, None
    # A header may be wider than rows whose last columns are empty, unless blanks separate them.
    widest = width if reading.dialect.separator == BLANKS else math.inf
    candidates = list(enumerate(rows[:_MAX_TITLE_ROWS])) if header is not False else []
    for by_name in (True, False):
        for number, row in candidates:
            if not (
                is_header(row) if by_name else width <= len(row) <= widest and is_all_text(row)
            ):
                continue
            numeric = _numeric_columns([one for one in rows[number + 1 :] if one != row], len(row))
            if (by_name or numeric) and all(
                _is_title(title, len(row), numeric) for title in rows[:number]
            ):
                return number + 1, row
    if header:
        if all(map(str.isdigit, rows[0])):  # Counts, on one line or on several short ones.
            return max(next((at for at, row in enumerate(rows) if len(row) >= width), 0), 1), None
        first = next(number for number, row in enumerate(rows) if len(row) >= width)
        return first + 1, rows[first]
    # With no header, a title can be told from the data only if the ids are numbers.
    first = next((number for number, row in enumerate(rows) if _is_number(row[0])), 0)
    titled = all(len(row) != width and not any(map(_is_number, row[1:2])) for row in rows[:first])
    return (first if titled and 0 in _numeric_columns(rows[first:], width) else 0), None


def _has_row_names(
    name: str, top: _Top, reading: _Reading, header: bool | None, is_header: RowTest, min_width: int
) -> bool:
    """Return whether the header lacks a name for a first column of row names, as R writes it.

    Raise if that row could as well be a title.
    """
    first, *below = reading.rows or [[]]
    if header is False or not below or not min_width <= len(first) == max(map(len, below)) - 1:
        return False
    labels = [row[0] for row in below if row != first]
    if not is_all_text(first) or len({*labels}) < len(labels):
        return False
    if all(top.data.startswith(b'"', offset - top.start) for offset in reading.offsets[:2]):
        return True
    if len(first) < 2 or not all(label.isdecimal() for label in labels):
        return False
    numbers = [*map(int, labels)]
    has_ids = not any("." in cell for row in below for cell in row[1:3])
    if header or (is_header(first) and has_ids and numbers == [*range(1, len(below) + 1)]):
        return True
    if numbers == sorted(numbers):
        raise InputError(
            f"{name}: the first row has one field fewer than the others. {option('header', True)} "
            f"reads it as R's header, above row names, and {option('header', False)} as a title"
        )
    return False


def _may_be_header(rows: list[Row], n_ids: int) -> bool:
    """Return whether the first row is text whose ids are unlike those below it."""
    first, below = rows[0][:n_ids], {cell for row in rows if row != rows[0] for cell in row[:n_ids]}
    if not is_all_text(rows[0]) or not below.isdisjoint(first):
        return False
    shapes = {_SHAPE.sub("0", cell) for cell in below}
    is_like = (_SHAPE.search(cell) and _SHAPE.sub("0", cell) in shapes for cell in first)
    return not all(is_like) or (len(first) > 1 and _are_numbered(*first[:2]))


def _are_numbered(one: str, other: str) -> bool:
    """Return whether two names are numbered as two columns would be, like ``id1`` and ``id2``."""
    return one != other and other in (one.replace("1", "2"), one.replace("0", "1"))


def _is_title(row: Row, width: int, numeric: Sequence[int]) -> bool:
    """Return whether a row above the header could not be data like the rows below it."""
    if all(map(_is_number, row)):
        return False
    return len(row) != width or any(not _is_number_or_absent(row[at]) for at in numeric)


def is_all_text(row: Row) -> bool:
    """Return whether a row has no number or empty cell, but for an unnamed first column."""
    return not any(map(_is_number_or_absent, row[1:] if len(row) > 2 and not row[0] else row))


def _numeric_columns(rows: list[Row], width: int) -> list[int]:
    columns = ([row[at] for row in rows if at < len(row)] for at in range(width))
    return [at for at, cells in enumerate(columns) if _is_mostly_numbers(cells)]


def _is_mostly_numbers(cells: list[str]) -> bool:
    """Return whether the cells hold numbers, with at most one other value for every ten.

    One bad value should be reported as such, and not change how the whole file is read.
    """
    numbers = sum(map(_is_number, cells))
    return numbers > 0 and len(cells) - sum(map(_is_number_or_absent, cells)) <= numbers // 10


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _is_number_or_absent(cell: str) -> bool:
    return _is_number(cell) or cell.lower() in _NO_VALUE
