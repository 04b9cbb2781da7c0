"""Judging a graph's size and shape from a few batches, which are spread over its source.

A count is carried on to the whole source at the rate at which the last quarter of each sampled
piece raised it. That rate seldom rises later, so the result is seldom too low.
"""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from distgraph.devices._threads import Threads
from distgraph.engine._exchange import LocalExchange
from distgraph.ingest._memory import GraphSize
from distgraph.ingest._numbering import id_keys, unify
from distgraph.ingest._ranking import TEXT, dense_span
from distgraph.io._source import Batch, Source

N_PIECES = 8
_MOST_BATCHES, _MOST_ROWS = 24, 1 << 20


def sampled_size(source: Source, size: GraphSize, bipartite: bool, n_blocks: int) -> GraphSize:
    """Return ``size`` with what a sample shows. Plan ``source`` for `N_PIECES` workers."""
    step = -(-len(source.parts.pieces) // N_PIECES) or 1
    pieces = [] if source.whole_bytes else source.parts.pieces[::step]
    runs = (islice(one.read(Threads(1)), _MOST_BATCHES // len(pieces)) for one in pieces)
    samples = [_entries(run, _MOST_ROWS // len(pieces)) for run in runs]
    batches = [batch for sample in samples for batch in sample]
    if not batches:
        return size._replace(hub=min(size.n_vertices, size.n_entries), cut=1)
    columns: list[Any] = [
        *(batch.sources for batch in batches),
        *(batch.targets for batch in batches),
    ]
    kind = unify(LocalExchange(), columns, any(TEXT in types for types in source.id_types))
    ends = np.concatenate([*map(id_keys, columns)]).view(np.int64).reshape(2, -1)
    if bipartite:
        ends[1] += ends[:1].max(1) + 1 - ends[1:].min(1)
    lengths = [sum(len(batch.sources) for batch in sample) for sample in samples]
    is_early = np.concatenate([np.arange(length) < length * 3 // 4 for length in lengths])
    n_entries = max(size.n_entries, len(is_early))
    n_quarters = (n_entries - len(is_early)) / np.count_nonzero(~is_early)
    early = ends[:, is_early] if n_quarters and is_early.any() else ends

    def carried_on(in_sample: int, in_early: int) -> int:
        return int(in_sample + n_quarters * (in_sample - in_early))

    degrees, early_degrees = (np.unique(some, return_counts=True)[1] for some in (ends, early))
    n_ids = carried_on(len(degrees), len(early_degrees))
    n_vertices, cut = size.n_vertices, 1.0
    is_dense = kind == pa.int64() and dense_span([ends], 2 * n_entries) is not None
    if size.is_listed and not n_vertices:
        n_vertices = n_ids
        if is_dense:
            n_vertices = min(n_ids, carried_on(int(np.ptp(ends)) + 1, int(np.ptp(early)) + 1))
    if is_dense or not size.is_listed:
        cut = float((np.abs(ends[0] - ends[1]) * n_blocks / (np.ptp(ends) + 1)).clip(0, 1).mean())
    return GraphSize(
        n_vertices,
        n_entries,
        size.weighted,
        id_bytes=sum(one.nbytes for one in columns) / ends.size if kind == TEXT else 0,
        is_listed=size.is_listed,
        is_hashed=size.is_listed and not is_dense,
        hub=min(carried_on(degrees.max(), early_degrees.max()), n_vertices),
        cut=min(cut, 1 - 1 / n_blocks),
        first_ids=len(degrees),
        ids_per_entry=max(n_ids, n_vertices) / n_entries,
    )


def _entries(batches: Iterable[Batch], most_rows: int) -> list[Batch]:
    """Return the first batches that hold entries, until they have so many rows."""
    kept = []
    for batch in batches:
        if batch.targets is not None and len(batch.targets):
            kept.append(Batch(batch.sources[:most_rows], batch.targets[:most_rows]))
            if (most_rows := most_rows - len(batch.targets)) <= 0:
                break
    return kept
