"""The entries that one worker read, on their way from ids to cleaned edges between indices."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, count, islice, pairwise

import numpy as np
import pyarrow as pa

from distgraph._errors import InputError, option
from distgraph._progress import Progress
from distgraph._types import HostArray
from distgraph.devices._device import Device
from distgraph.engine._exchange import Exchange
from distgraph.engine._memory import POOL_FACTOR, fits_gpu
from distgraph.graph._doubts import Doubt
from distgraph.graph._ids import IdScheme
from distgraph.graph._partition import index_dtype
from distgraph.graph._summary import Notes
from distgraph.ingest._build import Loading
from distgraph.ingest._csr import Edges
from distgraph.ingest._doubts import counts_the_rest, lists_no_end, share_an_index, stray_id
from distgraph.ingest._memory import GraphSize, in_blocks
from distgraph.ingest._merge import Merged
from distgraph.ingest._numbering import SortedIds, device_to_number_on, number, unify
from distgraph.ingest._ranking import TEXT
from distgraph.ingest._repeats import sum_repeats
from distgraph.io._options import ReadOptions
from distgraph.io._source import UNTYPED, Batch, IdValues, Source

_DEALT_AT_ONCE = 4
_Columns = tuple[IdValues | None, IdValues | None, HostArray | None]
"""Sources, targets and weights. If one of the ends is None, the other lists a side's vertices."""


