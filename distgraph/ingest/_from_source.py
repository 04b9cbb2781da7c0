"""Loading a graph: the client hands out pieces, and the workers do the rest together."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, cycle
from typing import Any

import numpy as np

from distgraph._progress import Progress
from distgraph.devices._segments import pieces_of
from distgraph.devices._select import select_device, wants_gpu
from distgraph.devices._threads import Threads
from distgraph.engine._exchange import Exchange
from distgraph.engine._memory import UNCHECKED_BYTES
from distgraph.engine._team import Each, Team, WorkerLocal
from distgraph.graph._ids import Ids
from distgraph.graph._shard import Shard
from distgraph.graph._summary import Summary
from distgraph.ingest._assembly import make_shard, merge_rows
from distgraph.ingest._duplicates import negate_rows
from distgraph.ingest._entries import Cleaning, Entries, matrix_scheme
from distgraph.ingest._finish import Placement, negative_weights_warning, place_shard
from distgraph.ingest._from_matrix import load_symmetric
from distgraph.ingest._memory import Budget, GraphSize, Reading, loading_bytes
from distgraph.ingest._numbering import hand_to_owners
from distgraph.io._source import BATCH_ROWS, Batch, Piece, Source, narrowed, portable, vertex_batch

_DEALING_BYTES = 32 << 20


def load_source(
    team: Team,
    source: Source,
    cleaning: Cleaning,
    placement: Placement,
    shard: WorkerLocal[Shard],
    ids: WorkerLocal[Ids],
    shares: Each | None = None,
) -> Summary:
    """Fill ``shard`` and ``ids`` on every worker, and return the graph's summary.

    ``shares`` has each worker's pieces, if they are not the source's own, shared out by size.
    """
    cleaning = replace(cleaning, bipartite=cleaning.bipartite or source.bipartite)
    if summary := load_symmetric(team, source, cleaning, placement, shard, ids):
        return summary
    sent = team.hold()
    plan = replace(
        source, pieces=(), in_memory=(), vertices=(), tasks=(), compressed=None, review=None
    )
    readings = Each(readings_of(source, placement.threads))
    if shares:
        sizes = np.array([sum(piece.size for piece in share) for share in shares.values])
        readings = Each([*map(Reading, sizes / max(sizes.sum(), 1), placement.threads)])
    rooms = Each(team.run(_prepare, plan, cleaning, placement, readings, sent))
    held_here = chain(portable(source.in_memory), source.vertices)
    deal_out(team, held_here, sent)
    team.compute(source.tasks, collect, sent)
    pieces = shares or Each(share_out(source.pieces, team.n_workers))
    rules = cleaning, placement, readings, rooms
    notes = (summary := team.run(_load, plan, pieces, sent, *rules, shard, ids)[0]).notes
    n_entries = summary.n_edges + notes.loops + notes.repeats + notes.filtered
    if source.review and (warning := source.review(n_entries, notes.repeats)):
        notes.warnings.append(warning)
    return summary


def readings_of(source: Source, threads: Sequence[int]) -> list[Reading]:
    """Return how each worker would take part in reading a source, given its number of threads."""
    shares = share_out(source.pieces, len(threads))
    sizes = [sum(piece.size + 1 for piece in share) for share in shares]
    if source.in_memory or not source.pieces:
        return [Reading(1 / len(threads), count) for count in threads]
    is_dealt = len(threads) > 1 and max(sizes) * len(threads) > 1.5 * sum(sizes)
    return [
        Reading(
            1 / len(threads) if is_dealt else size / sum(sizes),
            count,
            source.buffer_bytes(count) + _DEALING_BYTES * is_dealt,
            source.whole_bytes * (size > 0),
            is_dealt,
        )
        for size, count in zip(sizes, threads, strict=True)
    ]


def declared_size(source: Source, bipartite: bool) -> GraphSize:
    """Return what is known of a source's size before any of it is read."""
    n_vertices = max(sum(source.vertex_counts), source.expected_vertices)
    if source.shape:
        n_vertices = matrix_scheme(source.shape, bipartite or source.bipartite).n_vertices
    ids = source.id_bytes, source.shape is None, source.id_bytes > 0
    return GraphSize(n_vertices, source.expected_entries, source.weighted, *ids)


def deal_out(team: Team, batches: Iterable[Any], sent: WorkerLocal[deque[Any]]) -> None:
    """Send what the client holds to the workers in turn."""
    for worker, batch in zip(cycle(range(team.n_workers)), batches):
        team.ask(worker, collect, sent, [batch])


