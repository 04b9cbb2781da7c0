"""The entries that one worker read, on their way from ids to cleaned edges between indices."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, chain, count, islice, pairwise

import numpy as np
import pyarrow as pa

from distgraph._errors import InputError, option
from distgraph._progress import Progress
from distgraph._types import HostArray
from distgraph.devices._cpu import CpuDevice
from distgraph.devices._device import Device
from distgraph.devices._threads import Threads
from distgraph.engine._exchange import Exchange
from distgraph.engine._memory import POOL_FACTOR, fits_gpu
from distgraph.graph._ids import IdScheme
from distgraph.graph._partition import index_dtype
from distgraph.graph._summary import Notes
from distgraph.ingest._csr import Edges
from distgraph.ingest._doubts import share_an_index, stray_id
from distgraph.ingest._duplicates import negate_edges, sum_repeats
from distgraph.ingest._memory import Budget, GraphSize, in_blocks
from distgraph.ingest._numbering import SortedIds, device_to_number_on, number, unify
from distgraph.ingest._ranking import TEXT
from distgraph.io._source import UNTYPED, Batch, IdValues, Shape, Source

_DEALT_AT_ONCE = 4
_Columns = tuple[IdValues | None, IdValues | None, HostArray | None]
"""Sources, targets and weights. If one of the ends is None, the other lists a side's vertices."""


@dataclass(frozen=True)
class Cleaning:
    """The rules that apply to entries before they are merged."""

    bipartite: bool = False
    absolute: bool = False
    min_weight: float | None = None
    max_weight: float | None = None
    duplicates: str = "max"

    @property
    def filters(self) -> bool:
        return self.min_weight is not None or self.max_weight is not None

    def keeps(self, weights: HostArray) -> HostArray:
        lowest = -np.inf if self.min_weight is None else self.min_weight
        highest = np.inf if self.max_weight is None else self.max_weight
        return (lowest <= weights) & (weights <= highest)


def matrix_scheme(shape: Shape, bipartite: bool) -> IdScheme:
    """Return how a matrix of this shape numbers its vertices."""
    n_rows, n_columns, base = shape
    if bipartite or n_rows != n_columns:
        return IdScheme(n_rows + n_columns, n_rows, base, pa.int64())
    return IdScheme(n_rows, None, base, pa.int64())


