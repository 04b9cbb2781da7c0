"""Bringing a number for each vertex, such as its priority or its capacity, to its owner."""

from collections import deque
from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from distgraph._errors import InputError, option
from distgraph._types import HostArray
from distgraph.devices._floats import descending_keys
from distgraph.devices._threads import Threads
from distgraph.engine._exchange import Exchange
from distgraph.engine._team import Each, Team, WorkerLocal
from distgraph.graph._arrow import to_arrow
from distgraph.graph._fingerprint import fingerprint
from distgraph.graph._ids import NOT_HERE, Ids
from distgraph.ingest._numbering import unify
from distgraph.ingest._owners import indices_of, moved_to_ranges, own_range, to_owners
from distgraph.ingest._ranking import empty_ids
from distgraph.ingest._sharing import deal_out, own_batches, share_out
from distgraph.io._source import Parts, Piece
from distgraph.io.tables._vertex_values import VertexValues, refuse_some_dates

_CHANGED = "the vertices table has changed since the graph was loaded"


class Rule(NamedTuple):
    """What one option's values must be, and in which form its job gets them."""

    name: str
    allows: Callable[[HostArray], HostArray]
    """Given `VertexValues.values`, this says which of them are valid."""
    problem: str
    """This follows the name of a vertex whose value is not."""
    convert: Callable[[HostArray], HostArray] = itemgetter(0)
    elsewhere: float = 0
    """This is the value of the vertices that the option does not cover."""
    may_lack_rows: bool = False


PRIORITY = Rule(
    "priority",
    lambda values: ~np.isnan(values[0]),
    "has no priority: its value is empty, or not a number, a boolean or an ISO date",
    descending_keys,
)


class Target(NamedTuple):
    """The vertices that some values are for, and where each worker is to hold its own."""

    rule: Rule
    span: range
    ids: WorkerLocal[Ids]
    held: WorkerLocal[HostArray]


def join_values(team: Team, plan: Parts, target: Target) -> int:
    """Read a column of the vertices table, and return a fingerprint of its values."""
    sent = team.hold()
    team.run(_start, sent)
    deal_out(team, plan, sent)
    pieces = Each(share_out(plan.pieces, team.n_workers))
    return sum(team.run(_join, pieces, sent, Each(team.threads), *target)) % 2**64


def scatter_values(team: Team, values: HostArray, target: Target) -> None:
    """Hand out the client's values, with a column for each vertex of the span, or just one."""
    cuts = np.array(team.run(own_range, target.ids)) - target.span.start
    parts = [values if len(values[0]) == 1 else values[:, low:high] for low, high in cuts.clip(0)]
    team.run(_hold, Each(parts), *target)


def move_values(team: Team, own: HostArray, given: list[int], target: Target) -> None:
    """Hand on the values that each MPI rank has for its own range of the bounds ``given``."""
    team.run(_hold_moved, own, given, *target)


def _start(exchange: Exchange, sent: WorkerLocal[deque[VertexValues]]) -> None:
    sent.set(deque())


def _join(
    exchange: Exchange,
    pieces: list[Piece],
    sent: WorkerLocal[deque[VertexValues]],
    n_threads: int,
    rule: Rule,
    span: range,
    held_ids: WorkerLocal[Ids],
    held: WorkerLocal[HostArray],
) -> int:
    """Put the owned vertices' values in ``held``, and return their part of a fingerprint."""
    ids, threads = held_ids.get(), Threads(n_threads)
    batches: list[VertexValues] = [*own_batches(sent.get(), pieces, threads)]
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
    _refuse(exchange, _CHANGED if (indices == NOT_HERE).any() else None)
    indices, *values = to_owners(exchange, ids, indices, *values)
    rows = indices - ids.start
    counts = np.bincount(rows, minlength=ids.stop - ids.start)
    covered = _covered(ids, span)
    counts[: covered.start] = counts[covered.stop :] = 1
    twice = f"is in the vertices table twice, so its {rule.name} is unclear"
    _refuse_first(exchange, ids, counts > 1, twice)
    absent = (
        f"has no {rule.name}: it is not in the vertices table, whose id is the first column unless "
        f"{option('vertex_id')} names another"
    )
    _refuse_first(exchange, ids, (counts == 0) & (not rule.may_lack_rows), absent)
    in_order = np.repeat([[np.nan], [0]], len(counts), axis=1)
    in_order[:, rows] = values
    _hold(exchange, in_order[:, covered], rule, span, held_ids, held)
    own = np.ascontiguousarray(held.get().T).view(np.uint64).ravel()
    return int(fingerprint(own, held.get().ndim * ids.start))


def _in_type_of(exchange: Exchange, ids: Ids, columns: list[HostArray]) -> pa.Array:
    assert ids.listed is not None
    kind = ids.listed.type
    unify(exchange, columns, ids.scheme.is_text)
    arrays = (to_arrow(one) if isinstance(one, np.ndarray) else one for one in columns)
    try:
        return pa.concat_arrays([empty_ids(kind), *(array.cast(kind) for array in arrays)])
    except pa.ArrowInvalid as error:
        raise InputError(_CHANGED) from error


def _hold_moved(exchange: Exchange, own: HostArray, given: list[int], *target: Any) -> None:
    bounds = [0, *exchange.allgather(Target(*target).ids.get().stop)]
    _hold(exchange, moved_to_ranges(exchange, own, given[exchange.worker], bounds), *target)


def _hold(
    exchange: Exchange,
    values: HostArray,
    rule: Rule,
    span: range,
    held_ids: WorkerLocal[Ids],
    held: WorkerLocal[HostArray],
) -> None:
    """Check the values of the owned vertices that lie in the span, and put them in ``held``."""
    ids = held_ids.get()
    owned = np.repeat([[rule.elsewhere], [0.0]], ids.stop - ids.start, axis=1)
    owned[:, _covered(ids, span)] = values
    _refuse_first(exchange, ids, ~rule.allows(owned), rule.problem)
    held.set(rule.convert(owned))


def _covered(ids: Ids, span: range) -> slice:
    return slice(max(span.start - ids.start, 0), max(span.stop - ids.start, 0))


def _refuse_first(exchange: Exchange, ids: Ids, wrong: HostArray, problem: str) -> None:
    labels = ids.labels((ids.start + np.flatnonzero(wrong)[:1]).tolist())
    _refuse(exchange, next((f"vertex {label} {problem}" for label in labels.values()), None))


def _refuse(exchange: Exchange, message: str | None) -> None:
    """Raise the first worker's message, if any, so that the error is the same on any workers."""
    if message := exchange.first_error(message):
        raise InputError(message)
