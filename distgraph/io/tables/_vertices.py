"""The arguments ``vertices`` and ``column_vertices``: ids that are vertices with no edge too."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from distgraph._errors import InputError, option
from distgraph.graph._doubts import Doubt
from distgraph.io._files import File, find_files
from distgraph.io._options import ReadOptions
from distgraph.io._source import Batch, Source, checked_shape, quoted, vertex_batch
from distgraph.io.tables._columns import NEO4J_ID, find_columns, folded, has_row_numbers
from distgraph.io.tables._frames import FrameTable, LooseColumns, frame_of_records, is_frame
from distgraph.io.tables._joined import Group, grouped_parts, id_type_of
from distgraph.io.tables._open import open_table
from distgraph.io.tables._partitioned import with_partition_keys
from distgraph.io.tables._table import Table
from distgraph.io.tables._text import TextTable
from distgraph.io.tables._values import BOOLEAN, DATE, ColumnValues
from distgraph.io.text._sniff import is_all_text

KEYWORDS = ("vertices", "column_vertices")
"""The keyword for each side."""
_ID_NAMES = {"id", "ids", "vertex", "node", "iid", NEO4J_ID}
_LIKELY_IDS = {*_ID_NAMES, "name", "key", "label"}


class VertexTables(NamedTuple):
    """What a graph keeps of its arguments for vertices, to look up values later."""

    tables: Sequence[Any] = (None, None)
    """What `vertex_table` returned for each side."""
    are_listed: Sequence[bool] = (False, False)
    """Whether a side's ids were given in an order of their own, in a table or an array."""
    options: ReadOptions = ReadOptions()

    @classmethod
    def of(cls, sides: Sequence[Any], options: ReadOptions) -> "VertexTables":
        are_listed = [not isinstance(one, Integral | range | None) for one in sides]
        return cls([vertex_table(one, options) for one in sides], are_listed, options)


def add_vertices(source: Source, sides: Sequence[Any], options: ReadOptions) -> None:
    """Add each side's vertices to a plan: None, a count, a path, a table or an array of ids."""
    shape = source.shape
    source.bipartite = bipartite = source.is_bipartite(options.bipartite)
    if sides[1] is not None and not bipartite:
        raise InputError(f"{option(KEYWORDS[1])} needs {option('bipartite', True)}")
    if options.vertex_id is not None and not any(map(is_table, sides)):
        raise InputError(f"{option('vertex_id')} names a column of a table of {option('vertices')}")
    source.lists_sides = tuple(one is not None for one in sides)
    if shape and options.induced:  # A side that is not listed keeps all its vertices.
        rows, columns = (count * (one is None) for count, one in zip(shape, sides, strict=False))
        source.vertex_counts = rows, columns * bipartite
    for side, vertices in enumerate(sides):
        if isinstance(vertices, int | np.integer) and not isinstance(vertices, bool):
            _add_count(source, int(vertices), side, bipartite, options.induced)
        elif vertices is not None and shape and not options.induced:
            if not is_table(vertices):
                raise InputError(
                    f"{source.name} numbers its own vertices, so {option(KEYWORDS[side])} must be "
                    f"a count or a table of values, unless {option('induced', True)} is given"
                )
            source.has_text |= isinstance(vertices, str | os.PathLike)
        elif (listed := vertex_table(vertices, options, source.warnings)) is not None:
            for table, group in vertex_tables(listed, side, sides[0], options):
                _note_doubts(source, table, group, side, options)
                _add_table(source, table, group, side, options)
        elif vertices is not None:
            _add_table(source, LooseColumns([vertices], KEYWORDS[side]), [0], side, options)


def vertex_table(vertices: Any, options: ReadOptions, warnings: list[str] | None = None) -> Any:
    """Return the files or the frame in which values can later be looked up, or None."""
    if isinstance(vertices, str | os.PathLike):
        return find_files(os.fspath(vertices), warnings, options.storage)
    if not is_table(vertices):
        return None
    return vertices if is_frame(vertices) else frame_of_records(vertices)


def is_table(vertices: Any) -> bool:
    """Return whether an argument for vertices is a path, a frame or a list of records."""
    has_records = isinstance(vertices, list) and any(
        isinstance(row, Mapping) for row in vertices[:1]
    )
    return has_records or is_frame(vertices) or isinstance(vertices, str | os.PathLike)


def vertex_tables(
    listed: Any, side: int, rows: Any, options: ReadOptions
) -> Iterator[tuple[Table, Group]]:
    """Yield the tables in what `vertex_table` returned, each with the columns of its ids.

    ``rows`` is what lists the other side. Beside it, the columns' table may lack ``vertex_id``.
    """
    for item in listed if isinstance(listed, list) else [listed]:
        table = _open(item, options) if isinstance(item, File) else FrameTable(item, KEYWORDS[side])
        if not (table.has_rows or table.names or table.is_text):
            continue
        asked = options.columns("vertex_id")
        if (
            side
            and is_table(rows)
            and not {*folded([*map(str, asked)])} <= {*folded(table.all_names)}
        ):
            asked = []
        if asked:
            yield table, find_columns(table, asked, "vertex_id")
        elif table.width or table.keys:
            yield table, [_id_column(table)]