class Entries:
    """One worker's entries. Every worker calls `read`, then `number`, then `cleaned`."""

    def __init__(
        self,
        exchange: Exchange,
        threads: Threads,
        device: Device,
        source: Source,
        cleaning: Cleaning,
        budget: Budget,
    ) -> None:
        self._budget = budget
        self._exchange = exchange
        self._threads, self._device = threads, device
        self._source = source
        self._cleaning = cleaning
        self._ends: tuple[list[IdValues], list[IdValues]] = ([], [])
        self._weights: list[HostArray | None] = []
        self._vertices: tuple[list[IdValues], list[IdValues]] = ([], [])
        self._id_like_comment: Callable[[], str] | None = None
        self._weight_fault: str | None = None
        self._warning: str | None = None
        self._any_weights = False
        self.notes = Notes(warnings=[*source.warnings], match_warnings=[*source.match_warnings])
        notes = self.notes
        (notes.warnings if cleaning.filters else notes.match_warnings).extend(
            source.weight_warnings
        )
        self.n_declared = 0
        self.n_read = 0

    def read(self, batches: Iterable[Batch], is_dealt: bool) -> None:
        """Keep this worker's batches, and note the first bad weight on any worker.

        With ``is_dealt``, the workers first share evenly what all of them read.
        """
        n_entries = n_bytes = 0
        buffers, noted = self._source.buffer_bytes(self._threads.count), map(self._noted, batches)
        for sources, targets, weights in _dealt(self._exchange, noted) if is_dealt else noted:
            # What a file declares, or its size suggests, may be too low.
            n_entries += 0 if sources is None or targets is None else len(targets)
            here = (
                one for one in (sources, targets, weights) if isinstance(one, np.ndarray | pa.Array)
            )
            n_bytes += sum(column.nbytes for column in here)
            self._report(n_entries * self._exchange.n_workers)
            self._budget.require_held(n_bytes + min(buffers + 8 * n_entries, 8 * n_bytes))
            if sources is None or targets is None:
                self._vertices[sources is None].append(targets if sources is None else sources)
                continue
            self._ends[0].append(sources)
            self._ends[1].append(targets)
            self._weights.append(weights)
        found = self._weight_fault, self._warning, any(one is not None for one in self._weights)
        faults, warnings, weighted = zip(*self._exchange.allgather(found), strict=True)
        fault, self._warning = (next(filter(None, some), None) for some in (faults, warnings))
        self.notes.weight_fault, self._any_weights = fault, any(weighted) and not fault
        if fault and self._cleaning.filters:
            raise InputError(fault)
        if self._source.if_no_weights and not (fault or any(weighted)):
            raise InputError(self._source.if_no_weights)
        self.notes.warnings += filter(None, [self._warning])
        if self._cleaning.filters and not (self._any_weights or self._source.weighted):
            self.notes.warnings.append(
                f"{self._source.name}: no weights were read, so the thresholds saw every edge as "
                f"weighing 1; {option('weight')} chooses a column"
            )

    def number(self) -> tuple[IdScheme, list[SortedIds]]:
        """Turn ids into indices. Return the scheme and, for a table, each side's sorted ids."""
        shape, bipartite = self._source.shape, self._cleaning.bipartite
        if shape is not None:
            scheme = matrix_scheme(shape, bipartite)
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
        device = device_to_number_on(
            self._exchange, self._device, self._threads, columns, kind, self._budget
        )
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

    def device_to_build_on(self, n_vertices: int, n_blocks: int) -> Device:
        """Return this worker's GPU if its pool can hold twice the blocks, or else the CPU."""
        counts = [sum(map(len, self._ends[0])), any(one is not None for one in self._weights)]
        n_entries, n_weighted = self._exchange.allreduce_sum(np.array(counts)).tolist()
        size = GraphSize(n_vertices, n_entries, n_weighted > 0, cut=1)
        share = size.share(self._exchange.n_workers, n_blocks)
        needed = 2 * POOL_FACTOR * in_blocks(size, n_blocks).bytes_for(share)
        fits = fits_gpu(self._exchange, needed, self._device) and n_vertices < 2**32
        return self._device if fits else CpuDevice(self._threads)

    def cleaned(self, device: Device, n_vertices: int) -> deque[Edges]:
        """Return, on a device, the edges that the thresholds keep. Loops are only counted here."""
        dtype, cleaning, xp = index_dtype(n_vertices), self._cleaning, device.xp
        edges: deque[Edges] = deque()
        n_read = n_kept = n_loops = 0
        while self._weights:
            sources, targets = (device.adopt(ends.pop(), dtype) for ends in self._ends)
            weights = self._weights.pop()
            if weights is None or self.notes.weight_fault:
                weights = xp.empty(0)
            weights = abs(device.adopt(weights)) if cleaning.absolute else device.adopt(weights)
            n_read += len(sources)
            if cleaning.filters:
                kept = xp.flatnonzero(
                    cleaning.keeps(weights if len(weights) else xp.full(len(sources), 1.0))
                )
                sources, targets = sources[kept], targets[kept]
                weights = weights[kept] if len(weights) else weights
            n_kept += len(sources)
            n_loops += device.count(sources == targets)
            edges.append(Edges(sources, targets, weights))
        counts = self._exchange.allreduce_sum(np.array([self.n_declared, n_read, n_kept, n_loops]))
        self.n_declared, self.n_read, n_kept, self.notes.loops = counts.tolist()
        self.notes.filtered = self.n_read - n_kept
        if self._source.shape is None and 2 * self.notes.loops > self.n_read:
            self.notes.warnings.append(
                f"{self._source.name}: {self.notes.loops:,} of {self.n_read:,} rows are loops, "
                "which were dropped. If the columns number two different tables, pass "
                f"{option('bipartite', True)}"
            )
        if cleaning.duplicates == "sum" and not self.notes.weight_fault:
            sum_repeats(self._exchange, device, edges, n_vertices, self._budget)
        elif self.is_negated:
            negate_edges(device, edges)
        return edges

    @property
    def is_negated(self) -> bool:
        """Whether `cleaned` negates the weights, so that merging keeps the smallest."""
        return self._cleaning.duplicates == "min" and self._any_weights

    def _noted(self, batch: Batch) -> _Columns:
        """Return a batch's columns, having noted what only the worker that read it can know."""
        self.n_declared += len(batch.sources) if batch.entries is None else batch.entries
        if batch.weight_fault and not self._weight_fault:
            self._weight_fault = batch.weight_fault()
        if batch.warning and not self._warning:
            self._warning = batch.warning()
        self._id_like_comment = self._id_like_comment or batch.id_like_comment
        if batch.side:
            return None, batch.sources, None
        return batch.sources, batch.targets, batch.weights

    def _report(self, n_entries: int) -> None:
        expected = self._source.expected_entries
        share = min(n_entries / expected, 1) if expected else None
        self._exchange.report(Progress("loading", f"about {n_entries:,} entries read", share))

    def _add_warnings(self, kind: pa.DataType, sides: list[SortedIds], n_vertices: int) -> None:
        exchange, source, bipartite = self._exchange, self._source, self._cleaning.bipartite
        may_be_id = self._id_like_comment if kind == TEXT or not n_vertices else None
        if comment := exchange.first_error(may_be_id() if may_be_id else None):
            self.notes.warnings.append(
                f"{comment} was passed over as a comment; quote any id that starts with # or %"
            )
        if kind == TEXT and TEXT not in source.id_types and not self._warning:
            strays = [stray_id(exchange, side.ids) for side in sides]
            self.notes.warnings += [
                f"{source.name}: {stray} stands among ids that are integers, so it is a vertex and "
                "all ids are text; correct or remove the rows that have it"
                for stray in filter(None, strays)
            ][:1]
        if bipartite and TEXT in source.id_types and any(map(pa.types.is_integer, source.id_types)):
            self.notes.warnings.append(
                f"{source.name}: one side's ids are text, so the other's integers became text too; "
                "convert them yourself to silence this"
            )
        for side, message in source.if_no_end_listed.items():
            ends = self._ends[side] if bipartite else [*chain(*self._ends)]
            counts = [sum(map(len, some)) for some in (ends, self._vertices[side])]
            n_ends, n_listed = exchange.allreduce_sum(np.array(counts)).tolist()
            if n_ends and n_listed > 1 and not share_an_index(exchange, ends, self._vertices[side]):
                self.notes.warnings.append(message)
        if source.paired_tables and not bipartite and share_an_index(exchange, *self._ends):
            self.notes.match_warnings.append(
                f"{self._source.name}: the id columns look like two tables, yet share ids, which "
                "are taken as the same vertex. To link one table to the other, pass "
                f"{option('bipartite', True)}"
            )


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
