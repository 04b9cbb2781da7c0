"""NetworkX's graphs, and the edge lists that it writes, with a dict of attributes on each line."""

import re
from functools import partial
from itertools import islice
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
from distgraph.io.tables._edges import add_edges
from distgraph.io.tables._frames import LooseColumns
from distgraph.io.tables._values import ArrowColumn, TextColumn, id_type
from distgraph.io.text._chunks import TextFile
from distgraph.io.text._parse import range_pieces, require_widths
from distgraph.io.text._tokenizer import Cells, Dialect, Fields, parse_decimals

_NAME = "the NetworkX graph"
_LINE = re.compile(r"""[^{]+?([ \t,;|])\{(['"].*)?\}\s*$""")
_FIRST_LINES = 100


def plan_graph(graph: Any, options: ReadOptions) -> Source:
    """Return the plan for reading a NetworkX graph. An edge without the attribute weighs 1."""
    if options.bipartite:
        raise InputError(
            f"{_NAME} has distinct vertices, so {option('bipartite', True)} does not apply"
        )
    nodes, attribute = tuple(graph), _attribute(options)
    edges = graph.edges(data=attribute, default=1.0)
    sources, targets, weights = zip(*edges, strict=True) if len(edges) else ((), (), ())
    if isinstance(options.weight, str) and weights.count(1.0) == len(weights):
        present = set().union(*(data for *_, data in graph.edges(data=True)))
        # NetworkX's own functions are passed "weight" for graphs that have no attributes.
        if sources and attribute not in present and (present or attribute != "weight"):
            raise InputError(_absent(_NAME, attribute))
    if not all(issubclass(kind, int | np.integer) for kind in set(map(type, nodes))):
        nodes, sources, targets = (tuple(map(str, ids)) for ids in (nodes, sources, targets))
        if len(set(nodes)) < len(graph):
            raise InputError(f"{_NAME} has different nodes that are written alike; relabel them")
    columns = (sources, targets, weights)[: 2 + options.reads_weights]
    source, listed = Source(_NAME, weighted=options.reads_weights), as_arrow(nodes, _NAME)
    add_edges(source, LooseColumns(columns, _NAME), [*range(len(columns))], options)
    source.id_types = (id_type(listed.type, _NAME),) * 2
    source.parts = source.parts.joined(
        Parts(in_memory=[vertex_batch(ArrowColumn(listed, _NAME).ids())])
    )
    return source


def plan_edge_list(text: TextFile, options: ReadOptions) -> Source | None:
    """Return the plan for reading what ``write_edgelist`` wrote, or None for another edge list."""
    if (options.source, options.target) != (None, None) or options.header:
        return None
    lines = (line for line, _ in text.head_lines() if line.lstrip()[:1] not in "#%")
    first = [*islice(lines, _FIRST_LINES)]
    found = _LINE.match(first[0]) if first else None
    if found is None or options.separator not in (None, found[1]):
        return None
    separator = found[1]
    if len(first[0].partition("{")[0].split(None if separator == " " else separator)) > 3:
        return None
    attribute = _attribute(options) if options.reads_weights else None
    parse = partial(_batch, attribute)
    absent = Doubt("no weights", "graph", _absent(text.name, attribute))
    return Source(
        text.name,
        Parts(range_pieces(text, 0, Dialect(separator, "#%"), parse, options.n_workers)),
        id_types=(UNTYPED,),
        expected_entries=text.file.estimated_content_size() * len(first) // len("\n".join(first)),
        entries_margin=2,
        weighted=attribute is not None and any(repr(attribute) in line for line in first),
        suspicions=[absent] if attribute and attribute == options.weight else [],
    )


def _attribute(options: ReadOptions) -> str:
    return options.weight if isinstance(options.weight, str) else "weight"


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
