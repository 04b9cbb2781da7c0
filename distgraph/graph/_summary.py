"""What the client knows of a loaded graph."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from distgraph._errors import InputError, warn
from distgraph._types import HostArray
from distgraph.graph._doubts import NEGATIVE, Concern, Doubt
from distgraph.graph._ids import IdScheme


@dataclass
class Notes:
    """The counts, doubts and warnings from reading and cleaning the input."""

    loops: int = 0
    repeats: int = 0
    filtered: int = 0
    """The number of entries that the weight limits, or ``induced``, left out."""
    duplicates: str | None = None
    """How repeats were merged, if that is known."""
    doubts: list[Doubt] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def require(self, *concerns: Concern) -> None:
        """Raise the first doubt that has one of these concerns, or warn of a harmless one."""
        doubts = [doubt for doubt in self.doubts if doubt.concerns in concerns]
        for doubt in sorted(doubts, key=lambda doubt: doubt.code == NEGATIVE):
            if doubt.code != NEGATIVE:
                raise InputError(str(doubt.message))
            warn(str(doubt.message))


@dataclass(frozen=True)
class Summary:
    """What the client knows of a loaded graph."""

    scheme: IdScheme
    notes: Notes
    device: str
    fingerprint: int | None
    """A hash, the same for any partition, that shows a changed source. None if never reread."""
    max_degree: int
    weighted: bool
    has_masses: bool
    """Whether it was made by contracting another graph."""
    columns: Sequence[str]
    """The names of what `Ids.columns` holds."""
    n_edges: int
    n_blocks: int
    n_ghosts: int
    n_bytes: int
    block_work: Sequence[int]
    """Arcs plus vertices in each block."""
    sketch: HostArray | None
    """The edges, as two columns of indices, if they are few enough to draw."""
    fallback: str | None
    """Why a worker that has CuPy uses no GPU, if there is such a worker."""
    given_rows: Sequence[int] | None = None
    """If the ranks of an MPI program each passed their rows, the bounds of those."""
