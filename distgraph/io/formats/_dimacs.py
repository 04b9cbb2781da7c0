"""DIMACS files (``p edge``, ``col``, ``band`` and ``sp``), and PACE's, whose edges have no tag."""

import re
from dataclasses import dataclass

import numpy as np

from distgraph.io._options import ReadOptions
from distgraph.io._source import Batch, Parts, Source, checked_shape
from distgraph.io.text._chunks import TextFile
from distgraph.io.text._parse import (
    OTHER_FORMAT,
    batch_with,
    counts_in,
    indices_in,
    range_pieces,
    require_widths,
    unexpected,
    wrong_count,
)
from distgraph.io.text._tokenizer import Dialect, Fields, parse_decimals

COMMENT_MARKS = "cC%#"

_DIALECT = Dialect(comments=COMMENT_MARKS)
_LOWER_CASE = 0x20
_PROBLEM_LINE = re.compile(r"(?i)\s*p\s+([a-z]\w*)((?:\s+\d+){2,4})\s*$")
_KNOWN_KINDS = ("edge", "edges", "col", "band", "sp", "tw", "td")
_EDGE_LINE = re.compile(r"(?i)\s*([ean]\s+)?\d+(\s+-?[\d.]+){0,2}\s*$")


@dataclass(frozen=True)
class _Problem:
    """What a file's ``p`` line declares, and how to parse the lines below it."""

    name: str
    kind: str
    n_vertices: int
    n_edges: int
    reads_weights: bool
    is_tagged: bool
    """Whether a letter starts each line."""

    def batch(self, fields: Fields) -> Batch:
        """Return the edges in a chunk, and the weights that its ``n`` lines give vertices."""
        widths = fields.widths
        if not self.is_tagged:
            # A file for crossing minimisation may list an order of its vertices first.
            is_edge = (widths != 1) | (self.kind != "ocr")
            require_widths(fields, is_edge & (widths != 2), "two vertex numbers")
            sources, targets = (
                indices_in(fields.column(end, is_edge), self.n_vertices) for end in (0, 1)
            )
            return Batch(sources, targets)
        tags = fields.column(0)
        letters = np.where(tags.stops - tags.starts == 1, fields.data[tags.starts] | _LOWER_CASE, 0)
        is_edge = (letters == ord("e")) | (letters == ord("a"))
        well_formed = (is_edge & ((widths == 3) | (widths == 4))) | (letters == ord("n"))
        require_widths(fields, ~well_formed, "a line such as 'e 1 2' or 'a 1 2 7'")
        sources, targets = (
            indices_in(fields.column(end, is_edge), self.n_vertices) for end in (1, 2)
        )
        weighted = self.reads_weights and (self.kind == "sp" or (widths[is_edge] == 4).any())
        batch = batch_with(sources, targets, fields.column(3, is_edge) if weighted else None)
        if len(rows := np.flatnonzero(~is_edge & (widths == 3))):
            vertices = indices_in(fields.column(1, rows), self.n_vertices)
            batch.values = vertices, parse_decimals(fields.column(2, rows).text())
        return batch

    def check_counts(self, entries: int, repeats: int | None) -> None:
        """Raise if the number of entries read does not fit the declared count.

        A file may count edges or arcs, and may list either, so the two can differ by a factor of 2.
        """
        counted_twice = self.kind != "sp" and self.n_edges == 2 * entries and not repeats
        listed_twice = entries == 2 * self.n_edges and repeats != 0
        if not (entries == self.n_edges or counted_twice or listed_twice):
            raise wrong_count(self.name, self.n_edges, entries, "edges")


def looks_like(lines: list[str]) -> bool:
    """Return whether a file's first lines that are not blank begin with a problem line."""
    first, second, *_ = (*(one for one in lines if one.lstrip()[:1] not in COMMENT_MARKS), "", "")
    found = _PROBLEM_LINE.match(first)
    # Otherwise it may be an edge list whose first id is "p".
    return found is not None and (
        found[1].lower() in _KNOWN_KINDS or not second or bool(_EDGE_LINE.match(second))
    )


def plan(text: TextFile, options: ReadOptions) -> Source:
    """Return the plan for reading a DIMACS file, having read as far as its ``p`` line."""
    lines = ((line.strip(), end) for line, end in text.head_lines())
    lines = (pair for pair in lines if pair[0][:1] not in COMMENT_MARKS)
    line, start = next(lines, ("", 0))
    file_line = text.file_line(start - 2)
    if not (found := _PROBLEM_LINE.match(line)):
        raise unexpected(file_line, "a line such as 'p edge 5 8'", line, OTHER_FORMAT)
    kind, counts = found[1].lower(), counts_in(found[2].split(), file_line, "two counts")
    if kind == "ocr" and len(counts) > 2:  # It counts each side's vertices.
        counts[:2] = [counts[0] + counts[1]]
    n_vertices, n_edges = counts[:2]
    is_tagged = not next(lines, ("", 0))[0][:1].isdigit()
    problem = _Problem(text.name, kind, n_vertices, n_edges, options.reads_weights, is_tagged)
    return Source(
        text.name,
        Parts(range_pieces(text, start, _DIALECT, problem.batch, options.n_workers)),
        checked_shape(n_vertices, n_vertices, 1, file_line),
        expected_entries=min(n_edges, text.file.size) if text.file.seekable else n_edges,
        weighted=problem.kind in ("sp", "band"),
        check_counts=problem.check_counts,
    )
