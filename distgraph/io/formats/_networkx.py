"""NetworkX's graphs, and the edge lists that it writes, with a dict of attributes on each line."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import islice
from numbers import Real
from operator import methodcaller
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distgraph._errors import InputError, option
from distgraph.graph._arrow import to_mask
from distgraph.graph._doubts import Doubt
from distgraph.io._options import ReadOptions
from distgraph.io._source import (
    UNTYPED,
    Batch,
    Parts,
    Source,
    bad_weight,
    quoted,
    vertex_batch,
    weighted_batch,
)
from distgraph.io.tables._arrays import as_arrow
from distgraph.io.tables._columns import COST_NAMES
from distgraph.io.tables._edges import add_edges
from distgraph.io.tables._frames import LooseColumns
from distgraph.io.tables._values import ArrowColumn, TextColumn, id_type
from distgraph.io.text._chunks import TextFile
from distgraph.io.text._parse import range_pieces, require_widths
from distgraph.io.text._tokenizer import Cells, Dialect, Fields, parse_decimals

_NAME = "the NetworkX graph"
_LINE = re.compile(r"""[^{]+?([ \t,;|])\{(['"].*)?\}\s*$""")
_NUMERIC_ATTRIBUTE = re.compile(r"""['"]([^'"]+)['"]:\s*(?:\w+\.\w+\()?[-+.\d]""")
_FIRST_LINES = 100
_MOST_FIELDS = 1000
"""A dict's blanks split a line too, so a row may have any number of fields."""


def plan_graph(graph: Any, options: ReadOptions) -> Source:
    """Return the plan for reading a NetworkX graph. An edge without the attribute weighs 1."""
    sources, targets, attributes = (
        zip(*graph.edges(data=True), strict=True) if graph.size() else ((), (), ())
    )
    present = set().union(*attributes) if options.reads_weights else set()
    attribute, doubts = _attribute(_NAME, present, _numeric(attributes[:_FIRST_LINES]), options)
    # NetworkX's own functions are passed "weight" for graphs that have no attributes.
    if (
        sources
        and attribute == options.weight
        and attribute not in present
        and (present or attribute != "weight")
    ):
        raise InputError(_absent(_NAME, attribute))
    sides = [tuple(graph)]
    if options.bipartite:
        sides, sources, targets = _by_side(graph, sources, targets)
    source = Source(
        _NAME, weighted=attribute in present, medium="memory", is_directed=False, doubts=doubts
    )
    columns, vertices = [sources, targets], []
    for side, nodes in enumerate(sides):
        if not all(issubclass(kind, int | np.integer) for kind in set(map(type, nodes))):
            if len({*(nodes := tuple(map(str, nodes)))}) < len(sides[side]):
                raise InputError(
                    f"{_NAME} has different nodes that are written alike; relabel them"
                )
            for end in [side] if options.bipartite else [0, 1]:
                columns[end] = tuple(map(str, columns[end]))
        vertices.append(as_arrow(nodes, _NAME))
    if source.weighted:
        columns.append(tuple(map(methodcaller("get", attribute, 1.0), attributes)))
    add_edges(source, LooseColumns(columns, _NAME), [[at] for at in range(len(columns))], options)
    source.id_types = tuple({id_type(ids.type, _NAME)} for ids in (vertices[0], vertices[-1]))
    batches = [vertex_batch(ArrowColumn(ids, _NAME).ids(), at) for at, ids in enumerate(vertices)]
    source.parts = source.parts.joined(Parts(in_memory=[] if options.induced else batches))
    return source


def _by_side(graph: Any, sources: Any, targets: Any) -> tuple[list[Any], Any, Any]:
    """Return the nodes of each side, and the edges' ends among the rows and among the columns."""
    side_of = dict(graph.nodes(data="bipartite"))
    pairs = [(u, v) if side_of[v] else (v, u) for u, v in zip(sources, targets, strict=True)]
    if not {*side_of.values()} <= {0, 1} or any(side_of[u] == side_of[v] for u, v in pairs):
        raise InputError(
            f"to give {_NAME} two sides, every node needs the attribute 'bipartite', which is 0 "
            "for a row and 1 for a column, and every edge must join the two"
        )
    sides = [tuple(node for node, own in side_of.items() if own == side) for side in (0, 1)]
    rows, columns = zip(*pairs, strict=True) if pairs else ((), ())
    return sides, rows, columns


def _numeric(attributes: Sequence[Mapping[Any, Any]]) -> list[Any]:
    return [
        name
        for one in attributes
        for name, value in one.items()
        if isinstance(value, Real) and not isinstance(value, bool)
    ]


def plan_edge_list(text: TextFile, options: ReadOptions) -> Source | None:
    """Return the plan for reading what ``write_edgelist`` wrote, or None for another edge list."""
    if (options.source, options.target) != (None, None) or options.header:
        return None
    lines = (line for line, _ in text.head_lines() if line.lstrip()[:1] not in options.marks)
    first = [*islice(lines, _FIRST_LINES)]
    found = _LINE.match(first[0]) if first else None
    if found is None or options.separator not in (None, found[1]):
        return None
    separator = found[1]
    if len(first[0].partition("{")[0].split(None if separator == " " else separator)) > 3:
        return None
    numeric = _NUMERIC_ATTRIBUTE.findall("".join(first))
    attribute, doubts = _attribute(text.name, numeric, numeric, options)
    parse = partial(_batch, attribute if options.reads_weights else None)
    dialect = Dialect(separator, options.marks, width=_MOST_FIELDS * (options.comments is None))
    absent = Doubt("no weights", "graph", _absent(text.name, attribute))
    return Source(
        text.name,
        Parts(range_pieces(text, 0, dialect, parse, options.n_workers)),
        id_types=({UNTYPED}, {UNTYPED}),
        has_text=True,
        doubts=doubts,
        expected_entries=text.file.estimated_content_size() * len(first) // len("\n".join(first)),
        entries_margin=2,
        weighted=options.reads_weights and attribute in numeric,
        suspicions=[absent] if attribute == options.weight else [],
    )


def _attribute(
    name: str, present: Collection[Any], numeric: list[Any], options: ReadOptions
) -> tuple[str, list[Doubt]]:
    """Return the attribute that holds the weights, and the doubt if another may."""
    if isinstance(options.weight, str):
        return options.weight, []
    costs = [one for one in COST_NAMES if one in present]
    if options.costs and costs:
        return costs[0], []
    if not options.reads_weights or not (unused := costs if "weight" in present else numeric):
        return "weight", []
    message = (
        f"{name}: the attribute {quoted(unused[0])} is unused, and may hold the weights. "
        f"{option('weight')} names it, and {option('weight', False)} reads none"
    )
    return "weight", [
        Doubt("unused numbers", "minimize" if "weight" in present else "scores", message)
    ]


def _absent(name: str, attribute: str | None) -> str:
    return f"{name}: no edge has the attribute {quoted(attribute)} that {option('weight')} names"


def _batch(attribute: str | None, fields: Fields) -> Batch:
    third = fields.column(2)
    is_dict = (fields.widths > 2) & (fields.data[third.starts] == ord("{"))
    require_widths(fields, ~is_dict & (fields.widths != 2), "two ids and a dict of attributes")
    sources, targets = (TextColumn(fields.column(end), None).ids() for end in (0, 1))
    batch = Batch(sources, targets)
    if attribute is not None:
        rest = Cells(fields, third.starts, fields.stops[fields.rows[1:] - 1])
        name = re.escape(attribute).replace("\\ ", " ")
        pattern = rf"""[{{,]\s*['"]{name}['"]:\s*(?:\w+\.\w+\()?(?P<value>[^,}})]*)"""
        found = pc.extract_regex(rest.text(), pattern)
        if found.null_count < len(found):
            cells = found.field("value").cast(pa.large_string())
            weights = np.where(to_mask(found.is_null()), 1.0, parse_decimals(cells))
            batch = weighted_batch(
                sources,
                targets,
                weights,
                lambda row: bad_weight(fields.file_line(row), cells[row].as_py()),
            )
    batch.doubts += fields.doubts
    return batch
