"""The arguments ``vertices`` and ``column_vertices``: ids that are vertices with no edge too."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from distgraph._errors import InputError, option
from distgraph.graph._doubts import Doubt
from distgraph.io._files import File, find_files
from distgraph.io._options import ReadOptions
from distgraph.io._source import Batch, Source, checked_shape, quoted, vertex_batch
from distgraph.io.tables._columns import NEO4J_ID, find_column, folded, has_row_numbers
from distgraph.io.tables._frames import FrameTable, LooseColumns, frame_of_records, is_frame
from distgraph.io.tables._open import open_table
from distgraph.io.tables._partitioned import with_partition_keys
from distgraph.io.tables._table import Table
from distgraph.io.tables._text import TextTable
from distgraph.io.tables._values import BOOLEAN, DATE, ColumnValues, TextColumn
from distgraph.io.text._sniff import is_all_text

KEYWORDS = ("vertices", "column_vertices")
"""This has the keyword for each side."""
_ID_NAMES = {"id", "ids", "vertex", "node", "iid", NEO4J_ID}
_LIKELY_IDS = {*_ID_NAMES, "name", "key", "label"}


def add_vertices(source: Source, sides: Sequence[Any], options: ReadOptions) -> None:
    """Add each side's vertices to a plan: None, a count, a path, a table or an array of ids."""
    shape = source.shape
    source.bipartite |= shape is not None and shape.n_rows != shape.n_columns
    bipartite = options.bipartite or source.bipartite
    if sides[1] is not None and not bipartite:
        raise InputError(f"{option(KEYWORDS[1])} needs {option('bipartite', True)}")
    if options.vertex_id is not None and not any(map(_is_table, sides)):
        raise InputError(f"{option('vertex_id')} names a column of a table of {option('vertices')}")
    for side, vertices in enumerate(sides):
        if isinstance(vertices, int | np.integer) and not isinstance(vertices, bool):
            _add_count(source, int(vertices), side, bipartite)
        elif vertices is not None and shape is not None:
            raise InputError(
                f"{source.name} numbers its own vertices, so {option(KEYWORDS[side])} must be "
                "a count"
            )
        elif (listed := vertex_table(vertices, options, source.warnings)) is not None:
            for table, position in vertex_tables(listed, side, sides[0], options):
                _note_doubts(source, table, position, side, options)
                _add_table(source, table, position, side, options)
        elif vertices is not None:
            _add_table(source, LooseColumns([vertices], KEYWORDS[side]), 0, side, options)


def vertex_table(vertices: Any, options: ReadOptions, warnings: list[str] | None = None) -> Any:
    """Return the files or the frame in which values can later be looked up, or None."""
    if isinstance(vertices, str | os.PathLike):
        return find_files(os.fspath(vertices), warnings, options.storage)
    if not _is_table(vertices):
        return None
    return vertices if is_frame(vertices) else frame_of_records(vertices)


def _is_table(vertices: Any) -> bool:
    has_records = isinstance(vertices, list) and any(
        isinstance(row, Mapping) for row in vertices[:1]
    )
    return has_records or is_frame(vertices) or isinstance(vertices, str | os.PathLike)


def vertex_tables(
    listed: Any, side: int, rows: Any, options: ReadOptions
) -> Iterator[tuple[Table, int]]:
    """Yield the tables in what `vertex_table` returned, each with the position of its ids.

    ``rows`` is what lists the other side. Beside it, the columns' table may lack ``vertex_id``.
    """
    for item in listed if isinstance(listed, list) else [listed]:
        table = _open(item, options) if isinstance(item, File) else FrameTable(item, KEYWORDS[side])
        if not (table.has_rows or table.names or table.is_text):
            continue
        names, asked = folded(table.all_names), options.vertex_id
        if side and _is_table(rows) and folded([str(asked)])[0] not in names:
            asked = None
        if asked is not None:
            yield table, find_column(table, asked, "vertex_id")
        elif NEO4J_ID in names:
            yield table, names.index(NEO4J_ID)
        elif table.width or table.keys:
            yield table, int(has_row_numbers(table) and any(map(_is_likely_id, names[1:2])))


