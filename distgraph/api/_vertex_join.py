"""Joining rows of values to a graph's vertices by id, and checking them on their owners."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from distgraph._errors import DistgraphError, InputError, option
from distgraph._types import HostArray
from distgraph.api._held import HeldGraph
from distgraph.api._options import Rule
from distgraph.devices._threads import Threads
from distgraph.engine._exchange import Exchange
from distgraph.engine._team import Each, WorkerLocal
from distgraph.graph._arrow import to_arrow
from distgraph.graph._fingerprint import fingerprint
from distgraph.graph._ids import NOT_HERE, Ids
from distgraph.ingest._numbering import unify
from distgraph.ingest._owners import indices_of, to_owners
from distgraph.ingest._ranking import empty_ids
from distgraph.ingest._sharing import deal_out, own_batches, share_out
from distgraph.io._options import ReadOptions
from distgraph.io._source import Parts, Piece, quoted, settled
from distgraph.io.tables._vertex_values import (
    VertexValues,
    plan_values,
    refuse_some_dates,
)
from distgraph.io.tables._vertices import KEYWORDS

Values = dict[str, HostArray]
"""For each vertex input, the numbers of one worker's vertices."""
Sender = Callable[[WorkerLocal[Values]], object]
"""A function that adds one input to the workers' values."""
T = TypeVar("T")


class Lookup(NamedTuple):
    """Where values are looked up by id, and what a message advises if a vertex is not there."""

    place: str
    advice: str
    may_have_others: bool = False
    """Whether it may have ids that are no vertices."""
    is_spread: bool = False
    """Whether each MPI rank has another part of it."""


IN_TABLE = Lookup("the vertices table", "Its ids are in the column id, or else the first")
IN_SERIES = Lookup(
    "the series' index", "Index it by id, or pass .to_numpy() for the order of g.ids", True
)


class Target(NamedTuple):
    """The option and the vertices that some values are for."""

    name: str
    rule: Rule
    span: range

    def covered(self, ids: Ids) -> slice:
        """Return the positions of those vertices among the owned ones."""
        return slice(max(self.span.start - ids.start, 0), max(self.span.stop - ids.start, 0))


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


def joiner(
    held: HeldGraph, plan: Callable[[ReadOptions], Parts], target: Target, lookup: Lookup
) -> Sender:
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


def _join(
    exchange: Exchange,
    batches: list[VertexValues],
    ids: Ids,
    target: Target,
    lookup: Lookup,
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
    hold_values(exchange, in_order[:, covered], target, ids, held)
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


def hold_values(
    exchange: Exchange, values: HostArray, target: Target, ids: Ids, held: Values
) -> None:
    """Check the values of the owned vertices that the target covers, and put them in ``held``."""
    rule = target.rule
    owned = np.repeat([[rule.elsewhere], [0.0]], ids.stop - ids.start, axis=1)
    owned[:, target.covered(ids)] = values
    refuse_first(exchange, ids, ~rule.allows(owned), rule.problem)
    converted = rule.convert(owned)
    # An option may have an argument for each side, and the second then joins the first.
    if (both := held.setdefault(target.name, converted)) is not converted:
        both[target.covered(ids)] = converted[target.covered(ids)]
