"""What every reader produces: a plan of pieces, each of which some worker turns into batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from distgraph._errors import InputError, option
from distgraph._types import HostArray
from distgraph.devices._threads import Threads
from distgraph.graph._block import MAX_VERTICES
from distgraph.graph._doubts import Doubt, Lazy
from distgraph.graph._ids import IdScheme
from distgraph.io._options import ReadOptions

T = TypeVar("T")

BATCH_ROWS = 1 << 18
UNTYPED = pa.null()
"""The type of ids that are integers if all of them look so, and otherwise text."""

IdValues: TypeAlias = HostArray | pa.Array
"""A column of ids without nulls: integers in NumPy, or Arrow's large strings or binaries."""


class UnsettledDialect(InputError):
    """A later row of a text table shows what its first rows did not. `settled` catches this."""


def settled(read: Callable[[ReadOptions], T], options: ReadOptions) -> T:
    """Return ``read(options)``, which is called again if a file's first rows were misleading."""
    try:
        return read(options)
    except UnsettledDialect:
        pass
    return read(replace(options, thorough=True))


@dataclass
class Batch:
    """Entries as they were read: ids for a table, indices from 0 for a matrix."""

    sources: IdValues
    targets: IdValues | None
    """None if the sources are vertices rather than the ends of edges."""
    weights: HostArray | None = None
    doubts: list[Doubt] = field(default_factory=list)
    entries: int | None = None
    """How many declared entries, or cells of a dense array, it accounts for, if not one a row."""
    side: int = 0
    """1 if the sources are vertices among a bipartite graph's columns."""
    values: tuple[HostArray, HostArray] | None = None
    """Some vertices of a numbered format, and the weights that it gives them."""


class Piece(NamedTuple):
    """A part of an input that one worker reads by itself."""

    read: Callable[[Threads], Iterator[Any]]
    """Yields the piece's batches. For a graph, each is a `Batch`."""
    size: int
    """The amount to read, in any unit that all the pieces of a source share."""


class Parts(NamedTuple):
    """Where some batches come from."""

    pieces: Sequence[Piece] = ()
    in_memory: Iterable[Any] = ()
    """Batches that the client holds."""
    tasks: Sequence[Any] = ()
    """Dask tasks that each give a list of batches."""

    def joined(self, other: "Parts") -> "Parts":
        in_memory = chain(self.in_memory, other.in_memory)
        return Parts([*self.pieces, *other.pieces], in_memory, [*self.tasks, *other.tasks])


class Shape(NamedTuple):
    """The dimensions of a matrix, or of a graph in a format that numbers its vertices."""

    n_rows: int
    n_columns: int
    base: int
    """The id of the first row and column."""


class Compressed(NamedTuple):
    """The user's own arrays of a CSR or CSC matrix, which nothing has checked."""

    indptr: HostArray
    indices: HostArray
    values: HostArray | None
    """None if the weights are not read."""


@dataclass
class Source:
    """The plan for reading an input: where its batches come from, and what is known beforehand."""

    name: str
    parts: Parts = field(default_factory=Parts)
    shape: Shape | None = None
    """None for a table, whose vertices are the ids in it."""
    layout: Literal["edges", "sparse", "dense"] = "edges"
    """Whether it is a matrix, whose rows and columns could be one set of vertices or two."""
    id_types: tuple[set[pa.DataType], ...] = field(default_factory=lambda: (set(), set()))
    """The types of the columns that hold a table's sources, and its targets."""
    weight_types: set[Any] = field(default_factory=set)
    """The NumPy types in which the weights were stored, at which thresholds are compared."""
    expected_entries: int = 0
    """The number of entries, as declared or as estimated without reading much."""
    entries_margin: float = 1
    """By what factor ``expected_entries`` may be too large."""
    expected_vertices: int = 0
    """The number of ids in a list of vertices, found in the same way."""
    whole_bytes: int = 0
    """The memory that a file takes if it cannot be read a batch at a time."""
    id_bytes: float = 0
    """The mean length of the first text ids, or 0 for integers."""
    weighted: bool = False
    check_counts: Callable[[int, int | None], None] | None = None
    """Raises if the file is cut short, given the entries read and the repeats merged, if known."""
    compressed: Compressed | None = None
    """The same data, if it is a CSR or CSC matrix. A symmetric one need not be taken apart."""
    may_repeat: bool = False
    """Whether it is a matrix that may store an entry more than once, which means their sum."""
    vertex_counts: tuple[int, int] = (0, 0)
    """On each side, the integers from 0 up to this are also vertices."""
    bipartite: bool = False
    """Whether the input itself says that its sources and targets are separate vertices."""
    warnings: list[str] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    suspicions: list[Doubt] = field(default_factory=list)
    """Doubts that hold only if the whole input confirms them."""
    lists_sides: tuple[bool, ...] = (False, False)
    """Whether the user has given the vertices of each side."""
    is_directed: bool = True
    """Whether an entry's direction can mean anything, as it cannot in a symmetric format."""
    has_joined_ids: bool = False
    has_text: bool = False
    """Whether the edges or the vertices are a table in a text file."""
    names: list[str] | None = None
    """The header of a text file."""
    guessed_ends: tuple[str, ...] | None = None
    """The names of the columns that were taken as the ends for want of the usual ones."""
    medium: Literal["text", "binary", "memory"] = "text"
    """What the edges are read from. Every thread holds chunks of a text file."""

    def is_bipartite(self, stated: bool | None) -> bool:
        """Return whether rows and columns are separate vertices, given the user's ``bipartite``."""
        return bool(stated or self.bipartite or (self.shape and self.shape[0] != self.shape[1]))

    def scheme(self, bipartite: bool | None) -> IdScheme:
        """Return how a matrix or a numbered format names its vertices."""
        assert self.shape
        n_rows, n_columns, base = self.shape
        if self.is_bipartite(bipartite):
            return IdScheme(n_rows + n_columns, n_rows, base, pa.int64())
        return IdScheme(n_rows, None, base, pa.int64())

    def buffer_bytes(self, n_threads: int) -> int:
        """Return what a worker holds of the pieces that it is reading, besides their batches."""
        return (28 if self.medium == "binary" else 24 + 16 * n_threads) << 20