class Entries:
    """One worker's entries. All workers call `read`, `number`, `cleaned` and `reviewed` in turn."""

    def __init__(self, loading: Loading, source: Source, options: ReadOptions) -> None:
        self._loading, self._exchange = loading, loading.exchange
        self._source, self._options = source, options
        self._bipartite = options.bipartite or source.bipartite
        self._ends: tuple[list[IdValues], list[IdValues]] = ([], [])
        self._weights: list[HostArray | None] = []
        self._vertices: tuple[list[IdValues], list[IdValues]] = ([], [])
        self._found: dict[str, Doubt] = {}
        """The first doubt of each kind in this worker's batches."""
        self._notes = Notes(doubts=[*source.doubts], warnings=[*source.warnings])
        self._n_declared = self._n_read = 0
        self._is_weighted = False
        asked = options.duplicates if options.reads_weights else "max"
        self._sums_first = source.may_repeat and asked in (None, "sum")
        self._notes.duplicates = "sum" if self._sums_first else asked or "max"
        self.rule = "max" if asked is None or (source.shape and asked == "sum") else asked
        """How the rows are to merge what is left: a matrix's two directions are never added."""

    def read(self, batches: Iterable[Batch], is_dealt: bool) -> None:
        """Keep this worker's batches, and note the first bad weight on any worker.

        With ``is_dealt``, the workers first share evenly what all of them read.
        """
        exchange, source, n_entries, n_bytes = self._exchange, self._source, 0, 0
        buffers, noted = source.buffer_bytes(self._loading.threads.count), map(self._noted, batches)
        for columns in _dealt(exchange, noted) if is_dealt else noted:
            sources, targets, weights = columns
            n_bytes += sum(one.nbytes for one in columns if isinstance(one, np.ndarray | pa.Array))
            if sources is None or targets is None:
                self._vertices[sources is None].append(targets if sources is None else sources)
            elif len(sources):
                self._ends[0].append(sources)
                self._ends[1].append(targets)
                self._weights.append(weights)
                n_entries += len(sources)
            # What a file declares, or its size suggests, may be too low.
            self._loading.budget.require_held(n_bytes + min(buffers + 8 * n_entries, 8 * n_bytes))
            self._report(n_entries * exchange.n_workers)
        has_weights = exchange.allreduce(any(one is not None for one in self._weights), any)
        is_bad = self._take_up("bad weight")
        self._is_weighted = has_weights and not is_bad
        if is_bad and self._options.filters:
            self._notes.require("weights")
        for doubt in source.suspicions:
            if doubt.code == "no weights" and not (is_bad or has_weights):
                raise InputError(str(doubt.message))
        if self._options.filters and not (has_weights or source.weighted):
            self._notes.warnings.append(
                f"{source.name}: no weights were read, so the thresholds saw every edge as "
                f"weighing 1; {option('weight')} chooses a column"
            )

    def number(self) -> tuple[IdScheme, list[SortedIds]]:
        """Turn ids into indices. Return the scheme and, for a table, each side's sorted ids."""
        bipartite = self._bipartite
        if self._source.shape:
            scheme = self._source.scheme(bipartite)
            dtype = index_dtype(scheme.n_vertices)
            for at, targets in enumerate(self._ends[1] if scheme.n_rows else ()):
                self._ends[1][at] = targets.astype(dtype) + dtype(scheme.n_rows)
            return scheme, []

        held = [self._ends[0], self._vertices[0], self._ends[1], self._vertices[1]]
        cuts = [0, *accumulate(map(len, held))]
        columns = [*chain(*held)]
        for some in held:
            some.clear()
        kind = unify(self._exchange, columns, TEXT in self._source.id_types)
        device = device_to_number_on(self._loading, columns, kind)
        groups = [columns[: cuts[2]], columns[cuts[2] :]] if bipartite else [columns]
        del columns
        sides, bounds = [], [0]
        for group in groups:
            side, n_ids = number(self._exchange, device, group, kind, bounds[-1])
            sides.append(side)
            bounds.append(bounds[-1] + n_ids)
        columns = [*chain(*groups)]
        for some, (low, high) in zip(held, pairwise(cuts), strict=True):
            some += columns[low:high]
        self._add_warnings(kind, sides, bounds[-1])
        self._vertices = [], []
        types = set(self._source.id_types)
        shown_type = types.pop() if len(types) == 1 and UNTYPED not in types else kind
        return IdScheme(bounds[-1], bounds[1] if bipartite else None, None, shown_type), sides

    def device_to_build_on(self, n_vertices: int) -> Device:
        """Return this worker's GPU if its pool can hold twice the blocks, or else the CPU."""
        loading, n_workers = self._loading, self._exchange.n_workers
        n_entries = self._exchange.allreduce_sum(sum(map(len, self._ends[0])))
        size, n_blocks = (
            GraphSize(n_vertices, n_entries, self._is_weighted, cut=1),
            loading.placement.n_blocks or n_workers,
        )
        needed = (
            2 * POOL_FACTOR * in_blocks(size, n_blocks).bytes_for(size.share(n_workers, n_blocks))
        )
        fits = fits_gpu(self._exchange, needed, loading.device) and n_vertices < 2**31
        return loading.device if fits else loading.host

    def cleaned(self, device: Device, n_vertices: int) -> deque[Edges]:
        """Return, on a device, the edges that the thresholds keep. Loops are only counted here."""
        dtype, options, xp = index_dtype(n_vertices), self._options, device.xp
        counts_rows = self.rule == "sum" and not any(
            d.concerns == "weights" for d in self._notes.doubts
        )
        edges: deque[Edges] = deque()
        while self._weights:
            sources, targets = (device.adopt(ends.pop(), dtype) for ends in self._ends)
            if (weights := self._weights.pop()) is None or not self._is_weighted:
                weights = xp.full(len(sources) * (counts_rows or options.filters), 1.0)
            edges.append(Edges(sources, targets, device.adopt(weights)))
        n_read = sum(len(part.sources) for part in edges)
        if self._sums_first and self._is_weighted:
            sum_repeats(self._loading, device, edges, n_vertices)
        n_filtered, n_loops, (lowest, highest) = 0, 0, options.limits
        for _ in range(len(edges)):
            part = edges.popleft()
            part = part._replace(weights=abs(part.weights)) if options.absolute else part
            if options.filters:
                kept = xp.flatnonzero((lowest <= part.weights) & (part.weights <= highest))
                n_filtered += len(part.sources) - len(kept)
                part = Edges._make(column[kept] for column in part)
            n_loops += device.count(part.sources == part.targets)
            edges.append(part)
        counts = self._exchange.allreduce_sum(
            np.array([self._n_declared, n_read, n_filtered, n_loops])
        )
        self._n_declared, self._n_read, self._notes.filtered, self._notes.loops = counts.tolist()
        return edges

    def reviewed(self, merged: Merged) -> Notes:
        """Return the notes, with what the counts show. Raise if a file's own counts are wrong."""
        source, notes, n_read = self._source, self._notes, self._n_read
        notes.repeats = n_read - notes.filtered - notes.loops - merged.n_edges
        notes.doubts += merged.doubts
        if source.check_counts:
            as_listed = not (self._options.filters or self._bipartite)
            source.check_counts(self._n_declared, notes.repeats if as_listed else None)
        if source.shape is None and 2 * notes.loops > n_read:
            notes.warnings.append(
                f"{source.name}: {notes.loops:,} of {n_read:,} rows are loops, which were dropped. "
                f"If the columns number two different tables, pass {option('bipartite', True)}"
            )
        for doubt in source.suspicions:
            if doubt.code == "counts" and counts_the_rest(doubt.subject, n_read, notes.repeats):
                notes.doubts.append(doubt)
        return notes

    def _noted(self, batch: Batch) -> _Columns:
        """Return a batch's columns, having noted what only the worker that read it can know."""
        self._n_declared += len(batch.sources) if batch.entries is None else batch.entries
        for doubt in batch.doubts:
            self._found.setdefault(doubt.code, doubt)
        if batch.side:
            return None, batch.sources, None
        return batch.sources, batch.targets, batch.weights

    def _take_up(self, code: str) -> bool:
        """Note the first doubt of a kind in any worker's batches. Return whether there is one."""
        own = self._found.pop(code, None)
        found = self._exchange.allgather(own and own._replace(message=str(own.message)))
        self._notes.doubts += [*filter(None, found)][:1]
        return any(found)

    def _report(self, n_entries: int) -> None:
        expected = self._source.expected_entries
        share = min(n_entries / expected, 1) if expected else None
        self._exchange.report(Progress("loading", f"about {n_entries:,} entries read", share))

    def _add_warnings(self, kind: pa.DataType, sides: list[SortedIds], n_vertices: int) -> None:
        exchange, source, bipartite = self._exchange, self._source, self._bipartite
        if kind == TEXT or not n_vertices:
            self._take_up("comment")
        if not self._take_up("header") and kind == TEXT and TEXT not in source.id_types:
            strays = [stray_id(exchange, side.ids) for side in sides]
            self._notes.warnings += [
                f"{source.name}: {stray} stands among ids that are integers, so it is a vertex and "
                "all ids are text; correct or remove the rows that have it"
                for stray in filter(None, strays)
            ][:1]
        if bipartite and TEXT in source.id_types and any(map(pa.types.is_integer, source.id_types)):
            self._notes.warnings.append(
                f"{source.name}: one side's ids are text, so the other's integers became text too; "
                "convert them yourself to silence this"
            )
        for doubt in source.suspicions:
            if doubt.code == "shared ids" and share_an_index(exchange, *self._ends):
                self._notes.doubts.append(doubt)
            if doubt.code == "no end listed":
                ends = self._ends[doubt.subject] if bipartite else [*chain(*self._ends)]
                if lists_no_end(exchange, self._vertices[doubt.subject], ends):
                    self._notes.doubts.append(doubt)


def _dealt(exchange: Exchange, batches: Iterator[_Columns]) -> Iterator[_Columns]:
    """Send this worker's batches to all workers in turn, and yield those that come here.

    The workers go in step, so a fast reader never runs more than a few batches ahead.
    """
    turns, more = count(exchange.worker), True
    while more:
        outgoing: list[list[_Columns]] = [[] for _ in range(exchange.n_workers)]
        for batch in islice(batches, _DEALT_AT_ONCE):
            outgoing[next(turns) % exchange.n_workers].append(batch)
        received = exchange.all_to_all([(own, any(outgoing)) for own in outgoing])
        more = any(has_read for _, has_read in received)
        for own, _ in received:
            yield from own
