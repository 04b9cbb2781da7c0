"""What the client knows of a loaded graph."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from distgraph._types import HostArray
from distgraph.graph._ids import IdScheme


@dataclass
class Notes:
    """The counts and warnings from reading and cleaning the input."""

    loops: int = 0
    repeats: int = 0
    filtered: int = 0
    """The number of entries that were outside the weight limits."""
    duplicates: str | None = None
    """How repeats were merged, if that is known."""
    weight_fault: str | None = None
    """Why the weights cannot be used, if they cannot."""
    warnings: list[str] = field(default_factory=list)
    match_warnings: list[str] = field(default_factory=list)
    """Warnings that matter only to a matching."""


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
