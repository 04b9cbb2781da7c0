"""Bringing an option's number for each vertex, such as its priority, to the vertex's owner."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence, Set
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
from distgraph.api._held import HeldGraph
from distgraph.api._job_memory import admit_values
from distgraph.api._options import PRIORITY, Rule, VertexInput
from distgraph.devices._floats import descending_keys, widened
from distgraph.devices._threads import Threads
from distgraph.engine._exchange import Exchange
from distgraph.engine._team import Each, LocalTeam, WorkerLocal
from distgraph.graph._arrow import to_arrow
from distgraph.graph._fingerprint import fingerprint
from distgraph.graph._ids import NOT_HERE, Ids
from distgraph.graph._shard import Shard
from distgraph.ingest._numbering import unify
from distgraph.ingest._owners import indices_of, moved_to_ranges, to_owners
from distgraph.ingest._ranking import empty_ids
from distgraph.ingest._sharing import deal_out, own_batches, share_out
from distgraph.io._options import ReadOptions
from distgraph.io._source import Piece, quoted, settled
from distgraph.io.formats._gpu_arrays import on_gpu
from distgraph.io.tables._arrays import as_arrow, is_a, is_on_dask
from distgraph.io.tables._values import ArrowColumn
from distgraph.io.tables._vertex_values import (
    VertexValues,
    exact_values,
    plan_values,
    refuse_some_dates,
    rounding_errors,
)
from distgraph.io.tables._vertices import KEYWORDS

Values = dict[str, HostArray]
"""For each vertex input, the numbers of one worker's vertices."""
Placer = Callable[[], WorkerLocal[Values] | None]
"""A function that puts a job's vertex inputs on the workers, and returns None if it has none."""
_Sender = Callable[[WorkerLocal[Values]], object]

_CHANGED = "the vertices table has changed since the graph was loaded"


class _Target(NamedTuple):
    """The option and the vertices that some values are for."""

    name: str
    rule: Rule
    span: range

    def covered(self, ids: Ids) -> slice:
        """Return the positions of those vertices among the owned ones."""
        return slice(max(self.span.start - ids.start, 0), max(self.span.stop - ids.start, 0))


def placer_of(graph: Graph, inputs: Sequence[VertexInput]) -> Placer:
    """Check some inputs, and return what gives them to the workers, at first or after a loss."""
    held, senders = graph._held, [_sender_of(graph, one) for one in inputs]

    def place() -> WorkerLocal[Values] | None:
        if not senders:
            return None
        values = held.team.keep(_no_values, held.shard, held.ids)
        for send in senders:
            send(values)
        return values

    return place


def refuse_first(
    exchange: Exchange, ids: Ids, wrong: HostArray, problem: str, kind: type = InputError
) -> None:
    """Raise on all workers if any owned vertex is wrong. The message names the lowest of them."""
    labels = ids.labels((ids.start + np.flatnonzero(wrong)[:1]).tolist())
    if label := exchange.first_error(next(iter(labels.values()), None)):
        raise kind(f"vertex {label} {problem}")


def _sender_of(graph: Graph, given: VertexInput) -> _Sender:
    held, (name, rule, argument, side) = graph._held, given
    target = _Target(name, rule, span := held.span(side))
    if isinstance(argument, Mapping | Set):
        raise InputError(f"{name} must be a column's name or an array in the order of g.ids")
    if isinstance(argument, str):
        return _column_sender(held, argument, target)
    if rule is PRIORITY and (keys := _keys_on_this_gpu(held, argument, span)) is not None:
        return lambda values: values.get().update({name: keys})
    if rule.takes_number and isinstance(argument, Real):
        number = np.array([[float(argument)], [0]])
        return lambda values: held.team.call(_hold, number, target, held.ids, values)
    return _array_sender(graph, argument.compute() if is_on_dask(argument) else argument, target)


def _array_sender(graph: Graph, array: Any, target: _Target) -> _Sender:
    held, (name, _, span) = graph._held, target
    column, is_mpi = _whole(array, name), held.team.rank is not None
    is_series = is_a(array, "pandas", "Series") and not is_mpi
    if is_series and (rows := _rows_by_id(graph, array, name, span)):
        column = column.take(rows)
    numbers, n_dates = exact_values(column)
    refuse_some_dates(n_dates, len(column) - int(np.isnan(numbers[0]).sum()))
    if is_mpi:
        given = held.local_bounds(span)
        if held.team.run(lambda _: len(column)) == np.diff(given).tolist():
            return lambda values: held.team.call(_move, numbers, given, target, held.ids, values)
    if len(column) != len(span):
        raise InputError(f"{name} has {len(column):,} values for {len(span):,} vertices")

    def scatter(values: WorkerLocal[Values]) -> None:
        cuts = (np.array(held.worker_bounds()[1:-1], int) - span.start).clip(0)
        held.team.call(_hold, Each(np.split(numbers, cuts, axis=1)), target, held.ids, values)

    return scatter


def _whole(values: Any, name: str = "the ids") -> pa.Array:
    column = as_arrow(values, name)
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _rows_by_id(graph: Graph, series: Any, name: str, span: range) -> pa.Array | None:
    """Return each vertex's row in a series whose index holds the ids, or None to go by position."""
    index, is_text = series.index, graph._held.summary.scheme.is_text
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


