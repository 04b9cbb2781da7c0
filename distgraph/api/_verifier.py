"""What an algorithm's verifier is made of, and what it is given on each worker."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from distgraph._types import HostArray
from distgraph.engine._exchange import Exchange
from distgraph.engine._ghosts import fill_ghosts
from distgraph.engine._job import Arrays
from distgraph.graph._shard import Shard

Violation = tuple[int, int, int]
"""The number of a message, counted from 1, and the indices of the two vertices that it names."""
NO_VIOLATION = (0, 0, 0)
PAIR_COLUMNS = ("source", "target")
"""The columns of a table of pairs.

Such a result lists both arcs of every pair in the arrays ``tail``, ``mate`` and ``weight``, on the
tail's worker. Without ``tail``, they have an entry for each vertex, and -1 is the mate of none.
"""


class Verifier(NamedTuple):
    """How one kind of result is written down and checked."""

    verdict: str
    """What the command calls a result that passes."""
    columns: tuple[str, str]
    """The table's first columns: ``vertex`` and the name of the main array, or `PAIR_COLUMNS`."""
    check: Callable[["Checker", Arrays], None]
    """Every worker calls it with the result's arrays for its own vertices."""
    messages: tuple[str, ...]
    """The violations in words. Of several, the one that is first here is reported."""
    is_mask: bool = False
    """Whether each vertex's value is 0 or 1."""
    link: str | None = None
    """The name of a column that the table may also have, which names another vertex."""


@dataclass
class Checker:
    """Runs a verifier's CPU kernels over one worker's blocks, and collects what they find."""

    exchange: Exchange
    shard: Shard
    options: Any
    """The algorithm's `Options`. Only those that are claims may be read."""
    span: range
    """The indices that the result is for."""
    values: dict[str, HostArray]
    """For each vertex input that is a claim, the numbers of the owned vertices."""
    violations: list[Violation] = field(default_factory=list)

    def with_ghosts(self, owned: HostArray) -> HostArray:
        """Return a local array of the owned vertices' values and their ghosts'. All must call."""
        local = self.shard.local_array(0, owned.dtype)
        self.shard.set_owned(local, self.shard.device.put(owned))
        fill_ghosts(self.exchange, self.shard, local)
        return self.shard.device.get(local)

    def refuse(self, number: int, wrong: HostArray) -> None:
        """Note the violation with this number if any owned vertex is marked as wrong."""
        if wrong.any():
            vertex = int(self.shard.block_bounds[0] + wrong.argmax())
            self.violations.append((number, vertex, vertex))

    def run(self, kernel: Callable[..., Violation], local: list[HostArray], *args: Any) -> None:
        """Call ``kernel(block, *views, *args)`` for each part, with its views of ``local``."""
        shard = self.shard if self.options.reads_weights else self.shard.without_weights()
        views = [*map(shard.by_block, local)]
        for number, _, block in shard.parts(on_cpu=True):
            if (found := kernel(block, *(own[number] for own in views), *args))[0]:
                self.violations.append(found)
