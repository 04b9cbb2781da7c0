"""One pass over a shard's rows that keeps some arcs, as blocks whose other arcs are left out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from distgraph._types import HostArray
from distgraph.devices._files import Spool
from distgraph.devices._jit import read_only
from distgraph.devices._segments import FILE_PIECE
from distgraph.graph._block import Block
from distgraph.graph._partition import Rows
from distgraph.graph._shard import Shard
from distgraph.graph._tiles import row_ranges


class Filter(NamedTuple):
    """Which arcs to keep.

    ``kernel(block, wanted, *arrays, *scalars, kept)`` copies them to the `Rows` ``kept``, whose
    ``indptr`` gets each row's length, and returns their number.
    """

    kernel: Callable[..., int]
    wanted: HostArray
    """A local array of the rows that may have such arcs. Runs of other rows are not read."""
    arrays: Sequence[HostArray] = ()
    """Further local arrays, on the host."""
    scalars: Sequence[Any] = ()


class Gathered:
    """The arcs of a sliced shard that pass a filter. They go to disk if they outgrow ``room``."""

    def __init__(self, shard: Shard, keep: Filter, room: int) -> None:
        assert shard.slicing
        self._shard, folder = shard, shard.limits.scratch
        is_weighted = shard.is_weighted
        self._spools = Spool(folder, np.uint32, room), Spool(folder, np.float64, room * is_weighted)
        self._indptrs = [np.zeros(block.n_owned + 1, np.int64) for block in shard.blocks]
        steps, sizes = [], []
        views = zip(*map(shard.by_block, (keep.wanted, *keep.arrays)), strict=True)
        for block, indptr, own in zip(shard.blocks, self._indptrs, views, strict=True):
            for low, high in row_ranges(block.indptr, FILE_PIECE):
                if own[0][block.first + low : block.first + high].any():
                    lengths, given = indptr[1 + low : 1 + high], (*own, *keep.scalars)
                    steps.append(partial(_kept, block, low, high, keep.kernel, given, lengths))
                    sizes.append(
                        int(block.indptr[high] - block.indptr[low]) * (4 + 8 * is_weighted)
                    )
        pieces = shard.device.threads.stream(lambda step: step(), steps)
        for _, columns in zip(shard.slicing.passing(sizes), pieces, strict=True):
            for spool, column in zip(self._spools, columns, strict=True):
                spool.append(column)
        for indptr in self._indptrs:
            np.cumsum(indptr, out=indptr)

    def __len__(self) -> int:
        return len(self._spools[0])

    def as_sliced(self) -> Shard:
        """Return a sliced shard of these arcs, which lie on disk if the others do."""
        for spool in self._spools:
            if len(spool) and self._shard.is_on_disk:
                spool.spill()
        return replace(self._shard, blocks=self._blocks())

    def on_device(self) -> Shard:
        """Return a shard that holds these arcs on its device, for any kernel to run on."""
        put = self._shard.device.put
        blocks = [block.part(0, block.n_owned).with_rows(put) for block in self._blocks()]
        return replace(self._shard, blocks=blocks, slicing=None)

    def _blocks(self) -> list[Block]:
        blocks, start, arrays = [], 0, [spool.array() for spool in self._spools]
        for block, indptr in zip(self._shard.blocks, self._indptrs, strict=True):
            arcs, start = slice(start, start + int(indptr[-1])), start + int(indptr[-1])
            rows = map(read_only, (indptr, *(array[arcs] for array in arrays)))
            blocks.append(Block._make([*rows, *block[3:]]))
        return blocks


def _kept(
    block: Block,
    low: int,
    high: int,
    kernel: Callable[..., int],
    given: Sequence[Any],
    lengths: HostArray,
) -> tuple[HostArray, HostArray]:
    # The kernels need no global indices, which may be on a GPU.
    part = block.part(low, high)._replace(indices=read_only(np.empty(0, np.int64)))
    kept = Rows(0, lengths, np.empty_like(part.neighbors), np.empty_like(part.weights))
    count = kernel(part, *given, kept)
    return kept.columns[:count], kept.weights[:count]
