"""Signs of a misread table that show only once all its ids are numbered.

Every worker must call these functions together, and all get the same answer.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distgraph.devices._cpu import on_host
from distgraph.engine._exchange import Exchange
from distgraph.graph._arrow import to_arrow, to_mask
from distgraph.ingest._numbering import INTEGER
from distgraph.io._source import quoted

_DIGITS = r"^-?\d+$"
_NO_ID = r"(?i)^(null|nan?|n/a|#n/a|<na>|none|nil|\\n|[-?.]|[+-]?\d+(\.\d+|(\.\d+)?e[+-]\d+))$"
"""Programs write these for a missing value, or for an integer that has passed through a float."""
_INTEGERS_PER_STRAY = 100
_PROBES = 1024


def stray_id(exchange: Exchange, ids: pa.Array) -> str | None:
    """Return, for a message, an id that seems to have strayed among integers, or None.

    ``ids`` is this worker's segment of the sorted distinct text ids.
    """
    # Sorted text has its integers in two runs, so a probe seldom misses them.
    probe = ids.take(to_arrow(np.arange(0, len(ids), len(ids) // _PROBES + 1)))
    if not exchange.allreduce(bool(_matches(probe, INTEGER).any()), any):
        return None
    is_integer = _matches(ids, INTEGER)
    others = ids.take(to_arrow(np.flatnonzero(~is_integer & ~_matches(ids, _DIGITS))))
    counts = [is_integer.sum(), len(others), _matches(others, _NO_ID).sum()]
    n_integers, n_others, n_known = exchange.allreduce_sum(np.array(counts)).tolist()
    first = exchange.first_error(quoted(others[0].as_py()) if len(others) else None)
    is_stray = n_known == n_others <= n_integers or n_others * _INTEGERS_PER_STRAY <= n_integers
    return first if is_stray else None


def counts_the_rest(count: int, n_rows: int, repeats: int) -> bool:
    """Return whether a first row's count is that of the other rows, or of edges listed twice."""
    return count > 1 and (n_rows - 1 == count or (n_rows - 1 == 2 * count and repeats >= count))


def lists_no_end(exchange: Exchange, listed: Sequence[Any], ends: Sequence[Any]) -> bool:
    """Return whether several vertices are listed, and none is among the edges' ends."""
    counts = [sum(map(len, some)) for some in (ends, listed)]
    n_ends, n_listed = exchange.allreduce_sum(np.array(counts)).tolist()
    return n_ends > 0 and n_listed > 1 and not share_an_index(exchange, ends, listed)


def share_an_index(exchange: Exchange, one: Sequence[Any], other: Sequence[Any]) -> bool:
    """Return whether two lists of arrays of indices, over all workers, have an index in common."""
    firsts = np.concatenate(exchange.allgather(_distinct([part[:_PROBES] for part in one[:1]])))
    if exchange.allreduce(any(np.isin(on_host(part), firsts).any() for part in other), any):
        return True
    mine = []
    for indices in map(_distinct, (one, other)):
        owners = indices % exchange.n_workers
        parts = [indices[owners == worker] for worker in range(exchange.n_workers)]
        mine.append(np.concatenate(exchange.all_to_all(parts)))
    return exchange.allreduce(len(np.intersect1d(mine[0], mine[1])) > 0, any)


def _distinct(parts: Sequence[Any]) -> Any:
    return np.unique(np.concatenate([np.empty(0, np.uint32), *map(np.unique, map(on_host, parts))]))


def _matches(text: pa.Array, pattern: str) -> Any:
    return to_mask(pc.match_substring_regex(text, pattern))