def _id_column(table: Table) -> int:
    """Return the position of the ids, where the user has not named it."""
    names, places = folded(table.all_names), [*range(table.width), *table.stated_keys]
    for found in (
        [at for at in places if names[at] in (NEO4J_ID, "id")],
        [at for at in places[:1] if _is_likely_id(names[at])],
        [at for at in places if names[at] in _ID_NAMES],
        [at for at in table.stated_keys if _is_likely_id(names[at])],
    ):
        if found:
            return found[0]
    if not has_row_numbers(table) or table.width < 2:
        return 0
    if _is_likely_id(names[1]):
        return 1
    # The unnamed column is a frame's index, or R's row names, which may be the ids themselves.
    rows = [row for row in table.first_rows([0, 1]) if len(row) == 2]
    is_whole = [all(row[at].lstrip("-").isdecimal() for row in rows) for at in (0, 1)]
    if not is_whole[0] or len({row[1] for row in rows}) < len(rows):
        return 0
    if is_whole[1]:
        raise InputError(
            f"{table.name}: the ids could be in the unnamed first column, or in "
            f"{quoted(table.all_names[1])}; {option('vertex_id')} takes its name, or the position 0"
        )
    return int(1 not in table.numeric)


def _open(file: File, options: ReadOptions) -> Table:
    """Return the table in a file of vertices. ``header=False`` applies only to the edges."""
    asked = [*map(str, options.columns("vertex_id"))]
    n_ids = 2 if any(one.isdigit() and int(one) > 0 for one in asked) else 1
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


def _is_header(asked: list[str], row: list[str]) -> bool:
    names = folded(row)
    if {*folded([one for one in asked if not one.isdigit()])} & {*names}:
        return True
    if len(row) > 1 and not row[0] and is_all_text(row[1:]):
        return True
    return any(map(_is_likely_id, names[:1])) or (is_all_text(row) and bool(_ID_NAMES & {*names}))


def _heads_dates(rows: list[list[str]]) -> bool:
    """Return whether the first row is text above a column of dates or booleans."""
    typed = [[bool(re.match(f"{BOOLEAN}|{DATE}", cell)) for cell in row[1:]] for row in rows]
    columns = zip(*typed, strict=False) if len(rows) > 1 and is_all_text(rows[0]) else ()
    return any(not first and all(below) for first, *below in columns)


def _note_doubts(
    source: Source, table: Table, group: Group, side: int, options: ReadOptions
) -> None:
    """Note what would show that the first row is a header, or that other columns hold the ids."""
    names, places = folded(table.all_names), [*range(table.width), *table.stated_keys]
    rows = table.sample if isinstance(table, TextTable) else []
    widths = {len(row[0].split()) for row in rows}
    is_unsplit = len(rows) > 1 and len(widths) == 1 and min(widths) > 1 and not table.names
    if table.header_doubt and options.header is None and not is_unsplit:
        first = table.first_rows(group[:1])[0][0]
        message = (
            f"{table.header_doubt}, and no edge has {quoted(first)}. If it is a header, pass "
            f"{option('vertex_id', first)}. If not, add a header such as id, or pass "
            f"{option('header', False)} if the edges have none either"
        )
        source.suspicions.append(Doubt("first vertex", "graph", message, (side, first)))
    rivals = [at for at in places if at not in group]
    if _is_likely_id(names[group[0]]):
        rivals = [at for at in rivals if _is_likely_id(names[at]) and names[group[0]] != "id"]
    if options.vertex_id is None and (rivals or is_unsplit or source.has_joined_ids):
        shown = quoted(table.all_names[group[0]]) if names[group[0]] else group[0]
        message = (
            f"{table.name}: the ids were read from column {shown}, which has no end of an edge; "
            f"{option('vertex_id')} names the column, columns or index that hold them"
        )
        source.suspicions.append(Doubt("no end listed", "graph", message, side))


def _add_count(source: Source, count: int, side: int, bipartite: bool, induced: bool) -> None:
    given, shape = option(KEYWORDS[side], count), source.shape
    checked_shape(count, count, 0, given)
    if shape is None or induced:
        source.vertex_counts = (
            (source.vertex_counts[0], count) if side else (count, source.vertex_counts[1])
        )
        if any(
            pa.types.is_integer(kind) and count >> (kind.bit_width - 1)
            for kind in source.id_types[side]
        ):
            source.id_types[side].add(pa.int64())
    elif count < shape[side]:
        raise InputError(f"{given} is too few: {source.name} has {shape[side]:,}")
    else:
        n_rows, n_columns = (count if at == side or not bipartite else shape[at] for at in (0, 1))
        source.shape = checked_shape(n_rows, n_columns, shape.base, given)


def _add_table(source: Source, table: Table, group: Group, side: int, options: ReadOptions) -> None:
    source.has_text |= table.is_text
    if not (table.has_rows or table.is_text):
        return
    try:
        source.id_types[side].add(id_type_of(table, group))
        parts = grouped_parts(table, [group], partial(_batch, side), options.n_workers)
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
    return replace(vertex_batch(column.ids(), side), doubts=[*column.doubts])
