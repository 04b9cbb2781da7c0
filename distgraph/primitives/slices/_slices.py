"""Taking the items of a greedy pass in slices: consecutive parts of its order whose arcs fit.

No later item can affect a slice, so the ordinary kernels settle it as if the graph had no more.
Each slice costs a pass over the rows. Where those would be many, a quarter of what is left is set
apart first, and sliced in the same way. So n slices read the rows about log(n) times.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from distgraph._types import HostArray
from distgraph.engine._memory import POOL_FACTOR, require_memory
from distgraph.engine._run import Run
from distgraph.primitives.slices._gather import Filter, Gathered

MOST_PASSES = 8
PARTS = 4


class Cutter(Protocol):
    """What knows one kind of item. Keys, which all workers share, put the items in order."""

    def weigh(self, run: Run, low: Any, high: Any) -> tuple[Sequence[Any], HostArray]:
        """Return ascending keys above ``low`` that end with ``high``, and the arcs before each.

        Those are the arcs that the open items from ``low`` on need. They may be an estimate.
        """

    def filter(self, run: Run, low: Any, limit: Any) -> Filter:
        """Return the filter for the open items from ``low`` to before a key that `weigh` gave."""


def in_slices(run: Run, cutter: Cutter, low: Any, high: Any) -> Iterator[Run]:
    """Yield a run on each slice of the keys ``low:high``. All workers must call this.

    Each must be settled before the next is asked for. The cutter's last filter is the slice's.
    """
    for part in _slices(replace(run, is_slice=True), cutter, low, high, is_whole=True):
        part.rounds, part.window_edges = run.rounds, run.window_edges
        yield part
        run.rounds, run.window_edges = part.rounds, part.window_edges
        part.shard = run.shard  # The caller still holds it while the next slice is gathered.


def _slices(run: Run, cutter: Cutter, low: Any, high: Any, is_whole: bool) -> Iterator[Run]:
    shard, exchange, span = run.shard, run.exchange, (low, high)
    assert shard.slicing
    most = room = shard.slicing.n_arcs
    if not shard.is_on_disk:
        room += (shard.n_work - shard.n_owned) // (PARTS - 1)
    room = min(room, shard.n_work - shard.n_owned)
    while low < high:
        keys, arcs = cutter.weigh(run, low, high)
        # The very first slice often settles most items, and so shows that few passes are needed.
        is_direct = arcs[-1] <= MOST_PASSES * most or (is_whole and low == span[0])
        limit = exchange.allreduce(keys[_cut(arcs, most if is_direct else arcs[-1] / PARTS)], min)
        kept = Gathered(shard, cutter.filter(run, low, limit), room)
        is_large = exchange.allreduce(len(kept) > most, any)
        if is_large and (is_whole or (low, limit) != span):
            source = kept.as_sliced()
            del kept
            yield from _slices(replace(run, shard=source), cutter, low, limit, is_whole=False)
            del source
        else:
            if is_large:
                _require_room(run, len(kept))
            part = replace(run, shard=kept.on_device())
            del kept
            yield part
        low = limit


def _cut(arcs: HostArray, quota: float) -> int:
    """Return the position of the last key with at most so many arcs before it, but with some."""
    if arcs[-1] <= quota:
        return len(arcs) - 1
    at = max(np.searchsorted(arcs, quota, "right") - 1, np.searchsorted(arcs, 0, "right"))
    return max(min(int(at), len(arcs) - 2), 0)


def _require_room(run: Run, n_arcs: int) -> None:
    """Raise unless there is room for a slice that is too large, but cannot be cut."""
    shard = run.shard
    needed = (
        n_arcs * (4 + 8 * shard.is_weighted) * (POOL_FACTOR if shard.device.name == "gpu" else 1)
    )
    what = "a slice of the graph around one vertex"
    require_memory(run.exchange, needed + n_arcs * run.footprint.arc, what, shard.device)
