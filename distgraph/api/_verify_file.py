"""Verifying a result file: the workers take its batches in turn, and send rows to their owners."""

from collections.abc import Iterator
from functools import partial
from itertools import islice, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distgraph._errors import InputError, VerificationError
from distgraph._types import HostArray
from distgraph.api._dispatch import WorkerResult
from distgraph.api._graph import Graph
from distgraph.api._verifier import PAIR_COLUMNS, ResultSpec, Verifier
from distgraph.api._verify import host_result, verify_held
from distgraph.engine._exchange import Exchange
from distgraph.engine._team import Each, WorkerLocal
from distgraph.graph._arrow import own_copy, to_arrow, to_mask, to_numpy
from distgraph.graph._ids import NOT_HERE, SIDE_LABELS, Ids
from distgraph.ingest._owners import indices_of, to_owners
from distgraph.io._source import quoted
from distgraph.io.results._read import ResultBatch, read_result
from distgraph.io.results._write import GUARDED
from distgraph.io.tables._values import is_number
from distgraph.io.text._tokenizer import parse_decimals

_ABSENT = -1


def verify_file(graph: Graph, pattern: str, spec: ResultSpec) -> None:
    """Check the result in some files against a graph, and raise an error if it is not valid."""
    check = partial(_verify_file, graph, pattern, spec)
    try:
        graph._with_retries(partial(check, False))
    except VerificationError as error:
        # In a file that was written with raw ids, the id '=a does not stand for =a.
        if not any(map(_has_guarded_ids, _checked_batches(pattern, spec))):
            raise
        try:
            graph._with_retries(partial(check, True))
        except VerificationError:
            raise error from None


def _has_guarded_ids(batch: ResultBatch) -> bool:
    columns = batch.columns.values() if batch.is_text else ()
    return any(pc.match_substring_regex(one, f"^'{GUARDED}").true_count for one in columns)


def _verify_file(graph: Graph, pattern: str, spec: ResultSpec, raw_ids: bool) -> None:
    team, ids, result = graph._team, graph._held_ids, graph._team.hold()
    is_pairs = spec.verifier.columns == PAIR_COLUMNS
    spec, claimed = spec._replace(capacities=()), spec
    team.run(_start, ids, spec, result)
    batches = (one._replace(has_raw_ids=raw_ids) for one in _checked_batches(pattern, spec))
    while group := [*islice(batches, team.n_workers)]:
        no_rows = {name: own_copy(column[:0]) for name, column in group[0].columns.items()}
        group += [group[0]._replace(columns=no_rows)] * (team.n_workers - len(group))
        team.run(_take_pairs if is_pairs else _take_values, ids, spec, Each(group), result)
    if not is_pairs:
        team.run(_require_all, ids, spec.verifier, graph._span(spec.side), result)
    verify_held(graph, claimed, result)


def _checked_batches(pattern: str, spec: ResultSpec) -> Iterator[ResultBatch]:
    for batch in read_result(pattern, [spec.verifier.columns]):
        if spec.assigned and "representative" not in batch.names:
            raise InputError(f"{batch.file} has no representatives, unlike the files before it")
        if batch.columns:
            yield batch


def _start(
    exchange: Exchange,
    held_ids: WorkerLocal[Ids],
    spec: ResultSpec,
    result: WorkerLocal[WorkerResult],
) -> None:
    if spec.verifier.lists_arcs:
        result.set(host_result(*np.empty((2, 0), np.int64), np.empty(0)))
        return
    count = held_ids.get().stop - held_ids.get().start
    weights = [np.full(count, np.nan)] if spec.verifier.columns == PAIR_COLUMNS else []
    result.set(host_result(*np.full((1 + spec.assigned, count), _ABSENT), *weights))


def _take_values(
    exchange: Exchange,
    held_ids: WorkerLocal[Ids],
    spec: ResultSpec,
    batch: ResultBatch,
    result: WorkerLocal[WorkerResult],
) -> None:
    ids, name = held_ids.get(), spec.verifier.columns[1]
    values, largest = _numbers(batch.columns[name]), 1 if spec.verifier.is_mask else 2**53
    is_allowed = (values >= 0) & (values <= largest) & (values == np.rint(values))
    if len(wrong := np.flatnonzero(~is_allowed)):
        vertex, value = (quoted(batch.columns[one][wrong[0]].as_py()) for one in ("vertex", name))
        raise VerificationError(f"vertex {vertex} has {value} as its {name}")
    indices = _indices(exchange, ids, batch, "vertex", _sides(ids, batch, "side"))
    columns = [values]
    if spec.assigned:
        sides = _sides(ids, batch, "representative_side")
        columns.append(_indices(exchange, ids, batch, "representative", sides))
    _assign(ids, to_owners(exchange, ids, indices, *columns), result.get(), "is listed twice")