def _column_sender(held: HeldGraph, column: str, target: _Target) -> _Sender:
    scheme, (tables, options) = held.summary.scheme, held.vertex_tables
    ranges = [range(*scheme.side_range(side)) for side in range(1 + (scheme.n_rows is not None))]
    sides = [side for side, own in enumerate(ranges) if own and own.start in target.span] or [0]
    for side in sides:
        if tables[side] is None:
            raise InputError(
                f"{option(target.name, column[:60])} names a column of the "
                f"{option(KEYWORDS[side])} table, but the graph was loaded without one"
                + spelt("; an array in vertex order serves too", "")
            )
    fingerprints = set()

    def join(values: WorkerLocal[Values], options: ReadOptions) -> None:
        team, plan = held.team, plan_values(tables, sides, column, target.name, options)
        sent: WorkerLocal[deque[Any]] = team.keep(lambda _: deque())
        deal_out(team, plan, sent)
        pieces = Each(share_out(plan.pieces, team.n_workers))
        parts = team.call(_join, pieces, sent, Each(team.threads), target, held.ids, values)
        fingerprints.add(sum(parts) % 2**64)
        if len(fingerprints) > 1:
            raise DistgraphError(
                f"a worker was lost, and the column {quoted(column)} has changed since"
            )

    return lambda values: settled(
        partial(join, values), replace(options, n_workers=held.team.n_workers)
    )


def _no_values(exchange: Exchange, shard: Shard, ids: Ids) -> Values:
    admit_values(exchange, shard, ids.text_bytes)
    return {}


def _join(
    exchange: Exchange,
    pieces: list[Piece],
    sent: deque[VertexValues],
    n_threads: int,
    target: _Target,
    ids: Ids,
    held: Values,
) -> int:
    """Put the owned vertices' values in ``held``, and return their part of a fingerprint."""
    batches: list[VertexValues] = [*own_batches(sent, pieces, Threads(n_threads))]
    batches.sort(key=lambda batch: batch.side)
    values: Any = np.hstack([np.empty((2, 0)), *(batch.values for batch in batches)])
    kinds = [sum(batch.n_dates for batch in batches), np.count_nonzero(~np.isnan(values[0]))]
    refuse_some_dates(*exchange.allreduce_sum(np.array(kinds)))
    by_side = [[batch.ids for batch in batches if batch.side == side] for side in (0, 1)]
    del batches
    sides = range(1 + (ids.scheme.n_rows is not None))
    indices = np.concatenate(
        [indices_of(exchange, ids, _in_type_of(exchange, ids, by_side.pop(0)), at) for at in sides]
    )
    if exchange.allreduce(bool((indices == NOT_HERE).any()), any):
        raise InputError(_CHANGED)
    indices, *values = to_owners(exchange, ids, indices, *values)
    rows = indices - ids.start
    counts = np.bincount(rows, minlength=ids.stop - ids.start)
    covered = target.covered(ids)
    counts[: covered.start] = counts[covered.stop :] = 1
    twice = f"is in the vertices table twice, so its {target.name} is unclear"
    refuse_first(exchange, ids, counts > 1, twice)
    absent = (
        f"has no {target.name}: it is not in the vertices table, whose id is the first column "
        f"unless {option('vertex_id')} names another"
    )
    refuse_first(exchange, ids, (counts == 0) & (not target.rule.may_lack_rows), absent)
    in_order = np.repeat([[np.nan], [0]], len(counts), axis=1)
    in_order[:, rows] = values
    _hold(exchange, in_order[:, covered], target, ids, held)
    own = held[target.name]
    words = np.ascontiguousarray(own.T if own.itemsize == 8 else own.T.astype(np.float64))
    return int(fingerprint(words.view(np.uint64).ravel(), own.ndim * ids.start))


def _in_type_of(exchange: Exchange, ids: Ids, columns: list[HostArray]) -> pa.Array:
    assert ids.listed is not None
    kind = ids.listed.type
    unify(exchange, columns, ids.scheme.is_text)
    arrays = (to_arrow(one) if isinstance(one, np.ndarray) else one for one in columns)
    try:
        return pa.concat_arrays([empty_ids(kind), *(array.cast(kind) for array in arrays)])
    except pa.ArrowInvalid as error:
        raise InputError(_CHANGED) from error


def _move(
    exchange: Exchange, own: HostArray, given: list[int], target: _Target, ids: Ids, held: Values
) -> None:
    """Hand on the values that each MPI rank has for its own range of the bounds ``given``."""
    bounds = [0, *exchange.allgather(ids.stop)]
    moved = moved_to_ranges(exchange, own, given[exchange.worker], bounds)
    _hold(exchange, moved, target, ids, held)


def _hold(exchange: Exchange, values: HostArray, target: _Target, ids: Ids, held: Values) -> None:
    """Check the values of the owned vertices that the target covers, and put them in ``held``."""
    rule = target.rule
    owned = np.repeat([[rule.elsewhere], [0.0]], ids.stop - ids.start, axis=1)
    owned[:, target.covered(ids)] = values
    refuse_first(exchange, ids, ~rule.allows(owned), rule.problem)
    converted = rule.convert(owned)
    # An option may have an argument for each side, and the second then joins the first.
    if (both := held.setdefault(target.name, converted)) is not converted:
        both[target.covered(ids)] = converted[target.covered(ids)]