def checked_shape(n_rows: int, n_columns: int, base: int, origin: str) -> Shape:
    """Return the shape, or raise `InputError` if a count is negative or over the limit."""
    if min(n_rows, n_columns) < 0:
        raise InputError(f"{origin}: the number of vertices is negative")
    if (count := n_rows if n_rows == n_columns else n_rows + n_columns) > MAX_VERTICES:
        raise InputError(f"{origin}: {count:,} vertices are more than the limit of 2^40")
    return Shape(n_rows, n_columns, base)


def vertex_batch(ids: IdValues, side: int = 0) -> Batch:
    """Return a batch that adds these ids as vertices, and has no edges."""
    return Batch(ids, None, entries=0, side=side)


def weighted_batch(
    sources: IdValues, targets: IdValues, weights: HostArray | None, describe: Callable[[int], str]
) -> Batch:
    """Return a batch with float64 weights, taking the magnitudes of complex ones.

    If a weight is not finite, the batch has a doubt. ``describe(entry)``
    returns its message.
    """
    if weights is None:
        return Batch(sources, targets)
    weights = np.asarray(np.abs(weights) if np.iscomplexobj(weights) else weights, np.float64)
    usable = np.isfinite(weights)
    if usable.all():
        return Batch(sources, targets, weights)
    if not (is_bad := ~usable & (weights != np.inf)).any():
        advice = f". Among costs it means no edge, as {option('costs', True)} reads it"
        message = Lazy(lambda: describe(int(usable.argmin())) + advice)
        return Batch(sources, targets, weights, [Doubt("infinite", "weights", message)])
    return Batch(sources, targets, None, [bad_weights(describe, int(is_bad.argmax()))])


def bad_weights(describe: Callable[..., str], *args: Any) -> Doubt:
    """Return the doubt about a weight that cannot be used, whose message is ``describe(*args)``."""
    return Doubt("bad weight", "weights", Lazy(describe, *args))


def bad_weight(file_line: str, shown: object) -> str:
    """Return the message for a weight that is empty or not a finite number."""
    problem = "is empty" if shown in ("", None) else f"{quoted(shown)} is not a finite number"
    advice = f"correct it, or choose another column with {option('weight')}"
    return f"{file_line}: the weight {problem}; {advice}"


def quoted(value: object) -> str:
    """Return a user's value for a message, shortened and with control characters escaped."""
    shown = repr(value)
    return shown if len(shown) <= 60 else f"{shown[:57]}..."


def float_type(dtype: Any) -> Any:
    """Return the type of float at whose precision a NumPy type's values are compared."""
    return np.finfo(dtype).dtype.type if dtype.kind in "fc" and dtype.itemsize <= 8 else np.float64


def narrowed(values: HostArray) -> HostArray:
    """Return integers as uint32 if they fit, which halves their memory, or else in 64 bits."""
    lowest, highest = (int(values.min()), int(values.max())) if len(values) else (0, 0)
    if lowest >= 0 and highest < 2**32:
        return values.astype(np.uint32)
    return values.astype(np.int64 if highest < 2**63 else np.uint64)
