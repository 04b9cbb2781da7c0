"""The interface through which the API runs an algorithm on the workers."""

from abc import ABC, abstractmethod

from distgraph._types import DeviceArray
from distgraph.engine._memory import Footprint
from distgraph.engine._run import Run

Arrays = dict[str, DeviceArray]
"""One worker's part of a result: its arrays by name, with the main one first.

An array has an entry for each owned vertex, unless the result lists pairs as `PAIR_COLUMNS` says.
"""


class Job(ABC):
    """An algorithm with its options. It is sent to every worker."""

    @abstractmethod
    def footprint(self, on_gpu: bool) -> Footprint:
        """Return the most memory that `solve` takes, beyond the shard and its ghost layers."""

    @abstractmethod
    def solve(self, run: Run) -> Arrays:
        """Run the algorithm on this worker's shard, and return its part of the result."""
