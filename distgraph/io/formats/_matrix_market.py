"""Matrix Market files: coordinate and array, with every field and symmetry."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from distgraph._errors import InputError
from distgraph._types import HostArray
from distgraph.devices._threads import Threads
from distgraph.io._options import ReadOptions
from distgraph.io._source import (
    Batch,
    Parts,
    Piece,
    Shape,
    Source,
    checked_shape,
    narrowed,
    quoted,
    weighted_batch,
)
from distgraph.io.text._chunks import Span, TextFile
from distgraph.io.text._parse import (
    OTHER_FORMAT,
    counts_in,
    indices_in,
    parsed_chunks,
    range_pieces,
    require_widths,
    unexpected,
    wrong_count,
)
from distgraph.io.text._tokenizer import Cells, Dialect, Fields, parse_decimals

BANNER = re.compile(r"(?i)\s*%%?\s*MatrixMarket\b")

_DIALECT = Dialect(comments="%")
_VALUES_PER_ENTRY = {"pattern": 0, "integer": 1, "real": 1, "double": 1, "complex": 2}
_SYMMETRIES = ("general", "symmetric", "skew-symmetric", "hermitian")


@dataclass(frozen=True)
class _Matrix:
    """What a file's header declares, and how to parse the lines below it."""

    shape: Shape
    n_values: int
    symmetry: str
    options: ReadOptions

    def coordinate_batch(self, fields: Fields) -> Batch:
        """Return the entries in a chunk of a coordinate file."""
        expected = "a row, a column" + ("", " and a value", " and two values")[self.n_values]
        require_widths(fields, fields.widths != 2 + self.n_values, expected)
        rows = indices_in(fields.column(0), self.shape.n_rows)
        columns = indices_in(fields.column(1), self.shape.n_columns)
        if not (self.n_values and self.options.reads_weights):
            return self._mirrored(Batch(rows, columns))
        values = self._values([fields.column(2 + part) for part in range(self.n_values)])
        return self._mirrored(weighted_batch(rows, columns, values, fields.column(2).bad_weight))

    def array_batches(self, text: TextFile, start: int, threads: Threads) -> Iterator[Batch]:
        """Yield the entries of an array file. Only among costs is a zero one.

        A value's row and column follow from how many precede it, so one worker reads them all.
        """
        done = 0
        for cells, values in parsed_chunks(
            text, Span(start), _DIALECT, self._array_values, threads
        ):
            if done + len(values) > self.array_size:
                extra = cells.file_line(self.array_size - done)
                raise InputError(f"{extra}: more values than the {self.array_size:,} declared")
            nonzero = np.flatnonzero((values != 0) | self.options.costs)
            rows, columns = self._array_positions(done + nonzero)
            weights = values[nonzero] if self.options.reads_weights else None
            batch = self._mirrored(
                weighted_batch(rows, columns, weights, cells[nonzero].bad_weight)
            )
            batch.entries = len(values)
            done += len(values)
            yield batch

    @property
    def array_size(self) -> int:
        """The number of values that an array file must hold."""
        n_rows, n_columns, _ = self.shape
        if self.symmetry == "general":
            return n_rows * n_columns
        return n_rows * (n_rows + 1) // 2 - n_rows * (self.symmetry == "skew-symmetric")

    def _array_values(self, fields: Fields) -> tuple[Cells, HostArray]:
        require_widths(fields, fields.widths != self.n_values, "one value")
        parts = [fields.column(part) for part in range(self.n_values)]
        values = self._values(parts)
        for cell in np.flatnonzero(np.isnan(values))[:1]:
            if "nan" not in " ".join(fields.row(cell)).lower():
                raise InputError(
                    f"{fields.file_line(cell)}: {quoted(parts[0].shown(cell))} is no number"
                )
        return parts[0], values

    def _array_positions(self, positions: HostArray) -> tuple[HostArray, HostArray]:
        """Return the rows and columns of the values at these positions in an array file."""
        n_rows = self.shape.n_rows
        if self.symmetry == "general":
            columns, rows = np.divmod(positions, n_rows)
        else:
            first_rows = np.arange(n_rows) + (self.symmetry == "skew-symmetric")
            column_ends = np.cumsum(n_rows - first_rows)
            columns = np.searchsorted(column_ends, positions, side="right")
            rows = n_rows - (column_ends[columns] - positions)
        return narrowed(rows), narrowed(columns)

    def _values(self, parts: list[Cells]) -> HostArray:
        """Return the real values, or the magnitudes of complex ones."""
        values = [parse_decimals(part.text()) for part in parts]
        return values[0] if len(values) == 1 else np.hypot(*values)

    def _mirrored(self, batch: Batch) -> Batch:
        """Return the batch with the entries that symmetry implies, if they change the graph."""
        negated = self.symmetry == "skew-symmetric" and self.n_values == 1
        if not (negated or (self.symmetry != "general" and self.options.bipartite)):
            return batch
        rows, columns, weights = batch.sources, batch.targets, batch.weights
        assert columns is not None
        apart = rows != columns
        if weights is not None:
            weights = np.concatenate([weights, -weights[apart] if negated else weights[apart]])
        mirrored = np.concatenate([rows, columns[apart]]), np.concatenate([columns, rows[apart]])
        return Batch(*mirrored, weights, batch.doubts, entries=len(rows))


