"""Loading a graph: the client hands out pieces, and the workers do the rest together."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from distgraph._progress import Progress
from distgraph.devices._select import wants_gpu
from distgraph.engine._exchange import Exchange
from distgraph.engine._memory import UNCHECKED_BYTES
from distgraph.engine._team import Each, WorkerLocal
from distgraph.graph._summary import Notes, Summary
from distgraph.ingest._build import Destination, Loaded, Loading, Placement
from distgraph.ingest._entries import Entries
from distgraph.ingest._from_matrix import load_symmetric
from distgraph.ingest._memory import Budget, GraphSize, Reading, loading_bytes
from distgraph.ingest._merge import merge_rows
from distgraph.ingest._sharing import deal_out, own_batches, share_out
from distgraph.io._options import ReadOptions
from distgraph.io._source import BATCH_ROWS, Batch, Parts, Piece, Source, narrowed, vertex_batch

_DEALING_BYTES = 32 << 20


def load_source(
    to: Destination, source: Source, options: ReadOptions, shares: list[list[Piece]] | None = None
) -> Summary:
    """Fill the destination on every worker, and return the graph's summary.

    ``shares`` has each worker's pieces, if they are not the source's own, shared out by size.
    """
    if options.filters:
        Notes(doubts=source.doubts).require("scores")
    if summary := load_symmetric(to, source, options):
        return summary
    team, sent = to.team, to.team.hold()
    plan = replace(source, parts=Parts(), compressed=None)
    readings = readings_of(source, to.placement.threads)
    if shares:
        sizes = np.array([sum(piece.size for piece in share) for share in shares])
        readings = [*map(Reading, sizes / max(sizes.sum(), 1), to.placement.threads)]
    rooms = team.run(_prepare, plan, options, to.placement, Each(readings), sent)
    deal_out(team, source.parts, sent)
    pieces = Each(shares or share_out(source.parts.pieces, team.n_workers))
    return to.fill(
        source.name, _load, plan, options, pieces, sent, readings[0].is_dealt, Each(rooms)
    )


def readings_of(source: Source, threads: Sequence[int]) -> list[Reading]:
    """Return how each worker would take part in reading a source, given its number of threads."""
    shares = share_out(source.parts.pieces, len(threads))
    sizes = [sum(piece.size + 1 for piece in share) for share in shares]
    if source.medium == "memory" or not source.parts.pieces:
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


def declared_size(source: Source, bipartite: bool | None) -> GraphSize:
    """Return what is known of a source's size before any of it is read."""
    n_vertices = max(sum(source.vertex_counts), source.expected_vertices)
    if source.shape:
        n_vertices = source.scheme(bipartite).n_vertices
    ids = source.id_bytes, source.shape is None, source.id_bytes > 0
    return GraphSize(n_vertices, source.expected_entries, source.weighted, *ids)


def _prepare(
    exchange: Exchange,
    source: Source,
    options: ReadOptions,
    placement: Placement,
    reading: Reading,
    sent: WorkerLocal[deque[Batch]],
) -> float:
    """Return how many bytes this worker may take for what it reads.

    A missing GPU, or too little memory, shows here, before the long part.
    """
    on_gpu = wants_gpu(placement.device)
    n_workers, budget = exchange.n_workers, Budget(exchange, source.name)
    size = declared_size(source, options.bipartite)
    # Thresholds may drop most entries before the merge, which takes two thirds of the memory.
    margin = source.entries_margin * (3 if options.filters else 1)
    # A GPU's host may hold no more than the entries as they were read, or none of them.
    size = size._replace(n_entries=int(size.n_entries / margin / (3 if on_gpu else 1)))
    needed = loading_bytes(size, reading, n_workers, placement.n_blocks or n_workers)
    # A file may be larger than it seems, so the limits are read even for one that seems tiny.
    budget.require(max(needed, UNCHECKED_BYTES) if reading.buffer_bytes else needed)
    sent.set(deque())
    return budget.room


def _load(
    loading: Loading,
    source: Source,
    options: ReadOptions,
    pieces: list[Piece],
    sent: WorkerLocal[deque[Batch]],
    is_dealt: bool,
    room: float,
) -> Loaded:
    exchange, loading.budget.room = loading.exchange, room
    entries = Entries(loading, source, options)
    batches = own_batches(sent.get(), pieces, loading.threads)
    entries.read(chain(batches, _counted_vertices(exchange, source)), is_dealt)
    exchange.report(Progress("loading", "numbering the vertices"))
    scheme = entries.number()
    device = entries.device_to_build_on(scheme.n_vertices)
    edges = entries.cleaned(device, scheme.n_vertices)
    loading.threads.stop()
    exchange.report(Progress("loading", "sorting the edges"))
    merged = merge_rows(loading, device, edges, scheme.n_vertices, entries.rule)
    return Loaded(merged.rows, merged.bounds, *entries.finish(scheme, merged))


def _counted_vertices(exchange: Exchange, source: Source) -> Iterator[Batch]:
    for side, count in enumerate(source.vertex_counts):
        for start in range(0, count, BATCH_ROWS)[exchange.worker :: exchange.n_workers]:
            ids = np.arange(start, min(start + BATCH_ROWS, count))
            yield vertex_batch(narrowed(ids + (source.shape.base if source.shape else 0)), side)
