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
from distgraph.api._options import Options
from distgraph.api._verifier import PAIR_COLUMNS, Verifier
from distgraph.api._verify import verify_held
from distgraph.api._vertex_join import refuse_first
from distgraph.engine._exchange import Exchange
from distgraph.engine._team import Each, WorkerLocal
from distgraph.graph._arrow import own_copy, to_arrow, to_numpy
from distgraph.graph._ids import NOT_HERE, SIDE_LABELS, Ids
from distgraph.ingest._owners import indices_of, to_owners
from distgraph.io._source import quoted
from distgraph.io.results._read import ResultBatch, read_result
from distgraph.io.results._write import GUARDED
from distgraph.io.tables._values import is_number
from distgraph.io.text._tokenizer import parse_decimals

_Taken = list[list[HostArray]]
"""For each batch, the indices and the columns of the rows that a worker was sent."""


def verify_file(graph: Graph, pattern: str, verifier: Verifier, options: Options) -> None:
    """Check the result in some files against a graph, and raise an error if it is not valid."""
    held = graph._held

    def check(raw: bool) -> None:
        team, ids = held.team, held.ids
        taken: WorkerLocal[_Taken] = team.keep(lambda _: [])
        batches = (one._replace(has_raw_ids=raw) for one in _checked_batches(pattern, verifier))
        while group := [*islice(batches, team.n_workers)]:
            no_rows = {name: own_copy(column[:0]) for name, column in group[0].columns.items()}
            group += [group[0]._replace(columns=no_rows)] * (team.n_workers - len(group))
            team.call(_take, ids, verifier, Each(group), taken)
        result = team.keep(_result_of, ids, verifier, held.span(options.only_side), taken)
        verify_held(graph, verifier, options, result)

    try:
        held.with_retries(partial(check, False))
    except VerificationError as error:
        # In a file that was written with raw ids, the id '=a does not stand for =a.
        if not any(map(_has_guarded_ids, _checked_batches(pattern, verifier))):
            raise
        try:
            held.with_retries(partial(check, True))
        except VerificationError:
            raise error from None


def _has_guarded_ids(batch: ResultBatch) -> bool:
    columns = batch.columns.values() if batch.is_text else ()
    return any(pc.match_substring_regex(one, f"^'{GUARDED}").true_count for one in columns)


def _checked_batches(pattern: str, verifier: Verifier) -> Iterator[ResultBatch]:
    """Yield the batches that have rows. The first file decides whether the link is checked."""
    link, is_linked = verifier.link, None
    for batch in read_result(pattern, [verifier.columns]):
        is_linked = link in batch.names if is_linked is None else is_linked
        if is_linked and link not in batch.names:
            raise InputError(f"{batch.file} has no {link}s, unlike the files before it")
        if link and not is_linked:
            batch.columns.pop(link, None)
        if batch.columns:
            yield batch


def _take(
    exchange: Exchange, ids: Ids, verifier: Verifier, batch: ResultBatch, taken: _Taken
) -> None:
    """Send a batch's rows to their vertices' owners, which keep the indices and the columns."""
    name = verifier.columns[1]
    count, find = len(batch.columns[name]), partial(_indices, exchange, ids, batch)
    if verifier.columns == PAIR_COLUMNS:
        sources = find("source", np.full(count, False))
        targets = find("target", np.full(count, ids.scheme.n_rows is not None))
        weights = _numbers(batch.columns.get("weight", pa.nulls(count, pa.float64())))
        columns = [np.append(sources, targets), np.append(targets, sources), np.tile(weights, 2)]
    else:
        values, largest = _numbers(batch.columns[name]), 1 if verifier.is_mask else 2**53
        is_allowed = (values >= 0) & (values <= largest) & (values == np.rint(values))
        if len(wrong := np.flatnonzero(~is_allowed)):
            vertex, value = (
                quoted(batch.columns[one][wrong[0]].as_py()) for one in ("vertex", name)
            )
            raise VerificationError(f"vertex {vertex} has {value} as its {name}")
        columns = [find("vertex", _sides(ids, batch, "side")), values]
        if (link := verifier.link) in batch.columns:
            columns.append(find(link, _sides(ids, batch, f"{link}_side")))
    taken.append(to_owners(exchange, ids, *columns))


def _result_of(
    exchange: Exchange, ids: Ids, verifier: Verifier, span: range, taken: _Taken
) -> WorkerResult:
    """Return the rows as a result's arrays. Unless they are pairs, each vertex must have one."""
    batches = taken or [[np.empty(0, np.int64)] * 2]
    indices, *columns = map(np.concatenate, zip(*batches, strict=True))
    taken.clear()
    if verifier.columns == PAIR_COLUMNS:
        return WorkerResult(
            dict(zip(("tail", "mate", "weight"), (indices, *columns), strict=False))
        )
    rows, owned = indices - ids.start, np.arange(ids.start, ids.stop)
    counts, wanted = (
        np.bincount(rows, minlength=len(owned)),
        (span.start <= owned) & (owned < span.stop),
    )
    for wrong, problem in (
        (counts > 1, "is listed twice"),
        ((counts > 0) & (owned < span.start), "is not on the given side"),
        (counts < wanted, "is missing from the result"),
        (counts > wanted, "is not on the given side"),
    ):
        refuse_first(exchange, ids, wrong, problem, VerificationError)
    arrays = np.full((len(columns), len(owned)), -1)
    arrays[:, rows] = columns
    named = {verifier.columns[1]: arrays[0] == 1 if verifier.is_mask else arrays[0]}
    if verifier.link and len(arrays) > 1:
        named[verifier.link] = arrays[1]
    return WorkerResult(named)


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
    spellings = [written]
    if ids.scheme.is_text and batch.is_text:
        unguarded = pc.replace_substring_regex(written, f"^'({GUARDED})", r"\1")
        spellings.insert(batch.has_raw_ids, unguarded)
    indices = np.full(len(written), NOT_HERE)
    for spelling, side in product(spellings, range(1 + (ids.scheme.n_rows is not None))):
        rows = np.flatnonzero((indices == NOT_HERE) & (sides == side))
        indices[rows] = indices_of(exchange, ids, spelling.take(to_arrow(rows)), side)
    if len(rows := np.flatnonzero(indices == NOT_HERE)):
        raise VerificationError(f"{quoted(written[rows[0]].as_py())} is not a vertex of the graph")
    return indices


def _numbers(column: pa.Array) -> HostArray:
    if is_number(column.type) or column.type == pa.bool_():
        return to_numpy(column.cast(pa.float64(), safe=False).fill_null(np.nan))
    text = pc.replace_substring(column.cast(pa.large_string()).fill_null(""), ",", ".")
    return parse_decimals(text)
