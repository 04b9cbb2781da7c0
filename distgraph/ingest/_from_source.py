"""Loading a graph: the client hands out pieces, and the workers do the rest together."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from distgraph._progress import Progress
from distgraph.devices._select import select_device, warn_of_cpu
from distgraph.devices._threads import Threads
from distgraph.engine._exchange import Exchange
from distgraph.engine._memory import UNCHECKED_BYTES
from distgraph.engine._team import Each, WorkerLocal
from distgraph.graph._summary import Notes, Summary
from distgraph.ingest._build import Destination, Loaded, Loading, Placement
from distgraph.ingest._entries import Entries
from distgraph.ingest._fitting import why_not_on_gpu
from distgraph.ingest._from_matrix import load_symmetric
from distgraph.ingest._memory import (
    Budget,
    GraphSize,
    Reading,
    least_loading_bytes,
    loading_bytes,
    scratch_bytes,
)
from distgraph.ingest._merge import merge_rows
from distgraph.ingest._sharing import deal_out, own_batches, share_out
from distgraph.ingest._stash import Stash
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
    prepared = team.run(_prepare, plan, options, to.placement, Each(readings), sent)
    if fallback := next(filter(None, (reason for _, reason in prepared)), None):
        warn_of_cpu(fallback)
        to = to._replace(placement=replace(to.placement, device="cpu"))
    deal_out(team, source.parts, sent)
    pieces = Each(shares or share_out(source.parts.pieces, team.n_workers))
    rooms = Each([room for room, _ in prepared])
    return to.fill(source.name, _load, plan, options, pieces, sent, readings[0].is_dealt, rooms)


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


def declared_size(source: Source, options: ReadOptions) -> GraphSize:
    """Return what is known of a source's size before any of it is read."""
    n_vertices = max(sum(source.vertex_counts), source.expected_vertices)
    if source.shape:
        n_vertices = source.scheme(options.bipartite).n_vertices
    ids = source.id_bytes, source.shape is None, source.id_bytes > 0
    # Adding up the rows of a table that has no weights gives it some.
    is_weighted = source.weighted or (options.duplicates == "sum" and options.reads_weights)
    return GraphSize(n_vertices, source.expected_entries, is_weighted, *ids)


def _prepare(
    exchange: Exchange,
    source: Source,
    options: ReadOptions,
    placement: Placement,
    reading: Reading,
    sent: WorkerLocal["_Sent"],
) -> tuple[float, str | None]:
    """Return how many bytes this worker may take for what it reads, and why not to use its GPU.

    A missing GPU, or too little memory or disk, shows here, before the long part.
    """
    n_workers, budget = exchange.n_workers, Budget(exchange, source.name, placement.limits)
    size, n_blocks = declared_size(source, options), placement.n_blocks or n_workers
    device, fallback = select_device(placement.device, Threads(1)), None
    if placement.device != "cpu":
        fallback = why_not_on_gpu(
            exchange, device, placement.device, size.share(n_workers, n_blocks), size.is_listed
        )
    # Thresholds may drop most entries before the merge, which takes two thirds of the memory.
    margin = source.entries_margin * (3 if options.filters else 1)
    # A GPU's host may hold no more than the entries as they were read, or none of them.
    size = size._replace(
        n_entries=int(size.n_entries / margin / (3 if device.name == "gpu" else 1))
    )
    sizes = size, reading, n_workers, n_blocks
    needed = loading_bytes(*sizes)
    # A file may be larger than it seems, so the limits are read even for one that seems tiny.
    room = budget.check(max(needed, UNCHECKED_BYTES) if reading.buffer_bytes else needed)
    if room.is_any_short:
        least, buffers = least_loading_bytes(*sizes)
        budget.require(least, buffers=buffers)
        budget.require_disk(scratch_bytes(*sizes) * (needed - buffers > budget.room))
    sent.set(_Sent(Stash(budget.scratch, budget.room / 4)))
    return budget.room, fallback


class _Sent(deque[Batch]):
    """The batches that a worker is sent before the load, whose columns may wait on disk."""

    def __init__(self, stash: Stash) -> None:
        super().__init__()
        self.stash = stash

    def extend(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            names = "sources", "targets", "weights"
            self.append(
                replace(batch, **{one: self.stash.keep(getattr(batch, one)) for one in names})
            )


def _load(
    loading: Loading,
    source: Source,
    options: ReadOptions,
    pieces: list[Piece],
    sent: WorkerLocal[_Sent],
    is_dealt: bool,
    room: float,
) -> Loaded:
    exchange, loading.budget.room = loading.exchange, room
    loading.stash = Stash(loading.budget.scratch, room / 2)
    sent.get().stash.close()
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
