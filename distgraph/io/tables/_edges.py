"""Tables with one edge in each row: which columns are its ends and its weight."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import chain

from distgraph._errors import InputError, option
from distgraph.graph._doubts import TWO_TABLES, Doubt
from distgraph.io._files import File
from distgraph.io._options import ReadOptions
from distgraph.io._source import Batch, Source, bad_weights, quoted, weighted_batch
from distgraph.io.tables import _lookalikes
from distgraph.io.tables._columns import (
    COST_NAMES,
    END_NAMES,
    WEIGHT_NAMES,
    find_columns,
    folded,
    has_row_numbers,
    id_space,
    listed,
    names_both_ends,
    paired_names,
    repeated_name,
)
from distgraph.io.tables._joined import Group, grouped_parts, id_type_of
from distgraph.io.tables._open import open_table
from distgraph.io.tables._partitioned import with_partition_keys
from distgraph.io.tables._table import Table
from distgraph.io.tables._values import ColumnValues

_ENDS = ("source", "target")
_UNIX_TIME = re.compile(r"\d{9,10}(\d{3})?(\.\d+)?")
_Roles = dict[str, Group]


def plan_edge_file(file: File, options: ReadOptions, parquet: bool) -> Source:
    """Return the plan for reading the edges of a text or Parquet file."""
    own = open_table(file, partial(names_both_ends, options=options), options, 2, parquet)
    table = with_partition_keys(own, file)
    source = Source(file.name, medium="binary" if parquet else "text", has_text=own.is_text)
    source.names = own.names if own.is_text else None
    if not table.has_rows and not table.names:
        return source
    return add_edges(source, table, edge_columns(source, table, options, own), options)


def add_edges(
    source: Source, table: Table, groups: Sequence[Group], options: ReadOptions
) -> Source:
    """Return ``source``, with the plan for reading these columns as ends and perhaps weights."""
    source.parts = grouped_parts(table, groups, _edge_batch, options.n_workers)
    source.has_joined_ids = len(groups[0]) + len(groups[1]) > 2
    if table.has_rows or source.medium == "memory":
        for types, group in zip(source.id_types, groups, strict=False):
            types.add(id_type_of(table, group))
    if table.has_rows:
        source.weight_types = {table.float_type(at) for (at,) in groups[2:]}
        source.id_bytes = table.id_bytes([*groups[0], *groups[1]]) if options.sizes_ids else 0
        source.expected_entries, source.entries_margin = table.estimate_rows()
    return source


def edge_columns(
    source: Source, table: Table, options: ReadOptions, own: Table | None = None
) -> list[Group]:
    """Return the columns of the source, the target and, if there is one to read, the weight.

    Raise if they are in doubt. Record in ``source`` what the table says of itself, and the doubts
    that concern only some jobs. ``own`` is the table without its partition keys.
    """
    own, names = own or table, table.all_names
    if options.header is not None and not own.is_text:
        raise InputError(f"{table.name} is not text, so {option('header')} does not apply")
    chosen = _named_columns(table, options)
    has_named_weight, missing = "weight" in chosen, [role for role in _ENDS if role not in chosen]
    if len(missing) == 2 and options.format is None:
        _lookalikes.refuse_other_kind(source, own, options)
    if own.header_doubt:
        raise InputError(
            f"{own.header_doubt}; pass {option('header', True)} if it names the columns, and "
            f"{option('header', False)} if it is an edge"
        )
    _choose_by_position(table, chosen, missing)
    source.weighted = options.reads_weights and "weight" in chosen
    groups = [chosen[role] for role in (*_ENDS, "weight")[: 2 + source.weighted]]
    ends = [":".join(names[at] for at in group) for group in groups[:2]]
    source.bipartite = table.bipartite or len({*map(id_space, ends)}) > 1
    source.guessed_ends = tuple(folded(ends) if missing else ()) if table.names else None
    bipartite = source.bipartite or bool(options.bipartite)
    _lookalikes.refuse_partial_ids(table, groups, bipartite, is_guessed=len(missing) == 2)
    if len(missing) == 2:
        _lookalikes.refuse_other_ends(table, [at for (at,) in groups], bipartite)
    if table.names and options.bipartite is None and not _name_one_table(*folded(ends)):
        message = (
            f"{table.name}: the columns {quoted(ends[0])} and {quoted(ends[1])} share ids, so they "
            f"could be of one table or of two. Pass {option('bipartite', True)} to link two, or "
            f"{option('bipartite', False)} if equal ids are the same vertex"
        )
        source.suspicions.append(Doubt(TWO_TABLES, "match", message))
    if isinstance(options.weight, bool | None) and options.reads_weights:
        source.doubts += _doubts_of_weights(table, groups, has_named_weight, options)
    return groups


def _named_columns(table: Table, options: ReadOptions) -> _Roles:
    """Return the columns of each role that the user or a usual name gives any."""
    chosen: _Roles = {
        role: find_columns(table, columns, role)
        for role in (*_ENDS, "weight")
        if (columns := options.columns(role))
    }
    ends = {*chosen.get("source", ()), *chosen.get("target", ())}
    if len({*map(tuple, chosen.values())}) < len(chosen) or ends & {*chosen.get("weight", ())}:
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
    weights = (*COST_NAMES, *WEIGHT_NAMES) if options.costs else WEIGHT_NAMES
    chosen = _with_usual_names(table, chosen, names[: table.width], weights)
    with_keys = _with_usual_names(table, chosen, names, weights) if table.keys else chosen
    return with_keys if with_keys.keys() >= {*_ENDS} else chosen


def _with_usual_names(
    table: Table, chosen: _Roles, names: list[str], weights: Sequence[str]
) -> _Roles:
    """Return ``chosen``, with a free column of a usual name for each other role that has one."""
    # Prefer a complete pair: beside `from` and `to`, a `source` column is not an end of the edge.
    pairs = sorted(END_NAMES, key=lambda pair: not set(pair) <= set(names))
    (sources, targets), chosen = zip(*pairs, strict=True), dict(chosen)
    for role, usual in (("source", sources), ("target", targets), ("weight", weights)):
        taken = {*chain(*chosen.values())}
        free = [name for name in usual if name in names and names.index(name) not in taken]
        if free and role not in chosen:
            if names.count(free[0]) > 1:
                raise repeated_name(table, free[0], role)
            chosen[role] = [names.index(free[0])]
    return chosen


def _choose_by_position(table: Table, chosen: _Roles, missing: list[str]) -> None:
    """Add the missing roles to ``chosen``, or raise if their columns cannot be told."""
    numbered, taken = table.width > 2 and has_row_numbers(table), {*chain(*chosen.values())}
    is_weight_given = chosen.get("weight", [0])[0] > 1
    spare = [at for at in range(numbered, table.width) if at not in taken]
    is_wide = table.names is not None and table.width - numbered > 3
    if missing and is_wide and not (is_weight_given and paired_names(table.all_names) == [(0, 1)]):
        index = [table.all_names[at] for at in table.stated_keys]
        raise InputError(
            f"{table.name}: cannot tell which of the columns {listed(table.names or ())}"
            + (f", or of the index {listed(index)}," if index else "")
            + f" are the ends of an edge; name them with {option('source')} and {option('target')}"
        )
    if len(spare) < len(missing):
        spare[:0] = (at for at in table.stated_keys if at not in taken)
    if len(spare) < len(missing):
        advice = f"; {option('separator')} names what divides them" if table.is_text else ""
        raise InputError(f"{table.name}: an edge needs two columns of ids{advice}")
    chosen.update((role, [at]) for role, at in zip(missing, spare, strict=False))
    if table.names is None and table.width > 2 and 2 not in chain(*chosen.values()):
        chosen.setdefault("weight", [2])


def _name_one_table(one: str, other: str) -> bool:
    """Return whether two folded names are the usual ones, or differ only in a number."""
    sources, targets = zip(*END_NAMES, strict=True)
    is_usual = any(a in sources and b in targets for a, b in ((one, other), (other, one)))
    return is_usual or re.split(r"\d+", one) == re.split(r"\d+", other)


def _doubts_of_weights(
    table: Table, groups: Sequence[Group], is_named: bool, options: ReadOptions
) -> list[Doubt]:
    """Return the doubts about weights that the user has not named: another column may hold them."""
    names, used = table.all_names, {*chain(*groups)}
    unused = [
        at for at in range(has_row_numbers(table), table.width)
        if at not in used and (at in table.numeric or folded(names)[at] in COST_NAMES)
    ]  # fmt: skip
    if not table.names and groups[2:] == [[2]]:  # SNAP and KONECT put a time after the weight.
        times = [
            at for at in unused if all(map(_UNIX_TIME.fullmatch, chain(*table.first_rows([at]))))
        ]
        unused = [at for at in unused if at not in times]
    if is_named:
        unused = [at for at in unused if folded(names)[at] in COST_NAMES and not options.costs]
    if not unused:
        return []
    shown = quoted(names[unused[0]]) if names[unused[0]] else unused[0]
    message = (
        f"{table.name}: the numbers in column {shown} are unused, and may be the weights. "
        f"{option('weight')} names their column, and {option('weight', False)} reads none"
    )
    return [Doubt("unused numbers", "minimize" if is_named else "scores", message)]


def _edge_batch(sources: ColumnValues, targets: ColumnValues, *weights: ColumnValues) -> Batch:
    """Return the batch of edges in two columns of ids and, if given, a column of weights."""
    batch = Batch(sources.ids(), targets.ids())
    if weights:
        values, ambiguity = weights[0].numbers("weight")
        if ambiguity:
            batch.doubts.append(bad_weights(ambiguity))
        else:
            batch = weighted_batch(batch.sources, batch.targets, values, weights[0].bad_weight)
    batch.doubts += sources.doubts
    return batch
