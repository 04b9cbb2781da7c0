"""The entries that one worker read, on their way from ids to cleaned edges between indices."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count, islice
from typing import Any

import numpy as np
import pyarrow as pa

from distgraph._progress import Progress
from distgraph._types import HostArray
from distgraph.devices._device import Device
from distgraph.devices._files import read
from distgraph.devices._memory import shown_bytes
from distgraph.engine._exchange import Exchange
from distgraph.engine._memory import POOL_FACTOR, fits_gpu
from distgraph.graph._ids import IS_SOURCE, NOT_HERE, WEIGHT, Ids, IdScheme
from distgraph.graph._partition import index_dtype
from distgraph.graph._summary import Notes
from distgraph.ingest._build import Loading
from distgraph.ingest._csr import Edges
from distgraph.ingest._memory import GraphSize, in_blocks
from distgraph.ingest._merge import Merged
from distgraph.ingest._numbering import SortedIds, hand_to_owners, number, unify
from distgraph.ingest._owners import to_owners
from distgraph.ingest._ranking import TEXT
from distgraph.ingest._repeats import sum_repeats
from distgraph.ingest._review import Review
from distgraph.ingest._stash import changed, kept_like
from distgraph.io._options import ReadOptions
from distgraph.io._source import UNTYPED, Batch, IdValues, Source, narrowed

_DEALT_AT_ONCE = 4
_Columns = tuple[IdValues | None, IdValues | None, HostArray | None]
"""Sources, targets and weights. If one of the ends is None, the other lists a side's vertices."""


