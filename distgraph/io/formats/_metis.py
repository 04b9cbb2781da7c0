"""METIS graph files. A line's position in the file gives its vertex, so one worker reads all."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from distgraph._types import HostArray
from distgraph.devices._threads import Threads
from distgraph.io._options import ReadOptions
from distgraph.io._source import Batch, Parts, Piece, Source, checked_shape, narrowed
from distgraph.io.text._chunks import Span, TextFile
from distgraph.io.text._parse import (
    OTHER_FORMAT,
    batch_with,
    counts_in,
    indices_in,
    parsed_chunks,
    require_widths,
    unexpected,
    wrong_count,
)
from distgraph.io.text._tokenizer import Dialect, Fields, parse_decimals

_DIALECT = Dialect(comments="%", keeps_blank_rows=True)
MAX_LINE_BYTES = 1 << 30
_HEADER = "a METIS header: vertices, edges, and perhaps fmt and ncon"


@dataclass(frozen=True)
class _Graph:
    """What a file's header declares, and how to parse the lines below it."""

    text: TextFile
    start: int
    n_vertices: int
    n_edges: int
    fmt: str
    n_leading: int
    """The number of fields before a line's neighbours, which hold the vertex's size and weights."""
    reads_weights: bool

    def batches(self, threads: Threads) -> Iterator[Batch]:
        """Yield the file's arcs. Raise if they do not agree with the header's counts."""
        graph = self
        if self.fmt == "100" and self._count_fields(threads) == 2 * self.n_edges:
            graph = replace(self, n_leading=0)  # DIMACS10 uses fmt=100 for a multigraph.
        done = arcs = loops = 0
        for fields, batch in parsed_chunks(
            self.text, Span(self.start), _DIALECT, graph._parse, threads
        ):
            surplus = np.arange(done, done + len(fields)) >= self.n_vertices
            require_widths(
                fields, surplus & (fields.widths > 0), f"only {self.n_vertices} vertices"
            )
            batch.sources = narrowed(batch.sources + done)
            batch.values = batch.values and (batch.values[0] + done, batch.values[1])
            done, arcs = done + len(fields), arcs + len(batch.sources)
            loops += int((batch.sources == batch.targets).sum())
            yield batch
        if 2 * self.n_edges not in (arcs, arcs + loops):
            raise wrong_count(self.text.name, 2 * self.n_edges, arcs, "arcs, two for each edge,")

    def _count_fields(self, threads: Threads) -> int:
        span = Span(self.start)
        return sum(parsed_chunks(self.text, span, _DIALECT, lambda f: len(f.starts), threads))

    def _parse(self, fields: Fields) -> tuple[Fields, Batch]:
        """Return the fields and their arcs, with sources counted from the chunk's first line."""
        step, widths = 1 + (self.fmt[2] == "1"), fields.widths
        listed = np.maximum(widths - self.n_leading, 0)
        wrong = (listed % step != 0) | ((widths > 0) & (widths < self.n_leading))
        require_widths(fields, wrong, f"the fields that fmt={self.fmt} calls for")
        degrees = listed // step
        rows: HostArray = np.repeat(np.arange(len(fields)), degrees)
        firsts = fields.rows[:-1] + self.n_leading - step * (np.cumsum(degrees) - degrees)
        neighbors = firsts[rows] + step * np.arange(len(rows))
        weights = fields.all()[neighbors + 1] if step == 2 and self.reads_weights else None
        batch = batch_with(rows, indices_in(fields.all()[neighbors], self.n_vertices), weights)
        if self.fmt[1] == "1":
            filled = np.flatnonzero(widths)
            batch.values = filled, parse_decimals(fields.column(int(self.fmt[0]), filled).text())
        return fields, batch


def plan(text: TextFile, options: ReadOptions) -> Source:
    """Return the plan for reading a METIS file, having read its header."""
    text = replace(text, max_line_bytes=MAX_LINE_BYTES)
    lines = ((line.strip(), end) for line, end in text.head_lines())
    header, start = next((pair for pair in lines if pair[0][:1] not in "%"), ("", 0))
    file_line = text.file_line(start - 2)
    counts = counts_in(header.split(), file_line, _HEADER, OTHER_FORMAT)
    fmt = f"{counts[2] if len(counts) > 2 else 0:03}"
    if not 2 <= len(counts) <= 4 or len(fmt) > 3 or set(fmt) - {"0", "1"}:
        raise unexpected(file_line, _HEADER, header, OTHER_FORMAT)
    n_vertices, n_edges = counts[:2]
    n_vertex_weights = max([1, *counts[3:]]) if fmt[1] == "1" else 0
    n_leading = min(int(fmt[0]) + n_vertex_weights, MAX_LINE_BYTES)
    graph = _Graph(text, start, n_vertices, n_edges, fmt, n_leading, options.reads_weights)
    return Source(
        text.name,
        Parts([Piece(graph.batches, 1)]),
        checked_shape(n_vertices, n_vertices, 1, file_line),
        expected_entries=min(2 * n_edges, text.file.size) if text.file.seekable else 2 * n_edges,
        weighted=fmt[2] == "1",
    )


def looks_like(lines: list[str], whole_file: bool) -> bool:
    """Return whether a file's first lines look like METIS adjacency lists rather than edges."""
    rows = [line.split() for line in lines if not line.lstrip().startswith("%")]
    if len(rows) < 2 or not all(word.isascii() and word.isdigit() for row in rows for word in row):
        return False
    header, body = rows[0], rows[1:]
    widths = {len(row) for row in body if row}
    if not 2 <= len(header) <= 4 or len(header[1]) > 18 or widths <= {len(header)}:
        return False
    if not whole_file:
        return len(widths) > 3
    return (len(header) > 2 and len(widths) > 2) or sum(map(len, body)) == 2 * int(header[1])