def _open(file: File, options: ReadOptions) -> Table:
    """Return the table in a file of vertices. ``header=False`` applies only to the edges."""
    asked = options.vertex_id
    n_ids = 2 if str(asked).isdigit() and int(str(asked)) > 0 else 1
    opened = partial(open_table, file, partial(_is_header, asked), n_ids=n_ids)
    table = opened(options := replace(options, header=options.header or None))
    # The separator that was given for the edges yields to one that this file's header shows.
    if options.separator and table.width == 1:
        other = opened(detected := replace(options, separator=None))
        table, options = (other, detected) if other.names and other.width > 1 else (table, options)
    if isinstance(table, TextTable) and table.names is None and _heads_dates(table.sample):
        table = opened(replace(options, header=True))
    return with_partition_keys(table, file)


def _is_likely_id(name: str) -> bool:
    return name in _LIKELY_IDS or name.endswith(("_id", " id"))


def _is_header(asked: Any, row: list[str]) -> bool:
    names = folded(row)
    if isinstance(asked, str) and not asked.isdigit():
        return folded([asked])[0] in names or _is_header(None, row)
    return any(map(_is_likely_id, names[:1])) or (is_all_text(row) and bool(_ID_NAMES & {*names}))


def _heads_dates(rows: list[list[str]]) -> bool:
    """Return whether the first row is text above a column of dates or booleans."""
    typed = [[bool(re.match(f"{BOOLEAN}|{DATE}", cell)) for cell in row[1:]] for row in rows]
    columns = zip(*typed, strict=False) if len(rows) > 1 and is_all_text(rows[0]) else ()
    return any(not first and all(below) for first, *below in columns)


def _note_doubts(
    source: Source, table: Table, position: int, side: int, options: ReadOptions
) -> None:
    """Warn if the ids were not asked for by name, and another column may hold them."""
    names, others = table.all_names, [*range(table.width), *table.stated_keys]
    if options.vertex_id is not None or _is_likely_id(folded(names)[position]):
        source.warnings += table.warnings if options.header is None else []
        return
    shown = quoted(names[position]) if names[position] else position
    taken = f"{table.name}: the ids were read from column {shown}"
    advice = f"{option('vertex_id')} names the column or index that holds them"
    named = [at for at in others if at != position and folded(names)[at] in _ID_NAMES]
    named += [at for at in table.stated_keys if _is_likely_id(folded(names)[at])]
    if named:
        kind = "column" if named[0] < table.width else "index"
        source.warnings.append(f"{taken}, not from the {kind} {quoted(names[named[0]])}; {advice}")
        return
    source.warnings += table.warnings if options.header is None else []
    rows = table.sample if isinstance(table, TextTable) else []
    widths = {len(row[0].split()) for row in rows}
    if len(others) > 1 or (len(rows) > 1 and len(widths) == 1 and min(widths) > 2):
        message = f"{taken}, which seems to have no end of an edge; {advice}"
        source.suspicions.append(Doubt("no end listed", "graph", message, side))


def _add_count(source: Source, count: int, side: int, bipartite: bool) -> None:
    given, shape = option(KEYWORDS[side], count), source.shape
    checked_shape(count, count, 0, given)
    if shape is None:
        source.vertex_counts = (source.vertex_counts[0], count) if side else (count, 0)
        if any(
            pa.types.is_integer(kind) and count >> (kind.bit_width - 1) for kind in source.id_types
        ):
            source.id_types += (pa.int64(),)
    elif count < shape[side]:
        raise InputError(f"{given} is too few: {source.name} has {shape[side]:,}")
    else:
        n_rows, n_columns = (count if at == side or not bipartite else shape[at] for at in (0, 1))
        source.shape = checked_shape(n_rows, n_columns, shape.base, given)


def _add_table(
    source: Source, table: Table, position: int, side: int, options: ReadOptions
) -> None:
    if not (table.has_rows or table.is_text):
        return
    try:
        source.id_types += table.id_types([position])
        parts = table.parts([position], partial(_batch, side), options.n_workers)
        source.parts = source.parts.joined(parts._replace(in_memory=[*parts.in_memory]))
    except InputError as error:
        if table.width + len(table.stated_keys) == 1:
            raise
        advice = (
            f"If the ids are in another column or the index, name it with {option('vertex_id')}"
        )
        raise InputError(f"{error}. {advice}") from error
    source.expected_vertices += table.estimate_rows()[0] if table.has_rows else 0


def _batch(side: int, column: ColumnValues) -> Batch:
    batch = vertex_batch(column.ids(), side)
    if isinstance(column, TextColumn):
        batch.doubts = column.cells.fields.doubts
    return batch
