"""Bringing an option's number for each vertex, such as its priority, to the vertex's owner."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from distgraph._errors import DistgraphError, InputError, option, spelt
from distgraph._types import DeviceArray, HostArray
from distgraph.api._graph import Graph
from distgraph.api._held import HeldGraph
from distgraph.api._job_memory import admit_values
from distgraph.api._options import PRIORITY, Rule, VertexInput
from distgraph.devices._floats import descending_keys, widened
from distgraph.devices._threads import Threads
from distgraph.engine._exchange import Exchange
from distgraph.engine._team import Each, LocalTeam, Team, WorkerLocal
from distgraph.graph._arrow import to_arrow
from distgraph.graph._fingerprint import fingerprint
from distgraph.graph._ids import NOT_HERE, WEIGHT, Ids
from distgraph.graph._shard import Shard
from distgraph.ingest._numbering import unify
from distgraph.ingest._owners import indices_of, moved_to_ranges, to_owners
from distgraph.ingest._ranking import empty_ids
from distgraph.ingest._sharing import deal_out, own_batches, share_out
from distgraph.io._options import ReadOptions
from distgraph.io._source import Parts, Piece, quoted, settled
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

T = TypeVar("T")


class _Lookup(NamedTuple):
    """Where values are looked up by id, and what a message advises if a vertex is not there."""

    place: str
    advice: str
    may_have_others: bool = False
    """Whether it may have ids that are no vertices."""
    is_spread: bool = False
    """Whether each MPI rank has another part of it."""


_TABLE = _Lookup("the vertices table", "Its ids are in the column id, or else the first")
_SERIES = _Lookup(
    "the series' index", "Index it by id, or pass .to_numpy() for the order of g.ids", True
)


class _Target(NamedTuple):
    """The option and the vertices that some values are for."""

    name: str
    rule: Rule
    span: range

    def covered(self, ids: Ids) -> slice:
        """Return the positions of those vertices among the owned ones."""
        return slice(max(self.span.start - ids.start, 0), max(self.span.stop - ids.start, 0))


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


def require_known_ids(held: HeldGraph) -> None:
    """Raise if a table of values names a vertex that its store or numbered graph does not have."""
    tables = held.vertex_tables
    sides = [side for side, table in enumerate(tables.tables) if table is not None]
    if 1 in sides and held.summary.scheme.n_rows is None:
        raise InputError(f"{option(KEYWORDS[1])} needs a bipartite graph")

    def check(options: ReadOptions) -> None:
        _on_batches(held, plan_values(tables.tables, sides, None, "", options), _located, held.ids)

    held.with_retries(lambda: settled(check, tables.options))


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
    held.team.require_same(name, argument if isinstance(argument, str | Real) else None)
    if isinstance(argument, str):
        return _column_sender(held, argument, target)
    if rule.takes_number and isinstance(argument, Real):
        number = np.array([[float(argument)], [0]])
        return lambda values: held.team.call(_hold, number, target, held.ids, values)
    argument = argument.compute() if is_on_dask(argument) else argument
    if send := _series_sender(graph, argument, target):
        return send
    if rule is PRIORITY and (keys := _keys_on_this_gpu(held, argument, span)) is not None:
        return lambda values: values.get().update({name: keys})
    return _array_sender(held, argument, target)


def _array_sender(held: HeldGraph, array: Any, target: _Target) -> _Sender:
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
        held.team.call(_hold, Each(np.split(numbers, cuts, axis=1)), target, held.ids, values)

    return scatter


def _on_ranks(held: HeldGraph, value: T) -> list[T]:
    """Return the value wherever the client's code runs: on each MPI rank, or else here alone."""
    return [value] if held.team.rank is None else held.team.run(lambda _: value)


def _is_own_part(held: HeldGraph, span: range, length: int) -> bool:
    """Return whether each MPI rank has passed as many values as it has rows."""
    is_mpi = held.team.rank is not None
    return is_mpi and _on_ranks(held, length) == np.diff(held.local_bounds(span)).tolist()


def _series_sender(graph: Graph, series: Any, target: _Target) -> _Sender | None:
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
        return _joiner(held, plan, target, _TABLE)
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
    lookup = _SERIES._replace(is_spread=is_spread)
    return _joiner(held, partial(plan_series, series, sides, name), target, lookup)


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


def _column_sender(held: HeldGraph, column: str, target: _Target) -> _Sender:
    tables, sides = held.vertex_tables.tables, _sides_in(held, target.span)
    if not (lacking := [side for side in sides if tables[side] is None]):
        plan = partial(plan_values, tables, sides, column, target.name)
        return _joiner(held, plan, target, _TABLE)
    if column.lower() == WEIGHT and all(held.team.call(_has_weights, held.ids)):
        return lambda values: held.team.call(_hold_weights, target, held.ids, values)
    raise InputError(
        f"{option(target.name, column[:60])} names a column of the "
        f"{option(KEYWORDS[lacking[0]])} table, but the graph was loaded without one"
        + spelt("; an array in vertex order serves too", "")
    )


def _has_weights(exchange: Exchange, ids: Ids) -> bool:
    return WEIGHT in ids.columns


def _hold_weights(exchange: Exchange, target: _Target, ids: Ids, held: Values) -> None:
    weights = ids.columns[WEIGHT][target.covered(ids)]
    _hold(exchange, np.stack([weights, np.zeros(len(weights))]), target, ids, held)


