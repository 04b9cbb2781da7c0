"""Loading a matrix of which each rank of an MPI program holds some consecutive rows.

A rank keeps its own rows, but for a few at each end, since blocks end at tile bounds.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from distgraph._errors import InputError, option
from distgraph._types import HostArray
from distgraph.devices._segments import offsets_of
from distgraph.devices._threads import Threads
from distgraph.engine._exchange import Exchange
from distgraph.engine._team import WorkerLocal
from distgraph.graph._partition import Rows
from distgraph.graph._shard import Limits
from distgraph.graph._summary import Summary
from distgraph.graph._tiles import on_tile_bounds
from distgraph.ingest._build import Destination
from distgraph.ingest._from_matrix import can_be_cut, copied_bytes, load_parts, parts_of, suits
from distgraph.ingest._from_source import load_source
from distgraph.ingest._memory import Budget
from distgraph.io._options import ReadOptions
from distgraph.io._source import Batch, Compressed, Parts, Piece, Source, checked_shape, narrowed

_NO_ROWS = Compressed(np.zeros(1, np.int32), np.empty(0, np.int32), None)


def load_own_rows(to: Destination, own: Source, options: ReadOptions) -> Summary:
    """Return the summary of a matrix, given the plan for this rank's rows. All ranks call this."""
    team, (n_rows, n_columns, _) = to.team, own.shape or (0, 0, 0)
    matrix = own.compressed if n_rows else _NO_ROWS
    is_sound = matrix and can_be_cut(matrix, n_rows) and (np.diff(matrix.indptr) >= 0).all()
    facts = n_rows, n_columns, own.expected_entries, is_sound, own.may_repeat, own.weight_types
    heights, widths, sizes, are_sound, may_repeat, types = zip(
        *team.run(lambda _: facts), strict=True
    )
    bounds, width = offsets_of(np.array(heights)), max(widths)
    if len(differing := {one for one, height in zip(widths, heights, strict=True) if height}) > 1:
        raise InputError(f"the ranks' rows must all have as many columns, not {sorted(differing)}")
    if bounds[-1] != width and not options.bipartite:
        raise InputError(
            f"the ranks have {bounds[-1]:,} rows of {width:,} columns in all. Each must pass only "
            f"its own rows of a square matrix; for another shape, pass {option('bipartite', True)}"
        )
    shape = checked_shape(int(bounds[-1]), width, 0, own.name)
    whole = replace(
        own, parts=Parts(), shape=shape, compressed=None, weighted=True, layout="sparse"
    )
    whole.expected_entries, whole.may_repeat = sum(sizes), any(may_repeat)
    whole.weight_types, summary = set().union(*types), None
    if not options.bipartite and (to.placement.n_blocks or team.n_workers) >= team.n_workers:
        to = to._replace(placement=replace(to.placement, bounds=(owned := on_tile_bounds(bounds))))
        if all(are_sound) and suits(whole, options):
            limits, sent = to.placement.limits, team.hold()
            if team.run(_hand_over_ends, own.name, limits, matrix, bounds, owned, sent)[0]:
                summary = load_parts(to, whole, options, sent, owned)
    if summary is None:
        read = partial(_shifted, own, int(bounds[team.rank]))
        # Each rank's code gives it a piece, in the order of the ranks.
        summary = load_source(to, whole, options, [[Piece(read, size)] for size in sizes])
    return replace(summary, given_rows=bounds.tolist())


def _hand_over_ends(
    exchange: Exchange,
    name: str,
    limits: Limits,
    matrix: Compressed,
    given: HostArray,
    owned: HostArray,
    sent: WorkerLocal[deque[Rows]],
) -> bool:
    """Put this rank's parts in ``sent``, having passed on the rows that other ranks will own.

    Return False instead if any rank has no room for a copy of its rows.
    """
    start, stop = given[exchange.worker : exchange.worker + 2].tolist()
    if Budget(exchange, name, limits).check(copied_bytes(matrix), releases=False).is_any_short:
        return False
    ranges = pairwise((owned.clip(start, stop) - start).tolist())
    outgoing = [[*parts_of(matrix, low, high, start)] if low < high else [] for low, high in ranges]
    parts = deque(part for some in exchange.all_to_all(outgoing) for part in some)
    sent.set(parts or deque(parts_of(_NO_ROWS, 0, 0, int(owned[exchange.worker]))))
    return True


def _shifted(own: Source, first_row: int, threads: Threads) -> Iterator[Batch]:
    for batch in own.parts.in_memory:
        yield replace(batch, sources=narrowed(batch.sources.astype(np.int64) + first_row))