def share_out(pieces: Sequence[Piece], n_workers: int) -> list[list[Piece]]:
    """Return each worker's pieces. The largest go first, each to the worker with least so far."""
    shares: list[list[int]] = [[] for _ in range(n_workers)]
    loads = np.zeros(n_workers)
    for number in sorted(range(len(pieces)), key=lambda number: -pieces[number].size):
        worker = int(loads.argmin())
        shares[worker].append(number)
        loads[worker] += pieces[number].size + 1
    return [[pieces[number] for number in sorted(share)] for share in shares]


def _prepare(
    exchange: Exchange,
    source: Source,
    cleaning: Cleaning,
    placement: Placement,
    reading: Reading,
    sent: WorkerLocal[deque[Batch]],
) -> float:
    """Return how many bytes this worker may take for what it reads.

    A missing GPU, or too little memory, shows here, before the long part.
    """
    on_gpu = wants_gpu(placement.device)
    n_workers, budget = exchange.n_workers, Budget(exchange, source.name)
    size = declared_size(source, cleaning.bipartite)
    # Thresholds may drop most entries before the merge, which takes two thirds of the memory.
    margin = source.entries_margin * (3 if cleaning.filters else 1)
    # A GPU's host may hold no more than the entries as they were read, or none of them.
    size = size._replace(n_entries=int(size.n_entries / margin / (3 if on_gpu else 1)))
    needed = loading_bytes(size, reading, n_workers, placement.n_blocks or n_workers)
    # A file may be larger than it seems, so the limits are read even for one that seems tiny.
    budget.require(max(needed, UNCHECKED_BYTES) if reading.buffer_bytes else needed)
    sent.set(deque())
    return budget.room


def collect(sent: WorkerLocal[deque[Any]], batches: list[Any]) -> None:
    sent.get().extend(batches)


def _load(
    exchange: Exchange,
    source: Source,
    pieces: list[Piece],
    sent: WorkerLocal[deque[Batch]],
    cleaning: Cleaning,
    placement: Placement,
    reading: Reading,
    room: float,
    held_shard: WorkerLocal[Shard],
    held_ids: WorkerLocal[Ids],
) -> Summary:
    threads, budget = Threads(reading.n_threads), Budget(exchange, source.name, room)
    device, n_blocks = select_device(placement.device, threads), placement.n_blocks
    entries = Entries(exchange, threads, device, source, cleaning, budget)
    entries.read(_batches(exchange, threads, source, pieces, sent.get()), reading.is_dealt)
    exchange.report(Progress("loading", "numbering the vertices"))
    scheme, sides = entries.number()
    builder = entries.device_to_build_on(scheme.n_vertices, n_blocks or exchange.n_workers)
    edges = entries.cleaned(builder, scheme.n_vertices)
    threads.stop()
    exchange.report(Progress("loading", "sorting the edges"))
    rows, bounds = merge_rows(
        exchange, builder, edges, scheme.n_vertices, n_blocks, budget, placement.bounds
    )
    if entries.is_negated:
        negate_rows(rows)

    notes, n_arcs = entries.notes, exchange.allreduce_sum(len(rows.columns))
    notes.duplicates = cleaning.duplicates
    notes.repeats = entries.n_read - notes.filtered - notes.loops - n_arcs // 2
    if source.check_counts:
        as_listed = not (cleaning.filters or cleaning.bipartite)
        source.check_counts(entries.n_declared, notes.repeats if as_listed else None)
    n_negative = sum(builder.count(rows.weights[part] < 0) for part in pieces_of(len(rows.weights)))
    notes.match_warnings += negative_weights_warning(exchange, n_negative)

    start, stop = bounds[exchange.worker : exchange.worker + 2].tolist()
    ids = Ids(scheme, start, stop, hand_to_owners(exchange, sides, bounds) if sides else None)
    del sides
    held_ids.set(ids)
    shard = make_shard(exchange, builder, rows, bounds, ids, n_blocks, budget)
    return place_shard(exchange, shard, ids, notes, placement, device, held_shard)


def _batches(
    exchange: Exchange, threads: Threads, source: Source, pieces: list[Piece], sent: deque[Batch]
) -> Iterator[Batch]:
    while sent:
        yield sent.popleft()
    for piece in pieces:
        yield from piece.read(threads)
    for side, count in enumerate(source.vertex_counts):
        for start in range(0, count, BATCH_ROWS)[exchange.worker :: exchange.n_workers]:
            yield vertex_batch(narrowed(np.arange(start, min(start + BATCH_ROWS, count))), side)
