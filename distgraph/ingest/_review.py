"""Signs of a misread input that show only once all of it is read.

Every worker must call these methods together, and all come to the same doubts.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distgraph._errors import InputError, option
from distgraph._types import HostArray
from distgraph.devices._device import Device
from distgraph.devices._files import read
from distgraph.engine._exchange import Exchange
from distgraph.graph._arrow import text_scalar, to_arrow, to_mask
from distgraph.graph._doubts import TWO_TABLES, Doubt
from distgraph.graph._ids import INTEGER
from distgraph.graph._summary import Notes
from distgraph.ingest._csr import Edges
from distgraph.ingest._merge import Merged
from distgraph.ingest._overlap import unshared
from distgraph.io._options import ReadOptions
from distgraph.io._source import IdValues, Source, quoted
from distgraph.io.tables._values import NO_ID

_INTEGERS_PER_STRAY = 2
_PROBES = 1024
_SIDES = f"Pass {option('bipartite', True)} if they are two, or {option('bipartite', False)} if one"


class Review:
    """The doubts about one load. Those that concern any job are raised as soon as they are sure."""

    def __init__(self, exchange: Exchange, source: Source, options: ReadOptions) -> None:
        self._exchange, self._source, self._options = exchange, source, options
        self._bipartite = source.is_bipartite(options.bipartite)
        self._in_batches: dict[str, Doubt] = {}
        self._n_above = self._n_below = 0
        self.notes = Notes(doubts=[*source.doubts], warnings=[*source.warnings])

    def note(self, doubts: Iterable[Doubt]) -> None:
        """Keep the first doubt of each kind in this worker's batches. Any worker may call this."""
        for doubt in doubts:
            self._in_batches.setdefault(doubt.code, doubt)

    def check_weights(self, has_weights: bool, has_entries: bool) -> bool:
        """Return whether all the weights can be used. Raise if a threshold needs them in vain."""
        source, options = self._source, self._options
        is_bad = self._take_up("bad weight") or (not options.costs and self._take_up("infinite"))
        if not (has_weights or is_bad):
            self._confirm(self._suspected("no weights"))
        if options.filters:
            self.notes.require("weights", "scores")
            if has_entries and not has_weights:
                raise InputError(
                    f"{source.name}: a threshold needs weights, and none were read; "
                    f"{option('weight')} names their column"
                )
        return not is_bad

    def check_first_vertices(self, ends: Sequence[Sequence[IdValues]]) -> None:
        """Raise if a first row of vertices, which could be a header, is not among the ends."""
        for doubt in self._suspected("first vertex"):
            side, first = doubt.subject
            columns = ends[side] if self._bipartite else [*ends[0], *ends[1]]
            text = (one for one in columns if getattr(one, "type", None) == pa.large_string())
            is_end = any(pc.equal(read(one), text_scalar(first)).true_count for one in text)
            self._confirm([] if self._exchange.allreduce(is_end, any) else [doubt])

    def check_ids(self, ids: pa.Array, may_stray: bool) -> None:
        """Raise if a comment or a word was taken wrongly, given a segment of one side's ids."""
        is_text = ids.type == pa.large_string()
        if self._source.has_text and (is_text or not self._exchange.allreduce_sum(len(ids))):
            self._take_up("comment")
        if is_text and may_stray and (stray := _stray_id(self._exchange, ids)):
            raise InputError(
                f"{self._source.name}: {stray} stands among ids that are integers. Correct or "
                f"remove the rows that have it, or pass {option('text_ids', True)} if it is an id"
            )

    def check_ends(
        self, device: Device, edges: Sequence[Edges], listed: Sequence[list[Any]], n_read: int
    ) -> HostArray | None:
        """Return this worker's share of a table's sources if none is also a target, else None.

        ``listed`` has the indices of the vertices that each side's table lists.
        """
        exchange, source = self._exchange, self._source
        ends = [part.sources for part in edges], [part.targets for part in edges]
        for doubt in self._suspected("no end listed"):
            own = ends[doubt.subject] if self._bipartite else ends[0] + ends[1]
            vertices = [device.adopt(read(column)) for column in listed[doubt.subject]]
            n_listed = exchange.allreduce_sum(sum(map(len, vertices)))
            is_apart = unshared(exchange, device, vertices, own) is not None
            self._confirm([doubt] if is_apart and n_listed > 1 and n_read else [])
        if source.layout != "edges" and self._options.reads_weights:
            above = below = 0
            for sources, targets in zip(*(map(read, some) for some in ends), strict=True):
                above += device.count(sources < targets)
                below += device.count(sources > targets)
            self._n_above, self._n_below = exchange.allreduce_sum(np.array([above, below])).tolist()
        if source.shape or self._bipartite or not source.is_directed:
            return None
        if (apart := unshared(exchange, device, *ends)) is None:
            self._confirm(self._suspected(TWO_TABLES))
        return apart

    def conclude(self, merged: Merged, n_read: int, n_declared: int) -> Notes:
        """Return the notes, with what the counts show."""
        source, options, notes = self._source, self._options, self.notes
        notes.loops = merged.n_loops
        notes.repeats = n_read - notes.filtered - notes.loops - merged.n_edges
        if source.check_counts:
            as_listed = not (options.filters or options.induced or self._bipartite)
            source.check_counts(n_declared, notes.repeats if as_listed else None)
        for doubt in self._suspected("counts"):
            is_twice = n_read - 1 == 2 * doubt.subject and notes.repeats >= doubt.subject
            if doubt.subject > 1 and (n_read - 1 == doubt.subject or is_twice):
                self._confirm([doubt])
        if options.bipartite is None and not self._bipartite and source.is_directed:
            is_symmetric = merged.n_entries == 2 * merged.n_edges and not merged.has_unequal_repeats
            notes.doubts += self._doubts_of_sides(n_read, is_symmetric)
        if options.reads_weights and not options.costs:
            notes.doubts += self._doubts_of_costs(merged, n_read, n_declared)
        notes.doubts += merged.doubts
        return notes

    def _doubts_of_sides(self, n_read: int, is_symmetric: bool) -> Iterable[Doubt]:
        source, loops = self._source, self.notes.loops
        if source.shape is None and 2 * loops > n_read:
            found = f"{source.name}: {loops:,} of {n_read:,} rows are loops, so the columns"
            yield Doubt(TWO_TABLES, "match", f"{found} could number one table or two. {_SIDES}")
        if self._n_above and self._n_below and not is_symmetric:
            message = (
                f"{source.name} is square, but neither symmetric nor triangular, so its rows and "
                f"columns could be one set of vertices or two. {_SIDES}"
            )
            is_any = source.layout == "dense" or self._options.costs
            yield Doubt(TWO_TABLES, "match" if is_any else "minimize", message)

    def _doubts_of_costs(self, merged: Merged, n_read: int, n_cells: int) -> Iterable[Doubt]:
        """Yield the ways in which reading the weights as costs would have changed the graph."""
        source, options, advice = (
            self._source,
            self._options,
            f"load it with {option('costs', True)}",
        )
        if merged.has_unequal_repeats and options.duplicates not in ("max", "min"):
            message = (
                f"{source.name} has an edge with several weights, of which the dearest was kept; "
                f"{advice}, or say which to keep with {option('duplicates')}"
            )
            yield Doubt("dearest", "minimize", message)
        if source.layout == "dense" and options.limits[0] <= 0 <= options.limits[1]:
            n_loops = n_read - self._n_above - self._n_below
            on_diagonal = 0 if self._bipartite else source.scheme(False).n_vertices - n_loops
            if n_cells - n_read > on_diagonal:
                message = f"{source.name} has zeros, which were no edges but are costs; {advice}"
                yield Doubt("zeros", "minimize", message)

    def _suspected(self, code: str) -> list[Doubt]:
        return [doubt for doubt in self._source.suspicions if doubt.code == code]

    def _confirm(self, doubts: list[Doubt]) -> None:
        self.notes.doubts += doubts
        self.notes.require("graph")

    def _take_up(self, code: str) -> bool:
        """Note the first doubt of a kind in any worker's batches. Return whether there is one."""
        own = self._in_batches.pop(code, None)
        found = self._exchange.allgather(own and own._replace(message=str(own.message)))
        self._confirm([*filter(None, found)][:1])
        return any(found)


def _stray_id(exchange: Exchange, ids: pa.Array) -> str | None:
    """Return, for a message, an id that seems to have strayed among integers, or None."""
    # Sorted text has its integers in two runs, so a probe seldom misses them.
    probe = ids.take(to_arrow(np.arange(0, len(ids), len(ids) // _PROBES + 1)))
    if not exchange.allreduce(bool(_matches(probe, INTEGER).any()), any):
        return None
    is_integer = _matches(ids, INTEGER)
    others = ids.take(to_arrow(np.flatnonzero(~is_integer & ~_matches(ids, r"^-?\d+$"))))
    counts = [is_integer.sum(), len(others), _matches(others, f"^{NO_ID}$").sum()]
    n_integers, n_others, n_known = exchange.allreduce_sum(np.array(counts)).tolist()
    first = exchange.first_error(quoted(others[0].as_py()) if len(others) else None)
    is_stray = n_known == n_others <= n_integers or n_others * _INTEGERS_PER_STRAY <= n_integers
    return first if is_stray else None


def _matches(text: pa.Array, pattern: str) -> HostArray:
    return to_mask(pc.match_substring_regex(text, pattern))
