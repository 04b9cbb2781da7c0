"""Bringing an option's number for each vertex, such as its priority, to the vertex's owner."""

from collections.abc import Callable, Mapping, Sequence, Set
from functools import partial
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from distgraph._errors import InputError, option, spelt
from distgraph._types import DeviceArray, HostArray
from distgraph.api._admission import admit_values
from distgraph.api._graph import Graph
from distgraph.api._held import HeldGraph
from distgraph.api._options import PRIORITY, VertexInput
from distgraph.api._vertex_join import (
    IN_SERIES,
    IN_TABLE,
    Sender,
    Target,
    Values,
    hold_values,
    joiner,
)
from distgraph.devices._floats import descending_keys, widened
from distgraph.engine._exchange import Exchange
from distgraph.engine._team import Each, LocalTeam, Team, WorkerLocal
from distgraph.graph._fingerprint import fingerprint
from distgraph.graph._ids import WEIGHT, Ids
from distgraph.graph._shard import Shard
from distgraph.ingest._owners import moved_to_ranges
from distgraph.io.formats._gpu_arrays import on_gpu
from distgraph.io.tables._arrays import is_on_dask, whole_column
from distgraph.io.tables._series import (
    IDS,
    OWN_COLUMN,
    ROW_NUMBERS,
    digest_of,
    index_kind,
    plan_series,
    with_own_column,
)
from distgraph.io.tables._vertex_values import (
    exact_values,
    plan_values,
    refuse_some_dates,
    rounding_errors,
)
from distgraph.io.tables._vertices import KEYWORDS

Placer = Callable[[], WorkerLocal[Values] | None]
"""A function that puts a job's vertex inputs on the workers, and returns None if it has none."""

T = TypeVar("T")


def placer_of(graph: Graph, inputs: Sequence[VertexInput], keep: bool = False) -> Placer:
    """Check some inputs, and return what gives them to the workers, at first or after a loss.

    With ``keep``, they stay there, so that a later change to their table has no effect.
    """
    held, senders = graph._held, [_sender_of(graph, one) for one in inputs]
    kept: list[tuple[Team, WorkerLocal[Values]]] = []

    def place() -> WorkerLocal[Values] | None:
        if not senders:
            return None
        if kept and kept[0][0] is held.team:
            return kept[0][1]
        values = held.team.keep(_no_values, held.shard, held.ids)
        for send in senders:
            send(values)
        kept[:] = [(held.team, values)] if keep else []
        return values

    return place


def _sender_of(graph: Graph, given: VertexInput) -> Sender:
    held, (name, rule, argument, side) = graph._held, given
    target = Target(name, rule, span := held.span(side))
    if isinstance(argument, Mapping | Set):
        raise InputError(f"{name} must be a column's name or an array in the order of g.ids")
    held.team.require_same(name, argument if isinstance(argument, str | Real) else None)
    if isinstance(argument, str):
        return _column_sender(held, argument, target)
    if rule.takes_number and isinstance(argument, Real):
        number = np.array([[float(argument)], [0]])
        return lambda values: held.team.call(hold_values, number, target, held.ids, values)
    argument = argument.compute() if is_on_dask(argument) else argument
    if send := _series_sender(graph, argument, target):
        return send
    if rule is PRIORITY and (keys := _keys_on_this_gpu(held, argument, span)) is not None:
        return lambda values: values.get().update({name: keys})
    return _array_sender(held, argument, target)


def _array_sender(held: HeldGraph, array: Any, target: Target) -> Sender:
    name, _, span = target
    numbers, n_dates = exact_values(whole_column(array, name))
    refuse_some_dates(n_dates, int(np.count_nonzero(~np.isnan(numbers[0]))))
    if held.team.rank is not None:
        if _is_own_part(held, span, numbers.shape[1]):
            given = held.local_bounds(span)
            return lambda values: held.team.call(_move, numbers, given, target, held.ids, values)
        if numbers.shape[1] == len(span):
            held.team.require_same(name, int(fingerprint(numbers.view(np.uint64).ravel(), 0)))
    if numbers.shape[1] != len(span):
        raise InputError(f"{name} has {numbers.shape[1]:,} values for {len(span):,} vertices")

    def scatter(values: WorkerLocal[Values]) -> None:
        cuts = (np.array(held.worker_bounds()[1:-1], int) - span.start).clip(0)
        held.team.call(hold_values, Each(np.split(numbers, cuts, axis=1)), target, held.ids, values)

    return scatter


def _on_ranks(held: HeldGraph, value: T) -> list[T]:
    """Return the value wherever the client's code runs: on each MPI rank, or else here alone."""
    return [value] if held.team.rank is None else held.team.run(lambda _: value)


def _is_own_part(held: HeldGraph, span: range, length: int) -> bool:
    """Return whether each MPI rank has passed as many values as it has rows."""
    is_mpi = held.team.rank is not None
    return is_mpi and _on_ranks(held, length) == np.diff(held.local_bounds(span)).tolist()


