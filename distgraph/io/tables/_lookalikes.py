"""Tables that read as edge lists, but were probably meant otherwise.

Each keeps its documented reading, and gets one message with the likely cause. Only the first rows
are looked at.
"""

import numpy as np

from distgraph._errors import InputError, option
from distgraph.graph._doubts import Doubt
from distgraph.io._options import ReadOptions
from distgraph.io._source import Source, quoted
from distgraph.io.tables._columns import folded, has_row_numbers, paired_names
from distgraph.io.tables._table import Table
from distgraph.io.tables._text import TextTable
from distgraph.io.text._sniff import Row, is_all_text

_WIDEST_EDGE_LIST = 20
_TABLE_NAMES = ("source_dataset_l", "source_dataset_r")
"""In these columns, Splink says from which table each id comes."""
_AS_EDGES = f"If its rows are edges, say so with {option('source')} and {option('target')}"


def note_other_kind(source: Source, table: Table, options: ReadOptions) -> bool:
    """Return whether a table seems to be no plain list of edges, which ``source`` then warns of.

    Raise that message instead if the first rows cannot be read as edges.
    """
    rows = table.sample if isinstance(table, TextTable) else []
    doubt = None
    if _is_matrix(table, rows):
        doubt = (
            f"{table.name} looks like an adjacency matrix, but is read as a list of edges; pass it "
            f"as a NumPy array, or save it in Matrix Market format. {_AS_EDGES}"
        )
    elif table.names is None and rows:
        if options.header is None and _may_be_counts(rows):
            counts = _counts_message(table.name, rows[0])
            source.suspicions.append(Doubt("counts", "graph", counts, int(rows[0][-1])))
            doubt = counts if len(rows[0]) < min(map(len, rows[1:])) else None
        if not doubt and _is_adjacency_list(rows):
            doubt = (
                f"{table.name} looks like an adjacency list, but is read as one edge a line; load "
                f"it with NetworkX, or pass {option('format', 'metis')} for METIS. {_AS_EDGES}"
            )
    if doubt:
        if any(not 2 <= len(row) <= table.width for row in rows):
            raise InputError(doubt)
        source.warnings[:], source.suspicions = [doubt], []
    return doubt is not None


def note_other_ends(source: Source, table: Table, positions: list[int], bipartite: bool) -> None:
    """Warn if the ends were chosen by position, though two other columns are more alike."""
    names, ends = table.all_names, (positions[0], positions[1])
    pairs = [pair for pair in paired_names(names[: table.width]) if not {*pair} & {*positions[2:]}]
    pairs = pairs or paired_names(table.comment or ())
    texts = [at for at in range(table.width) if at not in table.numeric]
    if not pairs and not bipartite and len({*ends} & {*texts}) == 1 and len(texts) == 2:
        pairs = [(texts[0], texts[1])] if table.has_rows and ends[0] not in texts else []
    if pairs and ends not in pairs:
        labels = [quoted(name) if name else str(at) for at, name in enumerate(names)]
        taken, other = (" and ".join(labels[at] for at in pair) for pair in (ends, pairs[0]))
        source.warnings.append(
            f"{table.name}: the columns {taken} were taken as the ends of an edge, but {other} "
            f"look more alike; name the ends with {option('source')} and {option('target')}"
        )


def note_two_part_ids(source: Source, table: Table, bipartite: bool) -> bool:
    """Return whether ids come from several tables, which ``source`` then warns of."""
    names = folded(table.all_names)
    if {*_TABLE_NAMES} <= {*names}:
        rows = table.first_rows([*map(names.index, _TABLE_NAMES)])
        sides = [{row[side] for row in rows if len(row) == 2} for side in (0, 1)]
        if not rows or max(map(len, sides if bipartite else [sides[0] | sides[1]])) > 1:
            source.warnings.append(
                f"{table.name}: source_dataset_l and source_dataset_r name several tables, but "
                "equal ids are taken as one vertex; join each table's name to its ids, or for one "
                f"table on each side pass {option('bipartite', True)}"
            )
            return True
    return False


def _is_matrix(table: Table, rows: list[Row]) -> bool:
    """Return whether a table is a square of numbers, perhaps with labels, and unlike few edges."""
    if len(rows) > 2 and (table.names or is_all_text(rows[0]) or len(rows[0]) < table.width):
        top, body = (table.names, rows) if table.names else (rows[0], rows[1:])
        labels = top[1 - table.width :]
        if [row[0] for row in body] == labels[: len(body)] and not is_all_text(body[0][1:]):
            return True
    first = int(has_row_numbers(table) or 0 not in table.numeric)
    columns = range(first, table.width)
    if len(columns) < 3 or not {*columns} <= {*table.numeric}:
        return False
    if len(columns) > _WIDEST_EDGE_LIST and not table.names:
        return True
    if (len(rows) or table.estimate_rows()[0]) != len(columns):
        return False
    if table.stated_keys:
        return True
    square = table.first_rows(columns)
    if {*map(len, square)} != {len(columns)}:
        return False
    cells = np.array(square)
    is_even = len({*cells.diagonal()}) == 1
    is_plain = bool((cells == cells.T).all()) or len(np.unique(cells)) == 2
    # A few edges can show one of these signs by chance.
    return is_even + is_plain > (len(columns) <= 4)


def _is_adjacency_list(rows: list[Row]) -> bool:
    """Return whether each row seems to be a different vertex, followed by its neighbours."""
    firsts, widths = {row[0].rstrip(":") for row in rows}, {*map(len, rows)}
    others = {cell for row in rows for cell in row[1:]}
    if len(firsts) < len(rows) or max(widths) < 3 or len({*map(str.isdigit, firsts | others)}) > 1:
        return False
    ids = firsts.union(*(row[1:2] for row in rows))
    are_ids = others <= ids and all(len({*row}) == len(row) for row in rows)
    return len(widths) > 2 or (are_ids and (len(widths) > 1 or min(*widths, len(rows)) > 3))


def _may_be_counts(rows: list[Row]) -> bool:
    """Return whether the first row could give the number of vertices, and perhaps of edges."""
    first, ids = rows[0], [cell for row in rows[1:] for cell in row[:2]]
    if not ids or len(first) > 3 or not all(map(_is_count, first)):
        return False
    if not all(map(_is_count, ids)):
        return len(first) < min(map(len, rows[1:]))
    return max(map(int, ids)) <= max(map(int, first[:2]))


def _is_count(cell: str) -> bool:
    return cell.isascii() and cell.isdigit() and len(cell) < 19


def _counts_message(name: str, row: Row) -> str:
    return (
        f"{name}: the first row, {' '.join(row)}, looks like counts of vertices and edges, but is "
        f"read as an edge; {option('header', True)} skips it, and {option('header', False)} "
        "keeps it"
    )
