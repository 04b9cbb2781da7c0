"""The arguments that give a number for each vertex, such as ``priority`` and ``capacity``."""

from collections.abc import Callable, Mapping, Set
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distgraph._errors import DistgraphError, InputError, option, spelt, warn
from distgraph._types import DeviceArray, HostArray
from distgraph.api._graph import Graph
from distgraph.devices._floats import descending_keys, widened
from distgraph.engine._team import LocalTeam, WorkerLocal
from distgraph.graph._arrow import to_arrow
from distgraph.ingest._vertex_values import (
    PRIORITY,
    Rule,
    Target,
    join_values,
    move_values,
    scatter_values,
)
from distgraph.io._options import ReadOptions
from distgraph.io._source import quoted, settled
from distgraph.io.formats._gpu_arrays import on_gpu
from distgraph.io.tables._arrays import as_arrow, is_a, is_on_dask
from distgraph.io.tables._values import ArrowColumn
from distgraph.io.tables._vertex_values import (
    exact_values,
    plan_values,
    refuse_some_dates,
    rounding_errors,
)
from distgraph.io.tables._vertices import KEYWORDS

Placer = Callable[[], WorkerLocal[HostArray]]
"""A function that puts some values on the workers that hold the graph when it is called."""


class Given(NamedTuple):
    """An argument that has a value for each vertex of a side, or of the whole graph."""

    rule: Rule
    argument: Any
    """This is a column's name or an array. For a capacity it may also be one number."""
    side: str | None = None


def placer_of(graph: Graph, given: Given) -> Placer:
    """Return what gives the workers the values."""
    (rule, argument, side), name = given, given.rule.name
    span = graph._span(side)
    if isinstance(argument, Mapping | Set):
        raise InputError(f"{name} must be a column's name or an array in the order of g.ids")
    if rule is PRIORITY and (keys := _on_this_gpu(graph, argument, span)) is not None:
        return lambda: keys
    read = _from_column if isinstance(argument, str) else _from_array
    send = read(graph, argument, name, span)

    def place() -> WorkerLocal[HostArray]:
        send(target := Target(rule, span, graph._held_ids, graph._team.hold()))
        return target.held

    return place


def _from_array(graph: Graph, array: Any, name: str, span: range) -> Callable[[Target], None]:
    if name == "capacity" and isinstance(array, Real):
        return lambda target: scatter_values(graph._team, np.array([[float(array)], [0]]), target)
    array, is_mpi = array.compute() if is_on_dask(array) else array, graph._team.rank is not None
    column = _whole(array, name)
    if (
        is_a(array, "pandas", "Series")
        and not is_mpi
        and (rows := _rows_by_id(graph, array, name, span))
    ):
        column = column.take(rows)
    values, n_dates = exact_values(column)
    refuse_some_dates(n_dates, len(column) - int(np.isnan(values[0]).sum()))
    if (
        is_mpi
        and graph._team.run(lambda _: len(column))
        == np.diff(given := graph._local_bounds(span)).tolist()
    ):
        return lambda target: move_values(graph._team, values, given, target)
    if len(column) != len(span):
        raise InputError(f"{name} has {len(column):,} values for {len(span):,} vertices")
    return lambda target: scatter_values(graph._team, values, target)


def _whole(values: Any, name: str = "the ids") -> pa.Array:
    column = as_arrow(values, name)
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _rows_by_id(graph: Graph, series: Any, name: str, span: range) -> pa.Array | None:
    """Return each vertex's row in a series whose index holds the ids, or None to go by position."""
    index, is_text = series.index, graph._summary.scheme.is_text
    fits, is_plain = len(index) == len(span), index.name is None and index.dtype.kind in "iu"
    # Both sides of a bipartite graph may have the same ids.
    if graph.bipartite and len(span) == graph.n_vertices and fits and not index.is_unique:
        return None
    if fits and is_plain and (index == np.arange(len(index))).all():
        return None
    try:
        labels = ArrowColumn(_whole(index), name).ids()
        labels = to_arrow(labels) if isinstance(labels, np.ndarray) else labels
        wanted = _whole(graph.ids[span.start : span.stop])
        kind = pa.int64() if pa.types.is_signed_integer(wanted.type) else pa.uint64()
        kind = pa.large_string() if is_text else kind
        rows = pc.index_in(wanted.cast(kind), labels.cast(kind))
    except (InputError, pa.ArrowException):
        return None
    if rows.null_count:
        if is_plain or rows.null_count == len(rows):
            return None
        vertex = quoted(wanted.filter(rows.is_null())[0].as_py())
        raise InputError(f"vertex {vertex} has no {name}: it is not in the series' index")
    if not index.is_unique:
        raise InputError(f"the index of the series given as {name} has an id twice")
    if fits and is_plain and index.min() == 0 and index.max() == len(index) - 1:
        warn(
            f"{name} was aligned by its index, which could also be shuffled row numbers; "
            "name the index if it holds ids, or pass .to_numpy() for vertex order"
        )
    return rows


def _on_this_gpu(graph: Graph, priority: Any, span: range) -> WorkerLocal[DeviceArray] | None:
    """Return the keys of an array that is on a GPU, if the graph is on this process's GPU too."""
    team = graph._team
    if not isinstance(team, LocalTeam) or team.n_workers > 1 or graph._summary.device != "gpu":
        return None
    with (device := graph._shard.get().device).active():
        array = on_gpu(priority, "biuf")
        if array is None or len(array) != len(span):
            return None
        values, own = device.xp.zeros((2, graph.n_vertices)), slice(span.start, span.stop)
        values[0, own] = nearest = widened(array)
        if array.dtype.kind in "iu":
            values[1, own] = rounding_errors(nearest, array)
        (keys := team.hold()).set(descending_keys(values))
    return keys


def _from_column(graph: Graph, column: str, name: str, span: range) -> Callable[[Target], None]:
    scheme, (tables, options) = graph._summary.scheme, graph._vertex_tables
    ranges = [range(*scheme.side_range(side)) for side in range(1 + graph.bipartite)]
    sides = [side for side, own in enumerate(ranges) if own and own.start in span] or [0]
    for side in sides:
        if tables[side] is None:
            raise InputError(
                f"{option(name, column[:60])} names a column of the {option(KEYWORDS[side])} "
                "table, but the graph was loaded without one"
                + spelt("; an array in vertex order serves too", "")
            )
    fingerprints = set()

    def join(target: Target, options: ReadOptions) -> None:
        plan = plan_values(tables, sides, column, name, options)
        fingerprints.add(join_values(graph._team, plan, target))
        if len(fingerprints) > 1:
            raise DistgraphError(
                f"a worker was lost, and the column {quoted(column)} has changed since"
            )

    return lambda target: settled(
        partial(join, target), replace(options, n_workers=graph._team.n_workers)
    )