def plan(text: TextFile, options: ReadOptions) -> Source:
    """Return the plan for reading a Matrix Market file, having read its banner and its size."""
    lines = ((line.strip(), end) for line, end in text.head_lines() if line.strip())
    banner, end = next(lines, ("", 0))
    layout, field, symmetry = _parse_banner(banner, text.file_line(end - 2))
    sizes, start = next(((line, end) for line, end in lines if line[0] != "%"), ("", end))
    if not sizes:
        raise InputError(f"{text.name} ends before the line with its size: it is cut short")
    file_line = text.file_line(start - 2)
    expected = "rows, columns and entries" if layout == "coordinate" else "rows and columns"
    counts = counts_in(sizes.split(), file_line, expected)
    if len(counts) != 2 + (layout == "coordinate"):
        raise unexpected(file_line, expected, sizes)
    shape = checked_shape(counts[0], counts[1], 1, file_line)
    if symmetry != "general" and shape.n_rows != shape.n_columns:
        raise InputError(f"{file_line}: a {symmetry} matrix must be square")
    matrix = _Matrix(shape, _VALUES_PER_ENTRY[field], symmetry, options)
    if layout == "coordinate":
        declared = counts[2]
        pieces = range_pieces(text, start, _DIALECT, matrix.coordinate_batch, options.n_workers)
    else:
        declared = matrix.array_size
        pieces = [Piece(partial(matrix.array_batches, text, start), 1)]
    if text.file.seekable and declared > text.file.size:
        raise InputError(
            f"{file_line}: the file is too short for {declared:,} entries: it is cut short"
        )
    return Source(
        text.name,
        Parts(pieces),
        shape,
        "sparse" if layout == "coordinate" else "dense",
        expected_entries=declared if layout == "coordinate" else 0,
        weighted=matrix.n_values > 0,
        may_repeat=layout == "coordinate",
        is_directed=symmetry == "general",
        check_counts=partial(_check_counts, text.name, declared),
    )


def _parse_banner(banner: str, file_line: str) -> tuple[str, str, str]:
    words = BANNER.sub("", banner).lower().split() if BANNER.match(banner) else []
    if (
        len(words) != 4
        or words[0] != "matrix"
        or words[1] not in ("coordinate", "array")
        or words[2] not in _VALUES_PER_ENTRY
        or words[3] not in _SYMMETRIES
        or words[1:3] == ["array", "pattern"]
    ):
        expected = "a banner such as '%%MatrixMarket matrix coordinate real general'"
        raise unexpected(file_line, expected, banner, OTHER_FORMAT)
    return words[1], words[2], words[3]


def _check_counts(name: str, declared: int, entries: int, repeats: int | None) -> None:
    if entries != declared:
        raise wrong_count(name, declared, entries, "entries")
