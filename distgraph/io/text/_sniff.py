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
from distgraph.io.text._chunks import HEAD_BYTES, Chunk, Span, TextFile
from distgraph.io.text._tokenizer import BLANKS, Dialect, Fields, SplitInsideQuotes

_COMMENT_MARKS = "#%"
_SEPARATORS = ("\t", ";", ",", "|", BLANKS)
_SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 20
_NUMBER = re.compile(r"(?i)[+-]?((\d+([.,]\d*)?|\.\d+)(e[+-]?\d+|d[+-]\d+)?|inf|infinity|nan)")
_ENDS_BEFORE_DECIMAL_COMMA = re.compile(r"((\S+\s+){2}|([^;|]+[;|]){2}\s*)[+-]?\d+")
_SEVERAL_QUOTED = re.compile(r'"[^"]*"[\s,;|]+"')
_ID_LIKE_COMMENT = re.compile(rb"(?<![^\r\n])[ \t]*[#%][^\s#%]")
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
    warnings: list[str]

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
    top = _Top.of(text)
    separators = [options.separator] if options.separator else top.separators
    readings = [_Reading.of(text, top, separator) for separator in separators]
    merits = [reading.merit(top, is_header, min_width) for reading in readings]
    reading = readings[merits.index(max(merits))]
    if reading.error:
        raise reading.error
    first, names = _find_header(reading, header, is_header)
    sample = reading.rows[first:]
    width = len(names) if names else max(reading.width, *map(len, sample[:1]), min_width)
    start = reading.offsets[first] if sample else top.start + len(top.data)
    comment, separator = None, reading.dialect.separator
    # The data starts early enough for its reader to report comments that could be rows.
    if names:
        low, high = (at - top.start for at in (reading.offsets[first - 1], start))
        tag = _ID_LIKE_COMMENT.search(top.data, low, high)
        start = top.start + tag.start() if tag and tag.start() > low else start
    elif first == 0 and (tag_start := top.first_tag(separator, width)) is not None:
        start = tag_start
    if names is None and header is not False:
        commented = [row for row in top.comment_rows(separator) if len(row) == width]
        names = next(filter(is_header, commented), None)
        comment = None if names else next(filter(is_all_text, commented), None)

    warnings = []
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
        warnings.append(
            f"{text.name}: the columns were split at {rivals[0]!r}, but {rivals[1]!r} fits too; "
            "a header with the names source and target settles it"
        )
    is_stated = names or (comment and width > 1 and start >= top.start and top.is_glued)
    if header is None and not is_stated and sample and is_all_text(sample[0]):
        warnings.append(
            f"{text.name}: the first row was read as data; pass {option('header', True)} if it "
            "names the columns, "
            f"or {option('header', False)} to silence this"
        )
    return Layout(
        reading.dialect,
        start,
        width,
        names,
        comment,
        top.comments[0][0] if top.comments else "",
        sample,
        len(top.data) / max(reading.n_rows, 1),
        any("\n" in cell or "\r" in cell for row in reading.rows for cell in row),
        warnings,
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

    @classmethod
    def of(cls, text: TextFile) -> "_Top":
        start, comments = 0, list[tuple[str, int]]()
        separators: Sequence[str] = _SEPARATORS
        for line, end in text.head_lines():
            if excel_hint := re.fullmatch(r'"?sep=([\t ,;|])"?', line):
                separators = [excel_hint[1]]
            elif line.lstrip()[:1] not in _COMMENT_MARKS:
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
        return cls(bytes(data), start, comments, separators)

    @property
    def is_glued(self) -> bool:
        """Whether a word follows the last comment's sign directly, as in ``#ID1 ID2``."""
        return any(_ID_LIKE_COMMENT.match(line.encode()) for line, _ in self.comments[-1:])

    def comment_rows(self, separator: str) -> list[Row]:
        """Return the last leading comment as possible headers: split at the separator or blanks."""
        words = self.comments[-1][0].lstrip(_COMMENT_MARKS) if self.comments else ""
        cells = words.split(None if separator == BLANKS else separator)
        return [[name.strip(' \t"') for name in cells], words.split()]

    def first_tag(self, separator: str, width: int) -> int | None:
        """Return the offset of the first leading comment that looks like a row of hashtags.

        A single one is taken for a header, unless another of its cells starts with the sign too.
        """
        cut = None if separator == BLANKS else separator
        rows = [
            (row, offset)
            for line, offset in self.comments
            if _ID_LIKE_COMMENT.match(line.encode()) and len(row := line.split(cut)) == width
        ]
        is_tagged = any(cell.strip().startswith("#") for row, _ in rows for cell in row[1:])
        return rows[0][1] if len(rows) > 1 or is_tagged else None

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
        dialect = Dialect(separator, _COMMENT_MARKS, quotes=True)
        try:
            fields = Fields.split(text, Chunk(bytearray(top.data), top.start), dialect)
        except SplitInsideQuotes as error:
            # Judge the separator without quotes, and report the open one only if it wins.
            unquoted = replace(top, data=top.data.replace(b'"', b"'"))
            return replace(cls.of(text, unquoted, separator), error=error)
        rows = [fields.row(number) for number in range(min(len(fields), _SAMPLE_ROWS))]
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
            split = split / 2 if min_width > 1 else -1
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
            numeric = _numeric_columns(rows[number + 1 :], len(row))
            if (by_name or numeric) and all(
                _is_title(title, len(row), numeric) for title in rows[:number]
            ):
                return number + 1, row
    if header:
        if len(rows[0]) < width and all(map(str.isdigit, rows[0])):  # A line of counts.
            return 1, None
        first = next(number for number, row in enumerate(rows) if len(row) >= width)
        return first + 1, rows[first]
    # With no header, a title can be told from the data only if the ids are numbers.
    first = next((number for number, row in enumerate(rows) if _is_number(row[0])), 0)
    titled = all(len(row) != width and not any(map(_is_number, row[1:2])) for row in rows[:first])
    return (first if titled and 0 in _numeric_columns(rows[first:], width) else 0), None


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
