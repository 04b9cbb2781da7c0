"""Suitor on a GPU, in generations: a queue of vertices chooses and bids, and the losers queue."""

from pathlib import Path

import numpy as np

from distgraph._types import DeviceArray
from distgraph.algorithms._order import ORDER_HEADER
from distgraph.algorithms.matching._block import MatchingBlock
from distgraph.devices._cuda import GROUP_THREADS, WARP, CudaDevice

_HERE = Path(__file__).parent
_PROGRAM = (ORDER_HEADER, _HERE / "suitors.cuh", _HERE / "choose.cu", _HERE / "kernels.cu")

GENERATIONS_PER_ROUND = 64
"""What still queues after these lies on a long chain, which the window settles faster."""
HUB_DEGREE = 2048
"""Above this degree a whole group of threads scans a row."""


class CudaMatching(MatchingBlock):
    device: CudaDevice

    def propose(self) -> None:
        xp, n_owned = self.device.xp, self.block.n_owned
        queue, losers = xp.empty(n_owned, np.uint32), xp.empty(n_owned, np.uint32)
        hubs = xp.empty(min(n_owned, len(self.block.neighbors) // HUB_DEGREE), np.uint32)
        lengths = xp.zeros((GENERATIONS_PER_ROUND + 1, 2), np.uint32)
        self._launch("queue_unanswered", n_owned, queue, lengths[0])
        for generation in range(GENERATIONS_PER_ROUND):
            n_queued, n_hubs = lengths[generation, :1], lengths[generation, 1:]
            count = int(self.device.get(n_queued)[0])
            if not count:
                return
            self._choose(queue, count, hubs, n_hubs)
            for name in ("bid_weights", "bid_ties"):
                self._launch(name, count, queue, np.uint32(count), losers, lengths[generation + 1])
            queue, losers = losers, queue

    def _choose(
        self, queue: DeviceArray, count: int, hubs: DeviceArray, n_hubs: DeviceArray
    ) -> None:
        # A warp scans its long rows one after another, so a short queue is spread thinly.
        per_warp = min(WARP, -(-count * WARP // self.device.resident_threads))
        threads = -(-count // per_warp) * WARP
        limits = (np.uint32(per_warp), np.uint32(HUB_DEGREE))
        self._launch("choose", threads, queue, np.uint32(count), *limits, hubs, n_hubs)
        self._launch("choose_for_hubs", min(count, len(hubs)) * GROUP_THREADS, hubs, n_hubs)

    def answer(self) -> None:
        block = self.block
        for name in ("bid_ghost_weights", "bid_ghost_ties"):
            self._launch(name, block.n_slots - block.n_owned, np.uint32(block.n_slots))
        self._launch("close_settled", block.n_owned)

    def _pair_up(self, slots: DeviceArray, mates: DeviceArray) -> None:
        self._launch("accept_pairs", len(slots), slots, mates, np.uint32(len(slots)))

    def _list_live_edges(self, edges: DeviceArray, room: int) -> int:
        count = self.device.xp.zeros(1, np.uint32)
        self._launch("list_live_edges", self.block.n_owned, edges, np.uint32(room), count)
        return int(self.device.get(count)[0])

    def _launch(self, name: str, threads: int, *args: object) -> None:
        block = self.block
        graph = (
            *block.cuda_arguments(),
            block.weights,
            np.bool_(len(block.weights)),
            block.indices,
        )
        self.device.launch(_PROGRAM, name, threads, *graph, *self.state, *args)
