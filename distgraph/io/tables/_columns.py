"""Finding a table's columns by their names, and what the names say of them."""

import re
from collections.abc import Sequence
from itertools import combinations

from distgraph._errors import InputError, option
from distgraph.io._options import Column, ReadOptions
from distgraph.io._source import quoted
from distgraph.io.tables._table import Table

END_NAMES = ((":start_id", ":end_id"), ("source", "target"), ("src", "dst"), ("from", "to"))
WEIGHT_NAMES = ("weight", "score", "value", "similarity")
COST_NAMES = ("cost", "distance")
NEO4J_ID = ":id"
_NEO4J_IDS = re.compile(r"(?i).*(:(?:start_|end_)?id)(?:\((.*)\))?(?:\{.*\})?")
_NEO4J_TYPE = re.compile(r":(int|long|short|byte|float|double|boolean|string|date\w*)$")
_TWO_ENDS = (
    *END_NAMES, ("l", "r"), ("left", "right"), ("x", "y"), ("ltable", "rtable"), ("a", "b"),
    ("0", "1"), ("1", "2"), ("u", "v"), ("i", "j"), ("start", "end"), ("head", "tail"),
    ("first", "second"),
)  # fmt: skip
_MOST_COMPARED = 100


def folded(names: Sequence[str]) -> list[str]:
    """Return the names trimmed and case-folded, for comparison.

    Neo4j's ``name:START_ID(Space)`` becomes ``:start_id``, and its ``name:float`` becomes ``name``.
    """
    plain = (name.strip().casefold() for name in names)
    return [
        found[1] if (found := _NEO4J_IDS.fullmatch(name)) else _NEO4J_TYPE.sub("", name)
        for name in plain
    ]


def id_space(name: str) -> str | None:
    """Return the group of ids that a name in Neo4j's form gives in brackets, if it does."""
    return found[2] if (found := _NEO4J_IDS.fullmatch(name.strip())) else None


def names_both_ends(row: Sequence[str], options: ReadOptions) -> bool:
    """Return whether a row has the column names that the user gave, or else the usual ones."""
    names = set(folded(row))
    asked = [
        column
        for role in ("source", "target", "weight")
        for column in options.columns(role)
        if isinstance(column, str) and not column.isdigit()
    ]
    if [*row] in options.known_headers:
        return True
    if asked:
        return names.issuperset(folded(asked))
    return all(names.intersection(usual) for usual in zip(*END_NAMES, strict=True))


def find_column(table: Table, column: Column, role: str) -> int:
    """Return the position of the column that the option ``role`` chooses.

    ``column`` is tried as an exact name, then as a name in any case, then as a position from 0. The
    table's keys count too, but only by name.
    """
    names = table.all_names
    if isinstance(column, str) and (column.strip() or table.names):
        for candidates, wanted in ((names, column), (folded(names), folded([column])[0])):
            if candidates.count(wanted) > 1:
                raise repeated_name(table, column, role)
            if wanted in candidates:
                return candidates.index(wanted)
    if re.fullmatch(r"[0-9]{1,9}", str(column)) and int(column) < table.width:
        return int(column)
    shown = table.names or table.comment
    has = (
        f"the columns are {listed(shown)}" if shown else f"there are {table.width}, with no header"
    )
    advice = f"{option(role)} takes a name, or a position from 0"
    raise InputError(f"{table.name}: no column {quoted(column)}; {has}; {advice}")


def find_columns(table: Table, columns: Sequence[Column], role: str) -> list[int]:
    """Return what `find_column` does for each of several columns."""
    return [find_column(table, column, role) for column in columns]


def has_row_numbers(table: Table) -> bool:
    """Return whether the first column is unnamed, as the row numbers of pandas and R are."""
    return bool(table.names) and table.all_names[0].strip() in ("", "Unnamed: 0")


def paired_names(names: Sequence[str]) -> list[tuple[int, int]]:
    """Return the positions of names that differ only in a mark, like ``id1`` and ``id2``."""
    words = [*map(words_in, names[:_MOST_COMPARED])]
    pairs = combinations(range(len(words)), 2)
    return [(one, other) for one, other in pairs if _differ(words[one], words[other])]


def repeated_name(table: Table, name: str, role: str) -> InputError:
    """Return the error for a name that does not tell which column is meant."""
    advice = f"give a position with {option(role)}"
    return InputError(f"{table.name}: several columns are named {quoted(name)}; {advice}")


def listed(names: Sequence[str]) -> str:
    """Return the first names for a message."""
    return ", ".join(map(quoted, names[:30])) + (", ..." if len(names) > 30 else "")


def words_in(name: str) -> list[str]:
    """Return the words and numbers in a column's name, in lower case."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def _differ(one: list[str], other: list[str]) -> bool:
    """Return whether two lists of words differ in one place only, and there by a pair of marks."""
    differences = [pair for pair in zip(one, other, strict=False) if pair[0] != pair[1]]
    is_close = len(one) == len(other) and len(differences) == 1
    return is_close and (differences[0] in _TWO_ENDS or differences[0][::-1] in _TWO_ENDS)