def _series_sender(graph: Graph, series: Any, target: Target) -> Sender | None:
    """Return the sender for values that say which vertex each is for, or None to go by position."""
    held, (name, _, span) = graph._held, target
    tables, sides = held.vertex_tables, _sides_in(held, span)
    frame = with_own_column(tables.tables[sides[0]], series) if len(sides) == 1 else None
    kind = "column of the vertices table" if frame is not None else index_kind(series)
    kinds = {*_on_ranks(held, kind)}
    if len(kinds) > 1 and not kinds <= {ROW_NUMBERS, IDS}:
        raise InputError(f"the ranks passed different kinds of {name}; give all the same index")
    if frame is not None:
        own = [frame if side in sides else table for side, table in enumerate(tables.tables)]
        plan = partial(plan_values, own, sides, OWN_COLUMN, name)
        return joiner(held, plan, target, IN_TABLE)
    if kind is None:
        return None
    if kinds == {ROW_NUMBERS}:
        if any(tables.are_listed[side] for side in sides):
            raise InputError(
                f"the index of {name} has row numbers, which could be those of {option('vertices')}"
                " or of the graph. Pass the column's name, index the series by id, or pass "
                ".to_numpy() for the order of g.ids"
            )
        fits = _is_own_part(held, span, len(series)) or len(series) == len(span)
        if all(_on_ranks(held, fits)) or not hasattr(series, "index"):
            return None
    series = series.to_pandas() if hasattr(series, "to_pandas") else series.copy()
    # An id may be on both sides, so an index with the ids of all vertices goes by position.
    if len(sides) > 1 and all(_on_ranks(held, len(series) == len(span))):
        is_in_order = series.index.tolist() == graph.ids.tolist()
        if all(_on_ranks(held, is_in_order)):
            return None
    is_spread = held.team.rank is not None and len({*_on_ranks(held, digest_of(series))}) > 1
    lookup = IN_SERIES._replace(is_spread=is_spread)
    return joiner(held, partial(plan_series, series, sides, name), target, lookup)


def _keys_on_this_gpu(held: HeldGraph, priority: Any, span: range) -> DeviceArray | None:
    """Return the keys of an array that is on a GPU, if the graph is on this process's GPU too."""
    if (
        not isinstance(held.team, LocalTeam)
        or held.team.n_workers > 1
        or held.summary.device != "gpu"
    ):
        return None
    with (device := held.shard.get().device).active():
        array = on_gpu(priority, "biuf")
        if array is None or len(array) != len(span):
            return None
        values = device.xp.zeros((2, held.summary.scheme.n_vertices))
        values[0, span.start : span.stop] = nearest = widened(array)
        if array.dtype.kind in "iu":
            values[1, span.start : span.stop] = rounding_errors(nearest, array)
        return descending_keys(values)


def _sides_in(held: HeldGraph, span: range) -> list[int]:
    scheme = held.summary.scheme
    ranges = [range(*scheme.side_range(side)) for side in range(1 + (scheme.n_rows is not None))]
    return [side for side, own in enumerate(ranges) if own and own.start in span] or [0]


def _column_sender(held: HeldGraph, column: str, target: Target) -> Sender:
    tables, sides = held.vertex_tables.tables, _sides_in(held, target.span)
    if not (lacking := [side for side in sides if tables[side] is None]):
        plan = partial(plan_values, tables, sides, column, target.name)
        return joiner(held, plan, target, IN_TABLE)
    if column.lower() == WEIGHT and all(held.team.call(_has_weights, held.ids)):
        return lambda values: held.team.call(_hold_weights, target, held.ids, values)
    raise InputError(
        f"{option(target.name, column[:60])} names a column of the "
        f"{option(KEYWORDS[lacking[0]])} table, but the graph was loaded without one"
        + spelt("; an array in vertex order serves too", "")
    )


def _has_weights(exchange: Exchange, ids: Ids) -> bool:
    return WEIGHT in ids.columns


def _hold_weights(exchange: Exchange, target: Target, ids: Ids, held: Values) -> None:
    weights = ids.columns[WEIGHT][target.covered(ids)]
    hold_values(exchange, np.stack([weights, np.zeros(len(weights))]), target, ids, held)


def _no_values(exchange: Exchange, shard: Shard, ids: Ids) -> Values:
    admit_values(exchange, shard, ids.text_bytes)
    return {}


def _move(
    exchange: Exchange, own: HostArray, given: list[int], target: Target, ids: Ids, held: Values
) -> None:
    """Hand on the values that each MPI rank has for its own range of the bounds ``given``."""
    bounds = [0, *exchange.allgather(ids.stop)]
    moved = moved_to_ranges(exchange, own, given[exchange.worker], bounds)
    hold_values(exchange, moved, target, ids, held)