def _take_pairs(
    exchange: Exchange,
    held_ids: WorkerLocal[Ids],
    spec: ResultSpec,
    batch: ResultBatch,
    result: WorkerLocal[WorkerResult],
) -> None:
    ids, count = held_ids.get(), len(batch.columns["source"])
    sources, targets = (
        _indices(exchange, ids, batch, name, np.full(count, side and ids.scheme.n_rows is not None))
        for side, name in enumerate(("source", "target"))
    )
    weights = (
        _numbers(batch.columns["weight"]) if "weight" in batch.columns else np.full(count, np.nan)
    )
    ends = np.concatenate([sources, targets]), np.concatenate([targets, sources])
    arcs = to_owners(exchange, ids, *ends, np.tile(weights, 2))
    if spec.verifier.lists_arcs:
        result.set(host_result(*map(np.append, result.get().arrays, arcs)))
    else:
        _assign(ids, arcs, result.get(), "is in two pairs")


def _require_all(
    exchange: Exchange,
    held_ids: WorkerLocal[Ids],
    verifier: Verifier,
    span: range,
    result: WorkerLocal[WorkerResult],
) -> None:
    ids, (values, *others) = held_ids.get(), result.get().arrays
    indices = np.arange(ids.start, ids.stop)
    wanted = (span.start <= indices) & (indices < span.stop)
    for index in indices[wanted == (values == _ABSENT)][:1].tolist():
        problem = "is missing from the result" if index in span else "is not on the given side"
        raise VerificationError(f"vertex {ids.labels([index])[index]} {problem}")
    result.set(host_result(values == 1 if verifier.is_mask else values, *others))


def _assign(ids: Ids, received: list[HostArray], result: WorkerResult, twice: str) -> None:
    """Store the columns that follow the indices in ``received``, and refuse a vertex's second."""
    (indices, *columns), arrays = received, result.arrays
    rows = indices - ids.start
    ordered = np.sort(rows)
    repeated = np.concatenate(
        [rows[arrays[0][rows] != _ABSENT], ordered[1:][np.diff(ordered) == 0]]
    )
    for index in (ids.start + repeated[:1]).tolist():
        raise VerificationError(f"vertex {ids.labels([index])[index]} {twice}")
    for array, column in zip(arrays, columns, strict=True):
        array[rows] = column


def _sides(ids: Ids, batch: ResultBatch, name: str) -> HostArray:
    if ids.scheme.n_rows is None:
        return np.zeros(len(batch.columns["vertex"]), np.bool_)
    if name not in batch.columns:
        raise VerificationError(f"the graph is bipartite, but {batch.file} has no column {name!r}")
    names = pc.utf8_lower(batch.columns[name].cast(pa.large_string()))
    if not pc.all(pc.is_in(names, pa.array(SIDE_LABELS, pa.large_string())), min_count=0).as_py():
        raise InputError(f"{batch.file}: a side must be {' or '.join(SIDE_LABELS)}")
    return pc.equal(names, SIDE_LABELS[1]).to_numpy(zero_copy_only=False)


def _indices(
    exchange: Exchange, ids: Ids, batch: ResultBatch, name: str, sides: HostArray
) -> HostArray:
    """Return the index of each id in a column. ``sides`` says which rows name a column vertex."""
    written = batch.columns[name].cast(pa.large_string()).fill_null("")
    if ids.scheme.is_text:
        spellings, usable = [written, written], np.ones(len(written), np.bool_)
        if batch.is_text:
            unguarded = pc.replace_substring_regex(written, f"^'({GUARDED})", r"\1")
            spellings[batch.has_raw_ids] = unguarded
    else:
        is_integer = pc.match_substring_regex(written, r"^-?\d{1,20}(\.0+)?$")
        digits = pc.if_else(is_integer, pc.replace_substring_regex(written, r"\.0+$", ""), "0")
        try:
            spellings = [digits.cast(ids.take(np.empty(0, np.int64)).type)]
        except pa.ArrowInvalid as error:
            raise VerificationError(f"an id is not a vertex of the graph: {error}") from error
        usable = to_mask(is_integer)
    indices = np.full(len(written), NOT_HERE)
    for spelling, side in product(spellings, range(1 + (ids.scheme.n_rows is not None))):
        rows = np.flatnonzero(usable & (indices == NOT_HERE) & (sides == side))
        indices[rows] = indices_of(exchange, ids, spelling.take(to_arrow(rows)), side)
    for row in np.flatnonzero(indices == NOT_HERE)[:1]:
        raise VerificationError(f"{quoted(written[row].as_py())} is not a vertex of the graph")
    return indices


def _numbers(column: pa.Array) -> HostArray:
    if is_number(column.type) or column.type == pa.bool_():
        return to_numpy(column.cast(pa.float64(), safe=False).fill_null(np.nan))
    text = pc.replace_substring(column.cast(pa.large_string()).fill_null(""), ",", ".")
    return parse_decimals(text)