class Entries:
    """One worker's entries. All workers call the public methods together, in their order here."""

    def __init__(self, loading: Loading, source: Source, options: ReadOptions) -> None:
        self._loading, self._exchange = loading, loading.exchange
        self._source, self._options = source, options
        self._bipartite = source.is_bipartite(options.bipartite)
        self._review = Review(self._exchange, source, options)
        self._ends: tuple[list[IdValues], list[IdValues]] = ([], [])
        self._weights: list[HostArray | None] = []
        self._vertices: tuple[list[IdValues], list[IdValues]] = ([], [])
        self._values: list[tuple[HostArray, HostArray]] = []
        self._sides: list[SortedIds] = []
        self._sources: HostArray | None = None
        self._n_declared = self._n_read = 0
        self._is_weighted = self._has_sound_weights = False
        asked, best = options.duplicates, "min" if options.costs else "max"
        self._sums_first = source.may_repeat and asked in (None, "sum")
        self._review.notes.duplicates = "sum" if self._sums_first else asked or best
        self.rule = (
            best if asked is None or (asked == "sum" and source.layout != "edges") else asked
        )
        """How the rows are to merge what is left: a matrix's two directions are never added."""

    def read(self, batches: Iterable[Batch], is_dealt: bool) -> None:
        """Keep this worker's batches. With ``is_dealt``, the workers first share them evenly."""
        exchange, stash, n_entries = self._exchange, self._loading.stash, 0
        noted = map(self._noted, batches)
        for columns in _dealt(exchange, noted) if is_dealt else noted:
            sources, targets, weights = map(stash.keep, columns)
            if sources is None or targets is None:
                self._vertices[sources is None].append(targets if sources is None else sources)
            elif len(sources):
                self._ends[0].append(sources)
                self._ends[1].append(targets)
                self._weights.append(weights)
                n_entries += len(sources)
            self._report(n_entries * exchange.n_workers)
        counts = [n_entries, self._n_declared, any(one is not None for one in self._weights)]
        self._n_read, self._n_declared, n_weighted = exchange.allreduce_sum(
            np.array(counts)
        ).tolist()
        self._has_sound_weights = self._review.check_weights(n_weighted > 0, self._n_read > 0)
        self._is_weighted = n_weighted > 0 and self._has_sound_weights
        self._review.check_first_vertices(self._ends)

    def number(self) -> IdScheme:
        """Turn ids into indices, and return how the graph names its vertices."""
        source, shape = self._source, self._source.shape
        if shape and not self._options.induced:
            scheme = source.scheme(self._bipartite)
            dtype = index_dtype(scheme.n_vertices)
            for at, targets in enumerate(self._ends[1] if scheme.n_rows else ()):
                self._ends[1][at] = changed(targets, partial(_plus, dtype(scheme.n_rows)), dtype)
            return scheme
        if shape:  # A part of a numbered graph is a table of the numbers.
            for ends in self._ends:
                for at, one in enumerate(ends):
                    ends[at] = kept_like(one, narrowed(_plus(np.int64(shape.base), read(one))))
        types, bounds = [], [0]
        for sides in ([0], [1]) if self._bipartite else ([0, 1],):
            own_type, n_ids = self._number_side(sides, bounds[-1])
            types.append(own_type)
            bounds.append(bounds[-1] + n_ids)
        is_negative = any(
            one.ids.type == pa.int64() and len(one.ids) and one.ids[0].as_py() < 0
            for one in self._sides
        )
        is_text = TEXT in types or (
            pa.uint64() in types and self._exchange.allreduce(is_negative, any)
        )
        return IdScheme.of(bounds[-1], bounds[1] if self._bipartite else None, None, types, is_text)

    def device_to_build_on(self, n_vertices: int) -> Device:
        """Return this worker's GPU if its pool can hold twice the blocks, or else the CPU."""
        loading, n_workers = self._loading, self._exchange.n_workers
        n_blocks = loading.placement.n_blocks or n_workers
        size = GraphSize(n_vertices, self._n_read, self._is_weighted, cut=1)
        blocks = in_blocks(size, n_blocks).bytes_for(size.share(n_workers, n_blocks))
        fits = fits_gpu(self._exchange, 2 * POOL_FACTOR * blocks, loading.device)
        return loading.device if fits and n_vertices < 2**31 else loading.host

    def cleaned(self, device: Device, n_vertices: int) -> deque[Edges]:
        """Return, on a device, the edges that the options keep. They may include loops."""
        options, edges = self._options, deque(self._as_edges(device, n_vertices))
        if options.induced or options.costs:
            present = partial(self._present, device, index_dtype(n_vertices))
            n_dropped = _rewrite(edges, present)
        else:
            n_dropped = 0
        self._sources = self._review.check_ends(device, edges, self._vertices, self._n_read)
        self._vertices = [], []
        if self._sums_first and self._is_weighted:
            sum_repeats(self._loading, device, edges, n_vertices)
        if options.absolute or options.filters:
            n_dropped += _rewrite(edges, partial(self._within, device, *self._limits()))
        self._review.notes.filtered = self._exchange.allreduce_sum(n_dropped)
        return edges

    def finish(self, scheme: IdScheme, merged: Merged) -> tuple[Ids, Notes]:
        """Return the ids of the vertices that this worker now owns, and the notes."""
        exchange = self._exchange
        notes = self._review.conclude(merged, self._n_read, self._n_declared)
        listed = (
            hand_to_owners(exchange, self._sides, merged.bounds, scheme) if self._sides else None
        )
        self._sides = []
        ids = Ids.of(scheme, merged.bounds, exchange.worker, listed)
        if self._sources is not None:
            flags = ids.columns[IS_SOURCE] = np.zeros(ids.stop - ids.start, np.bool_)
            flags[to_owners(exchange, ids, self._sources)[0] - ids.start] = True
        if scheme.base is not None and exchange.allreduce(bool(self._values), any):
            own = zip((np.empty(0, np.int64), np.empty(0)), *self._values, strict=True)
            indices, values = to_owners(exchange, ids, *map(np.concatenate, own))
            # A vertex that the file gives no weight weighs 1, and one that it gives two the larger.
            weights = ids.columns[WEIGHT] = np.ones(ids.stop - ids.start)
            order = np.argsort(values)
            weights[indices[order] - ids.start] = values[order]
        return ids, notes

    def _number_side(self, sides: list[int], first_index: int) -> tuple[pa.DataType, int]:
        """Number one set of vertices, and return the type of its ids and how many there are."""
        source, options = self._source, self._options
        held = [*(self._vertices[side] for side in sides), *(self._ends[side] for side in sides)]
        lengths, columns = [*map(len, held)], [column for some in held for column in some]
        for some in held:
            some.clear()
        types = set().union(*(source.id_types[side] for side in sides))
        is_text = options.text_ids or TEXT in types
        kind = unify(self._exchange, columns, is_text)
        only = (
            sum(lengths[: len(sides)]) if options.induced and source.lists_sides[sides[0]] else None
        )
        others = *self._vertices, *self._ends, self._weights
        numbered, n_ids = number(self._loading, columns, kind, first_index, only, others)
        self._loading.budget.memory -= numbered.ids.nbytes
        for some, length in zip(held, lengths, strict=True):
            some += columns[:length]
            del columns[:length]
        self._sides.append(numbered)
        self._review.check_ids(numbered.ids, may_stray=not is_text)
        is_typed = len(types) == 1 and UNTYPED not in types and kind != TEXT
        return types.pop() if is_typed else kind, n_ids

    def _as_edges(self, device: Device, n_vertices: int) -> Iterator[Edges]:
        """Yield the entries on a device, or still on disk if that is the CPU."""
        options = self._options
        counts_rows = self.rule == "sum" and self._has_sound_weights and options.reads_weights
        dtype = np.int64 if options.induced else index_dtype(n_vertices)
        while self._weights:
            (sources, targets), weights = (ends.pop() for ends in self._ends), self._weights.pop()
            if weights is None or not self._is_weighted:
                count = len(sources) * (counts_rows or options.filters)
                weights = device.xp.full(count, 1.0)
                weights = self._loading.stash.keep(weights) if count else weights
            columns = zip((sources, targets, weights), (dtype, dtype, np.float64), strict=True)
            yield Edges._make(
                changed(
                    one if device.name == "cpu" else read(one),
                    partial(device.adopt, dtype=kind),
                    kind,
                )
                for one, kind in columns
            )

    def _present(self, device: Device, dtype: Any, edges: Edges) -> Edges:
        """Return the edges without those that have an unlisted end or an infinite cost."""
        if self._options.induced:
            edges = edges.kept(device.xp, (edges.sources > NOT_HERE) & (edges.targets > NOT_HERE))
        if self._options.costs and len(edges.weights):
            edges = edges.kept(device.xp, edges.weights < np.inf)
        return Edges._make([*(device.adopt(ends, dtype) for ends in edges[:2]), edges.weights])

    def _within(self, device: Device, lowest: float, highest: float, edges: Edges) -> Edges:
        """Return the edges whose weights, after ``absolute``, are within the limits."""
        if self._options.absolute:
            edges = edges._replace(weights=abs(edges.weights))
        if not self._options.filters:
            return edges
        return edges.kept(device.xp, (lowest <= edges.weights) & (edges.weights <= highest))

    def _limits(self) -> tuple[float, float]:
        """Return the thresholds at the precision in which the weights were stored."""
        with np.errstate(over="ignore"):
            rounded = [
                [*map(kind, self._options.limits)] for kind in self._source.weight_types or [float]
            ]
        return float(min(low for low, _ in rounded)), float(max(high for _, high in rounded))

    def _noted(self, batch: Batch) -> _Columns:
        """Return a batch's columns, having noted what only the worker that read it can know."""
        self._n_declared += len(batch.sources) if batch.entries is None else batch.entries
        self._review.note(batch.doubts)
        if batch.values:
            self._values.append(batch.values)
        if batch.side:
            return None, batch.sources, None
        return batch.sources, batch.targets, batch.weights

    def _report(self, n_entries: int) -> None:
        expected = self._source.expected_entries
        share = min(n_entries / expected, 1) if expected else None
        detail, written = f"about {n_entries:,} entries read", self._loading.stash.n_written
        detail += f", {shown_bytes(written)} put on disk" if written else ""
        self._exchange.report(Progress("loading", detail, share))


def _plus(shift: Any, indices: HostArray) -> HostArray:
    return indices.astype(shift.dtype) + shift


def _rewrite(edges: deque[Edges], change: Callable[[Edges], Edges]) -> int:
    """Replace each part by ``change(part)``, and return how many edges that drops."""
    n_dropped = 0
    for _ in range(len(edges)):
        new = change((old := edges.popleft()).read())
        n_dropped += len(old.sources) - len(new.sources)
        if len(new.sources):
            edges.append(new.kept_like(old))
    return n_dropped


def _dealt(exchange: Exchange, batches: Iterator[_Columns]) -> Iterator[_Columns]:
    """Send this worker's batches to all workers in turn, and yield those that come here.

    The workers go in step, so a fast reader never runs more than a few batches ahead.
    """
    turns, more = count(exchange.worker), True
    while more:
        outgoing: list[list[_Columns]] = [[] for _ in range(exchange.n_workers)]
        for batch in islice(batches, _DEALT_AT_ONCE):
            outgoing[next(turns) % exchange.n_workers].append(tuple(map(read, batch)))
        received = exchange.all_to_all([(own, any(outgoing)) for own in outgoing])
        more = any(has_read for _, has_read in received)
        for own, _ in received:
            yield from own
