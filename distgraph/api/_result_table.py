"""The tables that the workers make of a result, in the user's ids."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from distgraph._types import HostArray
from distgraph.api._dispatch import WorkerResult
from distgraph.api._job_memory import table_bytes
from distgraph.api._verifier import PAIR_COLUMNS
from distgraph.devices._memory import release_freed
from distgraph.engine._exchange import Exchange
from distgraph.engine._job import Arrays
from distgraph.engine._memory import Share, require_memory
from distgraph.engine._team import WorkerLocal
from distgraph.graph._arrow import text_array, text_buffers, to_arrow
from distgraph.graph._ids import IS_SOURCE, SIDE_LABELS, Ids
from distgraph.ingest._owners import ids_of, labels_of
from distgraph.io.results._write import ChunkMaker

CHUNK_ROWS = 1 << 16
CHUNK_BYTES = 1 << 21
"""A chunk also ends once it holds about this many bytes of text ids."""


class _Rows(NamedTuple):
    """One worker's rows of a result, which are made only when they are asked for."""

    n_rows: int
    make: Callable[[HostArray], pa.Table]
    """It returns the rows at some positions."""
    id_columns: list[tuple[pa.Array, HostArray | slice]]
    """For each column of ids, a list of ids and every row's position in it."""
    vertices: HostArray | slice
    """The position among the owned vertices of each row's first one."""


def hold_table(
    exchange: Exchange,
    result: WorkerLocal[WorkerResult],
    ids: WorkerLocal[Ids],
    span: range,
    heads: WorkerLocal[HostArray] | None,
    makers: WorkerLocal[ChunkMaker],
) -> tuple[list[int], pa.Schema]:
    """Put this worker's chunk maker in ``makers``, and return its chunks' lengths and schema.

    With ``heads``, which has the index of the head of each vertex's group, the rows get labels.
    """
    arrays = result.get().arrays
    share = Share(max(map(len, arrays.values())), text_bytes=ids.get().text_bytes)
    needed = table_bytes(share, len(arrays) > 1, exchange.n_workers)
    if share.n_vertices > CHUNK_ROWS:
        release_freed(from_c=False)  # Arrow would not reuse what the job has freed.
    require_memory(exchange, needed, "making the result's table")
    rows = (_pair_rows if "mate" in arrays else _vertex_rows)(exchange, ids.get(), arrays, span)
    cuts = np.append(np.arange(0, rows.n_rows, CHUNK_ROWS), rows.n_rows)
    if ids.get().scheme.is_text and rows.n_rows:
        ends = np.cumsum(sum(np.diff(text_buffers(text)[0])[at] for text, at in rows.id_columns))
        cuts = np.union1d(cuts, np.searchsorted(ends, np.arange(0, ends[-1], CHUNK_BYTES)))
    labels = labels_of(exchange, ids.get(), heads.get(), span)[0][rows.vertices] if heads else None

    def make(positions: HostArray) -> pa.Table:
        table = rows.make(positions)
        return (
            table if labels is None else table.append_column("label", to_arrow(labels[positions]))
        )

    makers.set(lambda at: make(np.arange(cuts[at], cuts[at + 1])))
    return np.diff(cuts).tolist(), make(np.arange(0)).schema


def _vertex_rows(exchange: Exchange, ids: Ids, arrays: Arrays, span: range) -> _Rows:
    """Return one row for each of this worker's vertices in the span.

    Any array after the first has indices of other vertices, whose ids the table shows.
    """
    (column, values), *links = arrays.items()
    values = values.view(np.int8) if values.dtype == np.bool_ else values
    own = range(max(span.start, ids.start), min(span.stop, ids.stop))
    linked = {name: ids_of(exchange, ids, indices) for name, indices in links}
    n_rows = ids.scheme.n_rows
    id_type = ids.scheme.type_of(None if len(span) == ids.scheme.n_vertices else span.start > 0)

    def make(positions: HostArray) -> pa.Table:
        indices = own.start + positions
        rows = indices - ids.start
        columns = {"vertex": ids.take(indices).cast(id_type), column: to_arrow(values[rows])}
        for name, (listed, at) in linked.items():
            columns[name] = listed.take(to_arrow(at[rows])).cast(id_type)
        if n_rows is not None:
            columns["side"] = _side_names(indices >= n_rows)
            columns |= {f"{name}_side": _side_names(one[rows] >= n_rows) for name, one in links}
        return pa.Table.from_arrays([*columns.values()], [*columns])

    here = slice(own.start - ids.start, own.start - ids.start + len(own))
    others = [(listed, at[here]) for listed, at in linked.values()]
    return _Rows(len(own), make, [(ids.listed, here), *others], here)


def _pair_rows(exchange: Exchange, ids: Ids, arrays: Arrays, span: range) -> _Rows:
    """Return one row for each pair whose first end, the source or the lower, is on this worker."""
    mates, weights = arrays["mate"], arrays["weight"]
    tails = arrays["tail"] if "tail" in arrays else np.arange(ids.start, ids.stop)
    if IS_SOURCE in ids.columns:
        rows = np.flatnonzero((mates >= 0) & ids.columns[IS_SOURCE][tails - ids.start])
    else:
        rows = np.flatnonzero(mates > tails)
    first = tails[rows]
    mate_ids, at = ids_of(exchange, ids, mates[rows])

    def make(positions: HostArray) -> pa.Table:
        ends = (ids.take(first[positions]), mate_ids.take(to_arrow(at[positions])))
        columns = [end.cast(ids.scheme.type_of(side)) for side, end in enumerate(ends)]
        columns.append(to_arrow(weights[rows[positions]]))
        return pa.Table.from_arrays(columns, [*PAIR_COLUMNS, "weight"])

    return _Rows(
        len(rows), make, [(ids.listed, first - ids.start), (mate_ids, at)], first - ids.start
    )


def _side_names(is_column: HostArray) -> pa.Array:
    offsets = np.cumsum([0, *map(len, SIDE_LABELS)])
    names = text_array(offsets, np.frombuffer("".join(SIDE_LABELS).encode(), np.uint8))
    return names.take(to_arrow(is_column.view(np.int8)))
