"""Four ways for a GPU to let a queue of vertices propose. All give one answer.

Naim et al. compare four variants of Suitor on a GPU. These four are our own.
"""

from functools import cached_property
from itertools import pairwise

import numpy as np

from distgraph._types import DeviceArray
from distgraph.algorithms.matching._block import HEAVIEST, NO_SUITOR
from distgraph.algorithms.matching._cuda import CudaMatching, Queue
from distgraph.devices._cuda import GROUP_THREADS, WARP
from distgraph.devices._segments import piece_length

VERTICES_PER_WARP = WARP
"""``warp`` and ``queue`` give a warp this many vertices, from 1 to 32.

Fewer balance skewed rows better, but leave lanes idle.
"""
HUB_DEGREE = 2048
"""Above this degree ``queue`` scans a row with a group of threads, and no variant retries."""
TRIES_PER_LAUNCH = 32


class _InGenerations(CudaMatching):
    """A variant in which all vertices choose against the same offers, and then all bid."""

    def _bid(self, queue: Queue, losers: Queue) -> None:
        for name in ("bid_weights", "bid_ties"):
            self._launch(name, len(queue.vertices), *queue, *losers)


class _Worklist(_InGenerations):
    """The variant ``queue``: one worklist. A lane, warp or group scans a row, by its length."""

    def _advance(self, queue: Queue, losers: Queue) -> None:
        count, n_hubs = len(queue.vertices), losers.counts[1:]
        most_hubs = min(count, len(self.block.neighbors) // HUB_DEGREE)
        hubs = self.device.xp.empty(most_hubs, np.uint32)
        threads, per_warp = _spread(count, self.device.resident_threads)
        limits = (per_warp, np.uint32(HUB_DEGREE))
        self._launch("choose", threads, *queue, *limits, hubs, n_hubs)
        self._launch("choose_for_hubs", most_hubs * GROUP_THREADS, hubs, n_hubs)
        self._bid(queue, losers)


class _Sorted(_InGenerations):
    """The variant ``sorted``: rows are sorted once, best edge first, and each has a cursor."""

    @cached_property
    def _sorted_rows(self) -> tuple[DeviceArray, DeviceArray]:
        device, block, xp = self.device, self.block, self.device.xp
        count = len(block.neighbors)
        rows, hashes = (xp.empty(count, np.uint64) for _ in range(2))
        self._launch("key_arcs", block.n_owned * WARP, rows, hashes)
        best_first = xp.empty(count, np.uint32)
        # A sort takes several times its keys' memory, so it gets a few whole rows at a time.
        cuts = block.indptr[xp.searchsorted(block.indptr, xp.arange(0, count, piece_length(count)))]
        for low, high in pairwise(sorted({*device.get(cuts).tolist(), count})):
            keys = [rows[low:high], hashes[low:high]]
            if len(block.weights):
                keys.insert(1, (HEAVIEST - block.weights[low:high]).view(np.uint64))
            best_first[low:high] = device.lexsort(*keys) + low
        return best_first, xp.zeros(block.n_owned, np.uint32)

    def _advance(self, queue: Queue, losers: Queue) -> None:
        self._launch("choose_from_sorted", len(queue.vertices), *queue, *self._sorted_rows)
        self._bid(queue, losers)


class _Thread(CudaMatching):
    """The variant ``thread``: a thread scans a row, bids, and goes on with the displaced vertex."""

    @cached_property
    def _bids(self) -> DeviceArray:
        return self.device.xp.full(self.block.n_owned, NO_SUITOR, np.uint64)

    def _kernel_for(self, count: int) -> tuple[str, int, np.uint32]:
        return "retry_by_threads", count, np.uint32(WARP)

    def _advance(self, queue: Queue, losers: Queue) -> None:
        name, threads, per_warp = self._kernel_for(len(queue.vertices))
        limits = (per_warp, np.uint32(TRIES_PER_LAUNCH), np.uint32(HUB_DEGREE))
        self._launch(name, threads, self._bids, *queue, *limits, *losers)
        self._launch("commit_bids", self.block.n_owned, self._bids)


class _Warp(_Thread):
    """The variant ``warp``: a warp scans its vertices' rows in turn, and retries the displaced."""

    def _kernel_for(self, count: int) -> tuple[str, int, np.uint32]:
        return "retry_by_warps", *_spread(count, self.device.resident_threads)


VARIANTS: dict[str, type[CudaMatching]] = {
    "thread": _Thread,
    "warp": _Warp,
    "queue": _Worklist,
    "sorted": _Sorted,
}


def variant_for(largest_degree: int) -> str:
    """Return the variant that ``auto`` stands for.

    Without long rows there is no work to balance, and retrying at once saves launches.
    """
    return "thread" if largest_degree <= WARP else "queue"


def _spread(count: int, resident_threads: int) -> tuple[int, np.uint32]:
    """Return the number of threads to launch, and the number of vertices for each warp.

    A warp scans its rows one after another, so a short queue is spread over many warps.
    """
    per_warp = min(VERTICES_PER_WARP, count * WARP // resident_threads + 1)
    return -(-count // per_warp) * WARP, np.uint32(per_warp)
