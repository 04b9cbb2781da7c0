"""All that the engine knows of an algorithm."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from distgraph._types import DeviceArray, HostArray


@dataclass(frozen=True)
class Items:
    """Open items, earliest first: whatever an algorithm decides one at a time.

    An item is earlier than another if its ``(major, minor)`` is smaller. Between equals, the one
    from the lower block, and then the one listed first, is earlier.
    """

    major: HostArray
    minor: HostArray
    edges: HostArray
    """How many edges each item brings to the coordinator."""
    offsets: HostArray
    data: HostArray
    """int64: ``data[offsets[i]:offsets[i + 1]]`` describes item ``i``, in the algorithm's terms."""

    def __len__(self) -> int:
        return len(self.major)

    @property
    def costs(self) -> HostArray:
        """What each item takes of the window."""
        return np.maximum(self.edges, 1)

    def head(self, count: int) -> "Items":
        return Items(
            self.major[:count],
            self.minor[:count],
            self.edges[:count],
            self.offsets[: count + 1],
            self.data[: self.offsets[count]],
        )


class Decisions(NamedTuple):
    vertices: HostArray
    """Indices in the whole graph."""
    values: HostArray


class BlockSolver(Protocol):
    def count_open(self) -> int:
        """How many owned vertices are not settled. It must fall in every round."""

    def earliest(self, quota: int) -> Items:
        """The first open items, until their costs reach ``quota``, and any equal to the last."""

    def accept(self, slots: DeviceArray, values: DeviceArray) -> None:
        """Take the coordinator's decisions for owned vertices."""


class Phase(NamedTuple):
    steps: Sequence[Callable[[], None]]
    """One for each block."""
    publishes: Sequence[DeviceArray]
    """The per-slot arrays whose changes then go to the ghosts."""


@dataclass(frozen=True)
class Solver:
    """One run of an algorithm on one shard."""

    blocks: Sequence[BlockSolver]
    phases: Sequence[Phase]
    """What makes up a round. The last one's arrays are published again after a window."""
    decide: Callable[[Items], Decisions]
    """Settle, in order, items that no open item outside them precedes."""
