"""Tables with one edge in each row: which columns are its ends and its weight."""

from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from distgraph._errors import InputError, option
from distgraph.graph._arrow import text_scalar
from distgraph.graph._doubts import Doubt, Lazy
from distgraph.io._files import File
from distgraph.io._options import ReadOptions
from distgraph.io._source import Batch, Source, bad_weights, quoted, weighted_batch
from distgraph.io.tables import _lookalikes
from distgraph.io.tables._columns import (
    END_NAMES,
    WEIGHT_NAMES,
    find_column,
    folded,
    has_row_numbers,
    id_space,
    listed,
    names_both_ends,
    paired_names,
    repeated_name,
    suggest_two_tables,
)
from distgraph.io.tables._open import open_table
from distgraph.io.tables._partitioned import with_partition_keys
from distgraph.io.tables._table import Table
from distgraph.io.tables._values import ColumnValues, TextColumn

_ENDS = ("source", "target")
_RESULT_HEADERS = (["vertex", "color"], ["vertex", "in_set"])


def plan_edge_file(file: File, options: ReadOptions, parquet: bool) -> Source:
    """Return the plan for reading the edges of a text or Parquet file."""
    own = open_table(file, partial(names_both_ends, options=options), options, 2, parquet)
    table = with_partition_keys(own, file)
    source = Source(file.name, id_types=own.id_types(()), warnings=own.warnings)
    source.medium = "binary" if parquet else "text"
    if not table.has_rows and not table.names:
        if own.is_text:
            source.warnings.append(
                f"{file.name} has no rows, not even a header; any line that starts with # or % "
                "is a comment"
            )
        return source
    if table.names and table.names[:2] in _RESULT_HEADERS and options.source is None:
        source.warnings.append(
            f"{file.name} looks like a result of distgraph, but its rows were read as edges; "
            "keep results apart from inputs"
        )
    return add_edges(source, table, edge_columns(source, table, options, own), options)


def add_edges(source: Source, table: Table, positions: list[int], options: ReadOptions) -> Source:
    """Return ``source``, with the plan for reading these columns as ends and perhaps weights."""
    header = table.names and [table.all_names[at] for at in positions]
    convert = partial(_edge_batch, header)
    source.parts = table.parts(positions, convert, options.n_workers)
    if table.has_rows or not source.id_types:
        source.id_types = table.id_types(positions[:2])
    if table.has_rows:
        source.id_bytes = table.id_bytes(positions[:2]) if options.sizes_ids else 0
        source.expected_entries, source.entries_margin = table.estimate_rows()
    return source


def edge_columns(
    source: Source, table: Table, options: ReadOptions, own: Table | None = None
) -> list[int]:
    """Return the positions of the source, the target and, if there is one to read, the weight.

    This also records in ``source`` what the table says of itself, and any doubts. ``own`` is the
    table without its partition keys.
    """
    own, names = own or table, table.all_names
    if options.header is not None and not own.is_text:
        raise InputError(f"{table.name} is not text, so {option('header')} does not apply")
    chosen = _named_columns(table, options)
    missing = [role for role in _ENDS if role not in chosen]
    is_guessed = len(missing) == 2 and options.format is None
    is_other_kind = is_guessed and _lookalikes.note_other_kind(source, own, options)
    _choose_by_position(table, chosen, missing, source.warnings[-1] if is_other_kind else None)
    source.weighted = options.reads_weights and "weight" in chosen
    positions = [chosen[role] for role in (*_ENDS, "weight")[: 2 + source.weighted]]
    ends = [names[at] for at in positions[:2]]
    source.bipartite = table.bipartite or len({*map(id_space, ends)}) > 1
    source.header = tuple(folded(ends) if missing else ()) if table.names else None
    bipartite = source.bipartite or options.bipartite
    if len(missing) == 2 and not is_other_kind:
        _lookalikes.note_other_ends(source, table, positions, bipartite)
    has_two_parts = _lookalikes.note_two_part_ids(source, table, bipartite)
    if table.names and suggest_two_tables(*ends) and not (bipartite or has_two_parts):
        message = (
            f"{table.name}: the id columns look like two tables, yet share ids, which are taken as "
            f"the same vertex. To link one table to the other, pass {option('bipartite', True)}"
        )
        source.suspicions.append(Doubt("shared ids", "match", message))
    if options.weight is None:
        _note_unused_numbers(source, table, positions)
    return positions


