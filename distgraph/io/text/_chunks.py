"""Reading text files as UTF-8 chunks of whole lines, and finding the line number of a byte."""

import codecs
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from distgraph._errors import InputError, option
from distgraph.io._files import File

CHUNK_BYTES = 1 << 22
HEAD_BYTES = 1 << 17
MIN_RANGE_BYTES = 1 << 16
"""A file is not split between workers into ranges shorter than this."""
MAX_LINE_BYTES = 1 << 24
_GROWTH_SAMPLES = 8
_OVERRUN = 1 << 12
"""A reader of a span first looks this far past its end for the end of the last line."""


class Chunk(NamedTuple):
    """Some consecutive whole lines of a file, in UTF-8."""

    data: bytearray
    offset: int
    """The position of the first byte in the file's text, once that is encoded as UTF-8."""


class Span(NamedTuple):
    """The lines that begin in the bytes ``start:stop`` of a file."""

    start: int
    stop: int | None = None
    at_line_start: bool = True
    """Whether a line is known to begin at ``start``."""


@dataclass(frozen=True)
class TextFile:
    """A file and its encoding. All offsets count bytes of its decompressed text as UTF-8."""

    file: File
    encoding: str
    max_line_bytes: int = MAX_LINE_BYTES
    allows_nul: bool = False

    @property
    def name(self) -> str:
        return self.file.name

    def chunks(self, span: Span, size: int | None = None) -> Iterator[Chunk]:
        """Yield a span in chunks of about ``size`` bytes, without any byte order mark.

        Raise `InputError` if the text cannot be decoded, holds a NUL, or has too long a line.
        """
        for chunk in self._unchecked_chunks(span, size or CHUNK_BYTES):
            try:
                chunk.data.decode()
                bad_byte = -1 if self.allows_nul else chunk.data.find(0)
            except UnicodeDecodeError as error:
                bad_byte = error.start
            if bad_byte >= 0:
                raise self._undecodable(self.file_line(chunk.offset + bad_byte))
            if chunk.offset == 0 and chunk.data.startswith(codecs.BOM_UTF8):
                chunk = Chunk(chunk.data[3:], 3)
            yield chunk

    def head_lines(self) -> Iterator[tuple[str, int]]:
        """Yield each line from the top, without its line break, and the offset of the next."""
        for data, offset in self.chunks(Span(0), HEAD_BYTES):
            for line in data.splitlines(keepends=True):
                offset += len(line)
                yield line.decode().rstrip("\r\n"), offset

    def spans(self, start: int, count: int) -> list[Span]:
        """Return up to ``count`` spans that cover the text from ``start``.

        There is only one if the file is not seekable or not UTF-8.
        """
        length = self.file.size - start
        count = max(1, min(count, length // MIN_RANGE_BYTES)) if self._seekable else 1
        cuts = [start + length * part // count for part in range(count)]
        return [Span(low or 0, high, low == start) for low, high in pairwise([*cuts, None])]

    def line_growth(self, start: int) -> float | None:
        """Estimate the ratio of the file's mean line length to that near ``start``.

        Return None if the file is not seekable or not UTF-8, since sampling would then be slow.
        """
        if not self._seekable:
            return None
        densities, length = [], min(max(self.file.size >> 9, 1 << 12), HEAD_BYTES)
        with self.file.open() as stream:
            for part in range(_GROWTH_SAMPLES):
                stream.seek(start + (self.file.size - start) * part // _GROWTH_SAMPLES)
                sample = stream.read(length)
                densities.append(
                    max(sample.count(b"\n"), sample.count(b"\r"), 1) / max(len(sample), 1)
                )
        return densities[0] * len(densities) / sum(densities)

    def may_be_quoted(self, offset: int) -> bool:
        """Return whether a quote comes so shortly before a byte that it could still be open."""
        start = max(0, offset - MAX_LINE_BYTES)
        with self._reader(start) as read:
            return b'"' in read(offset - start)

    def file_line(self, offset: int) -> str:
        """Return ``"name, line N"`` for the byte at ``offset``. This reads the file up to it."""
        line, previous = 1, b""
        with self._reader(0) as read:
            while offset > 0 and (data := read(CHUNK_BYTES)[:offset]):
                line += data.count(b"\n") + data.count(b"\r") - (previous + data).count(b"\r\n")
                offset, previous = offset - len(data), data[-1:]
        return f"{self.name}, line {line}"

    @property
    def _is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    @property
    def _seekable(self) -> bool:
        return self.file.seekable and self._is_utf8

    @contextmanager
    def _reader(self, start: int) -> Iterator[Callable[[int], bytes]]:
        """Open the file at ``start``, and give a function that reads its text as UTF-8."""
        with self.file.open() as stream:
            read = stream.read
            if not self._is_utf8:
                read = partial(self._transcode, io.TextIOWrapper(stream, self.encoding, newline=""))
            if self._seekable:
                stream.seek(start)
            else:
                # A character is at most four bytes, so this never reads past `start`.
                while start > 0 and (skipped := read(min(max(start // 4, 1), CHUNK_BYTES))):
                    start -= len(skipped)
            yield read

    def _transcode(self, text: io.TextIOWrapper, count: int) -> bytes:
        try:
            return text.read(count).encode()
        except UnicodeError as error:
            raise self._undecodable(self.name) from error

    def _undecodable(self, file_line: str) -> InputError:
        return InputError(
            f"{file_line}: this is not {self.encoding} text. If it is text, give its encoding with "
            f"{option('encoding')}, for example cp1252 or utf-16"
        )

    def _unchecked_chunks(self, span: Span, size: int) -> Iterator[Chunk]:
        offset = span.start - (not span.at_line_start)
        in_foreign_line = not span.at_line_start
        pending = bytearray()
        with self._reader(offset) as read:
            while span.stop is None or offset < span.stop:
                left = size if span.stop is None else span.stop - offset - len(pending) + _OVERRUN
                more = read(max(min(size, left), len(pending), _OVERRUN if left < size else 0))
                pending += more
                if in_foreign_line:
                    end = _next_line(pending, 0)
                else:
                    end = _next_line(pending, span.stop - 1 - offset) if span.stop else 0
                    if more and not end:
                        end = _last_record_end(pending, may_wait=len(pending) < MAX_LINE_BYTES)
                if not more and not end:
                    end = len(pending)
                if end:
                    data, pending = pending, pending[end:]
                    del data[end:]
                    if not in_foreign_line:
                        yield Chunk(data, offset)
                    offset, in_foreign_line = offset + end, False
                elif len(pending) > self.max_line_bytes:
                    raise InputError(
                        f"{self.file_line(offset)}: the line is longer than the limit of "
                        f"{self.max_line_bytes >> 20} MiB"
                    )
                if not more and not pending:
                    return


def _next_line(data: bytearray, start: int) -> int:
    """Return where the line after the one that holds ``start`` begins, or 0 if not yet known."""
    feed = data.find(b"\n", start)
    lone_return = data.find(b"\r", start, feed - 1 if feed >= 0 else -1) if feed != start else -1
    return (feed if lone_return < 0 else lone_return) + 1


def _last_record_end(data: bytearray, may_wait: bool) -> int:
    """Return the end of the last whole line that ends outside quotes, or 0 if there is none.

    Unless the caller ``may_wait`` for more data, a line that ends inside quotes is the fallback. A
    stray quote can mislead this, but never silently: a chunk that ends inside a quoted field is
    refused when it is split into fields.
    """
    last = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
    if data.find(b'"', 0, last) < 0 or data.count(b'"', 0, last) % 2 == 0:
        return last
    end, inside = last, True
    while inside and (quote := data.rfind(b'"', 0, end)) >= 0:
        start = (
            max(data.rfind(b"\n", 0, quote), data.rfind(b"\r", max(0, quote - HEAD_BYTES), quote))
            + 1
        )
        end, inside = start, data.count(b'"', start, end) % 2 == 0
    return end or (0 if may_wait else last)
