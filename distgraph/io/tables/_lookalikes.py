"""Tables that would read as edge lists, but were probably meant otherwise.

Each is refused with the likely cause. Only the first rows are looked at.
"""

import shlex
from collections import Counter
from collections.abc import Sequence

import numpy as np

from distgraph._errors import InputError, option, spelt
from distgraph.graph._doubts import Doubt
from distgraph.io._options import ReadOptions
from distgraph.io._source import Source, quoted
from distgraph.io.tables._columns import (
    COST_NAMES,
    WEIGHT_NAMES,
    folded,
    has_row_numbers,
    listed,
    paired_names,
    words_in,
)
from distgraph.io.tables._frames import FrameTable
from distgraph.io.tables._joined import Group
from distgraph.io.tables._table import Table
from distgraph.io.tables._text import TextTable
from distgraph.io.text._sniff import Row, is_all_text

_WIDEST_EDGE_LIST = 20
_RESULT_HEADERS = (["vertex", "color"], ["vertex", "in_set"])
_QUALIFIERS = (("source_dataset_l", "source_dataset_r"), ("fid1", "fid2"), ("fid", "fid"))
"""In these columns Splink says which table an id is from, and PLINK and KING which family."""
_BANDS, _BUCKETS = {"band", "table"}, {"hash", "bucket", "signature", "sig", "key", "minhash"}
_ENDS = f"{option('source')} and {option('target')}"
_AS_EDGES = f"If its rows are edges, name their ends with {_ENDS}"


def refuse_other_kind(source: Source, table: Table, options: ReadOptions) -> None:
    """Raise if a table seems to be no plain list of edges, or note in ``source`` a suspicion."""
    rows = table.sample if isinstance(table, TextTable) else []
    if table.all_names[:2] in _RESULT_HEADERS:
        raise InputError(
            f"{table.name} looks like a result of distgraph; keep results apart from inputs. "
            + _AS_EDGES
        )
    if _is_matrix(table, rows):
        raise InputError(
            f"{table.name} looks like an adjacency matrix; pass it as a NumPy array, or save it in "
            f"Matrix Market format. {_AS_EDGES}"
        )
    if table.names or not rows:
        return
    if options.header is None and _may_be_counts(rows):
        message = (
            f"{table.name}: the first row, {' '.join(rows[0])}, looks like counts of vertices and "
            f"edges; {option('header', True)} skips it, and {option('header', False)} keeps it"
        )
        if len(rows[0]) < min(map(len, rows[1:])) or len(rows[0]) == 1:
            raise InputError(message)
        source.suspicions.append(Doubt("counts", "graph", message, int(rows[0][-1])))
    if _is_adjacency_list(rows):
        raise InputError(
            f"{table.name} looks like an adjacency list; load it with NetworkX, or pass "
            f"{option('format', 'metis')} for METIS. {_AS_EDGES}"
        )


def refuse_other_ends(table: Table, positions: list[int], bipartite: bool) -> None:
    """Raise if the ends were chosen by position, though two other columns are more alike."""
    names, ends = table.all_names, (positions[0], positions[1])
    pairs = [pair for pair in paired_names(names[: table.width]) if not {*pair} & {*positions[2:]}]
    pairs = pairs or paired_names(table.comment or ())
    texts = [at for at in range(table.width) if at not in table.numeric]
    if not pairs and not bipartite and len({*ends} & {*texts}) == 1 and len(texts) == 2:
        pairs = [(texts[0], texts[1])] if table.has_rows and ends[0] not in texts else []
    labels = [quoted(name) if name else str(at) for at, name in enumerate(names)]
    taken = f"{table.name}: the ends of an edge could be {' and '.join(labels[at] for at in ends)}"
    if pairs and ends not in pairs:
        other = " and ".join(labels[at] for at in pairs[0])
        raise InputError(f"{taken}, but {other} look more alike; name the ends with {_ENDS}")
    index = [at for at in table.stated_keys if at not in ends and isinstance(table, FrameTable)]
    if len(index) > 1 and not pairs:
        levels = listed([names[at] for at in index])
        raise InputError(f"{taken}, or the index's levels {levels}; name the ends with {_ENDS}")


def refuse_partial_ids(
    table: Table, groups: Sequence[Group], bipartite: bool, is_guessed: bool
) -> None:
    """Raise if an id is plainly unique only together with another column, which is unused."""
    names, (source, *_), (target, *_) = table.all_names, *groups[:2]
    plain = folded(names)
    if len(groups[0]) + len(groups[1]) > 2:
        return
    for qualifiers in _QUALIFIERS:
        if {*qualifiers} <= {*plain}:
            one, other = map(plain.index, qualifiers)
            rows = table.first_rows([one, other, source, target])
            sides = [{row[side] for row in rows if len(row) == 4} for side in (0, 1)]
            is_needed = max(map(len, sides if bipartite else [sides[0] | sides[1]])) > 1
            if is_guessed or not rows or (is_needed and any(row[:2] != row[2:] for row in rows)):
                ids = [at for pair in paired_names(names) if one not in pair for at in pair]
                source, target = ids[:2] if is_guessed and ids else (source, target)
                _refuse_without(table, source=[one, source], target=[other, target])
    words = [{*words_in(name)} for name in names]
    bands = [at for at, own in enumerate(words) if own & _BANDS and not own & _BUCKETS]
    buckets = [at for at, own in enumerate(words) if own & _BUCKETS]
    documents = [at for at in (source, target, *range(table.width)) if at not in bands + buckets]
    if bands and buckets and documents and {source, target} & {bands[0], buckets[0]}:
        _refuse_without(table, source=documents[:1], target=[bands[0], buckets[0]])
    has_third = is_guessed and table.names and len(groups) == 2 and table.width == target + 2
    is_weight = has_third and plain[target + 1] in (*WEIGHT_NAMES, *COST_NAMES)
    if (
        has_third
        and not is_weight
        and _is_keyed_by_two(table.first_rows([source, target, target + 1]))
    ):
        _refuse_without(table, source=[source], target=[target, target + 1])


def _is_keyed_by_two(rows: list[Row]) -> bool:
    """Return whether every first id meets every second, with an id of its own in a third column."""
    rows = [row for row in rows if len(row) == 3 and row[0] != rows[-1][0]]
    seconds = Counter(row[1] for row in rows)
    is_grid = len(seconds) > 1 and {*seconds.values()} == {len({row[0] for row in rows})}
    return is_grid and len(rows) > 2 * len(seconds) and not any("." in row[2] for row in rows)


def _refuse_without(table: Table, **roles: list[int]) -> None:
    names = {role: [table.all_names[at] for at in group] for role, group in roles.items()}
    in_python = ", ".join(f"{role}={own if own[1:] else own[0]!r}" for role, own in names.items())
    flags = " ".join(f"--{role} {shlex.quote(one)}" for role, own in names.items() for one in own)
    raise InputError(
        f"{table.name}: an id seems to be unique only together with {quoted(names['target'][0])}. "
        f"Name all the columns of each end, as in {spelt(in_python, flags)}"
    )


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
    if len(rows[0]) == 1 < len(rows[-1]):
        return _is_count(rows[0][0])
    first, ids = rows[0], [cell for row in rows[1:] for cell in row[:2]]
    if not ids or len(first) > 3 or not all(map(_is_count, first)):
        return False
    if not all(map(_is_count, ids)):
        return len(first) < min(map(len, rows[1:]))
    return max(map(int, ids)) <= max(map(int, first[:2]))


def _is_count(cell: str) -> bool:
    return cell.isascii() and cell.isdigit() and len(cell) < 19