def _named_columns(table: Table, options: ReadOptions) -> dict[str, int]:
    """Return the position of each role that the user or a usual name gives a column."""
    chosen = {
        role: find_column(table, column, role)
        for role in (*_ENDS, "weight")
        if (column := getattr(options, role)) is not None and not isinstance(column, bool)
    }
    if len(set(chosen.values())) < len(chosen):
        raise InputError(
            f"{table.name}: {option('source')}, {option('target')} and {option('weight')} must "
            "name different columns"
        )
    names = folded(table.all_names)
    if table.names is None:
        # Prose may hold the usual words too, so a comment counts only if it starts with two ends.
        is_header = table.comment and (0, 1) in paired_names(table.comment)
        own = ["", "", *names[2 : table.width]] if is_header else []
        names[: table.width] = own or [""] * table.width
    chosen = _with_usual_names(table, chosen, names[: table.width])
    with_keys = _with_usual_names(table, chosen, names) if table.keys else chosen
    return with_keys if with_keys.keys() >= {*_ENDS} else chosen


def _with_usual_names(table: Table, chosen: dict[str, int], names: list[str]) -> dict[str, int]:
    """Return ``chosen``, with a free column of a usual name for each other role that has one."""
    # Prefer a complete pair: beside `from` and `to`, a `source` column is not an end of the edge.
    pairs = sorted(END_NAMES, key=lambda pair: not set(pair) <= set(names))
    (sources, targets), chosen = zip(*pairs, strict=True), dict(chosen)
    for role, usual in (("source", sources), ("target", targets), ("weight", WEIGHT_NAMES)):
        free = [
            name for name in usual if name in names and names.index(name) not in chosen.values()
        ]
        if free and role not in chosen:
            if names.count(free[0]) > 1:
                raise repeated_name(table, free[0], role)
            chosen[role] = names.index(free[0])
    return chosen


def _choose_by_position(
    table: Table, chosen: dict[str, int], missing: list[str], doubt: str | None
) -> None:
    """Add the missing roles to ``chosen``. If that is not possible, raise ``doubt`` if given."""
    numbered = table.width > 2 and has_row_numbers(table)
    is_weight_given = chosen.get("weight", 0) > 1
    spare = [at for at in range(numbered, table.width) if at not in chosen.values()]
    is_wide = table.names is not None and table.width - numbered > 3
    if missing and is_wide and not (is_weight_given and paired_names(table.all_names) == [(0, 1)]):
        raise InputError(
            doubt
            or f"{table.name}: cannot tell which of the columns {listed(table.names or ())} are "
            f"the ends of an edge; name them with {option('source')} and {option('target')}"
        )
    if len(spare) < len(missing):
        spare[:0] = (at for at in table.stated_keys if at not in chosen.values())
    if len(spare) < len(missing):
        raise InputError(
            f"{table.name}: an edge needs two columns of ids"
            + f"; {option('separator')} names what divides them" * table.is_text
        )
    chosen.update(zip(missing, spare, strict=False))
    if table.names is None and table.width > 2 and 2 not in chosen.values():
        chosen.setdefault("weight", 2)


def _note_unused_numbers(source: Source, table: Table, positions: list[int]) -> None:
    names = table.all_names
    unused = [
        at for at in table.numeric if at not in positions and (not table.names or names[at].strip())
    ]
    if unused:
        labels = [quoted(name) if name else at for at, name in enumerate(names)]
        used = "every weight is 1"
        if source.weighted:
            used = f"the weights are column {labels[positions[2]]}"
        message = (
            f"{table.name}: {used}, and the numbers in column {labels[unused[0]]} are unused; "
            f"{option('weight')} chooses the column"
        )
        is_by_position = table.comment and positions[2:] == [2]
        source.doubts.append(Doubt("unused", "scores" if is_by_position else "match", message))


def _edge_batch(header: list[str] | None, *columns: ColumnValues) -> Batch:
    """Return the batch of edges in two columns of ids and, if given, a column of weights."""
    sources, targets, *weights = columns
    batch = Batch(sources.ids(), targets.ids())
    if weights:
        values, ambiguity = weights[0].numbers("weight")
        if ambiguity:
            batch.doubts.append(bad_weights(ambiguity))
        else:
            batch = weighted_batch(batch.sources, batch.targets, values, weights[0].bad_weight)
    if isinstance(sources, TextColumn):
        if header and (row := _first_row_like(header, batch)) is not None:
            batch.doubts.append(Doubt("header", "graph", Lazy(_repeated_header, sources, row)))
        batch.doubts += sources.cells.fields.doubts
    return batch


def _first_row_like(header: list[str], batch: Batch) -> int | None:
    ends: tuple[Any, Any] = batch.sources, batch.targets
    if not all(isinstance(ids, pa.Array) for ids in ends) or (header[2:] and not batch.doubts):
        return None
    rows = pc.indices_nonzero(pc.equal(ends[0], text_scalar(header[0])))
    same = rows.filter(pc.equal(ends[1].take(rows), text_scalar(header[1])))
    return same[0].as_py() if len(same) else None


def _repeated_header(sources: TextColumn, row: int) -> str:
    return (
        f"{sources.cells.file_line(row)} repeats the header, and was read as an edge; "
        "remove it, or pass the files that were joined one by one"
    )
