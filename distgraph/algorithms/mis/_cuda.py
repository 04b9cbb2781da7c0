"""Independent sets on a GPU: sweeps in slot order, with no sorting and no barrier."""

from pathlib import Path

import numpy as np

from distgraph.algorithms._vertex_block import VERTEX_HEADERS, CudaVertexBlock

_HERE = Path(__file__).parent

SWEEPS_PER_LAUNCH = 16
LAUNCHES_PER_ROUND = 16
"""What is open after these lies on a long chain, which the window settles faster."""


class CudaIndependentSet(CudaVertexBlock):
    program = (_HERE / "state.cuh", *VERTEX_HEADERS, _HERE / "kernels.cu")

    def sweep(self) -> None:
        for _ in range(LAUNCHES_PER_ROUND):
            settled_any = self.device.xp.zeros(1, np.uint8)
            self.launch("settle", self.block.n_owned, np.uint32(SWEEPS_PER_LAUNCH), settled_any)
            if not self.device.get(settled_any)[0]:
                return