def _joiner(
    held: HeldGraph, plan: Callable[[ReadOptions], Parts], target: _Target, lookup: _Lookup
) -> _Sender:
    """Return the sender that joins a table's rows to the vertices by id."""
    fingerprints = set()

    def join(values: WorkerLocal[Values], options: ReadOptions) -> None:
        work = _join, held.ids, target, lookup, values
        fingerprints.add(sum(_on_batches(held, plan(options), *work, own=lookup.is_spread)) % 2**64)
        if len(fingerprints) > 1:
            raise DistgraphError(f"a worker was lost, and the {target.name} has changed since")

    return lambda values: settled(
        partial(join, values), replace(held.vertex_tables.options, n_workers=held.team.n_workers)
    )


def _on_batches(
    held: HeldGraph, plan: Parts, work: Callable[..., T], *args: Any, own: bool = False
) -> list[T]:
    """Return ``work(exchange, batches, *args)`` from each worker.

    With ``own``, each MPI rank has batches that the others have not.
    """
    team = held.team
    sent = team.keep(lambda _, batches: deque(batches), [*plan.in_memory] if own else [])
    if not own:
        deal_out(team, plan, sent)
    pieces = Each(share_out(plan.pieces, team.n_workers))
    return team.call(_with_batches, work, pieces, sent, Each(team.threads), *args)


def _with_batches(
    exchange: Exchange,
    work: Callable[..., T],
    pieces: list[Piece],
    sent: deque[VertexValues],
    n_threads: int,
    *args: Any,
) -> T:
    return work(exchange, [*own_batches(sent, pieces, Threads(n_threads))], *args)


def _no_values(exchange: Exchange, shard: Shard, ids: Ids) -> Values:
    admit_values(exchange, shard, ids.text_bytes)
    return {}


def _join(
    exchange: Exchange,
    batches: list[VertexValues],
    ids: Ids,
    target: _Target,
    lookup: _Lookup,
    held: Values,
) -> int:
    """Put the owned vertices' values in ``held``, and return their part of a fingerprint."""
    batches.sort(key=lambda batch: batch.side)
    values: Any = np.hstack([np.empty((2, 0)), *(batch.values for batch in batches)])
    kinds = [sum(batch.n_dates for batch in batches), np.count_nonzero(~np.isnan(values[0]))]
    refuse_some_dates(*exchange.allreduce_sum(np.array(kinds)))
    n_given = len(indices := _located(exchange, batches, ids, lookup.may_have_others))
    if lookup.may_have_others:
        indices, values = indices[indices != NOT_HERE], values[:, indices != NOT_HERE]
    indices, *values = to_owners(exchange, ids, indices, *values)
    rows = indices - ids.start
    counts = np.bincount(rows, minlength=ids.stop - ids.start)
    covered = target.covered(ids)
    counts[: covered.start] = counts[covered.stop :] = 1
    twice = f"is in {lookup.place} twice, so its {target.name} is unclear"
    refuse_first(exchange, ids, counts > 1, twice)
    # Values for no vertex at all are keyed by something else, even where a row may be left out.
    n_given, n_found = exchange.allreduce_sum(np.array([n_given, len(rows)]))
    may_lack = target.rule.may_lack_rows and (n_found or not n_given)
    absent = f"has no {target.name}: it is not in {lookup.place}. {lookup.advice}"
    refuse_first(exchange, ids, (counts == 0) & (not may_lack), absent)
    in_order = np.repeat([[np.nan], [0]], len(counts), axis=1)
    in_order[:, rows] = values
    _hold(exchange, in_order[:, covered], target, ids, held)
    own = held[target.name]
    words = np.ascontiguousarray(own.T if own.itemsize == 8 else own.T.astype(np.float64))
    return int(fingerprint(words.view(np.uint64).ravel(), own.ndim * ids.start))


def _located(
    exchange: Exchange, batches: list[VertexValues], ids: Ids, may_have_others: bool = False
) -> HostArray:
    """Return the index of each id in the batches, side by side, and let the batches go."""
    by_side = [[batch.ids for batch in batches if batch.side == side] for side in (0, 1)]
    batches.clear()
    found = []
    for side in range(1 + (ids.scheme.n_rows is not None)):
        columns, is_text = by_side.pop(0), not pa.types.is_integer(ids.scheme.type_of(side))
        kind = unify(exchange, columns, is_text)
        arrays = (to_arrow(one) if isinstance(one, np.ndarray) else one for one in columns)
        wanted = pa.concat_arrays([empty_ids(kind), *(array.cast(kind) for array in arrays)])
        found.append(indices_of(exchange, ids, wanted, side))
        others = wanted.take(to_arrow(np.flatnonzero(found[-1] == NOT_HERE)[:1])).to_pylist()
        if not may_have_others and (other := exchange.first_error(next(map(quoted, others), None))):
            base, name = ids.scheme.base, option(KEYWORDS[side])
            raise InputError(
                f"the table in {name} has the id {other}, which is not in the graph"
                + ("" if base is None else f", whose vertices are numbered from {base}")
                + f". {option('vertex_id')} names the ids' column. If the table has changed since "
                "the graph was loaded or stored, load or convert it again with the table"
            )
    return np.concatenate(found)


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
