"""What every reader produces: a plan of pieces, each of which some worker turns into batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from distgraph._errors import InputError, option
from distgraph._types import HostArray
from distgraph.devices._threads import Threads
from distgraph.graph._block import MAX_VERTICES
from distgraph.io.places._names import NO_OPTIONS, Storage

T = TypeVar("T")

BATCH_ROWS = 1 << 18
UNTYPED = pa.null()
"""The type of ids that are integers if all of them look so, and otherwise text."""

Column: TypeAlias = str | int
IdValues: TypeAlias = HostArray | pa.Array
"""A column of ids without nulls: integers in NumPy, or text as Arrow's ``large_string``."""


@dataclass(frozen=True)
class ReadOptions:
    """The user's options for reading an input."""

    format: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    source: Column | None = None
    target: Column | None = None
    weight: Column | bool | None = None
    bipartite: bool = False
    separator: str | None = None
    decimal: str | None = None
    vertex_id: Column | None = None
    sums_duplicates: bool = False
    storage: Storage = field(default=NO_OPTIONS, compare=False)
    n_workers: int = 1
    """How many workers will share the pieces."""
    keeps_gpu_arrays: bool = False
    """Whether the graph will be built on this process's GPU, so that its arrays can stay there."""
    sizes_ids: bool = True
    """Whether to measure text ids. Of several files, only the first is sampled."""
    allows_nul: bool = False
    """A NUL in an edge list is a sign of the wrong encoding, but a result's ids may hold one."""
    thorough: bool = False
    """Whether a text table's dialect is judged from all its rows, by one worker that reads it."""

    @property
    def reads_weights(self) -> bool:
        return self.weight is not False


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
    weight_fault: Callable[[], str] | None = None
    """Returns the message for the first unusable weight. It is lazy: finding a line can be slow."""
    entries: int | None = None
    """How many of the file's declared entries the batch accounts for, if not one per row."""
    id_like_comment: Callable[[], str] | None = None
    """Returns the file and line of a skipped comment that could start with an id like ``#tag``."""
    warning: Callable[[], str] | None = None
    """Returns the message for a row that was probably not meant as an edge."""
    side: int = 0
    """1 if the sources are vertices among a bipartite graph's columns."""


class Piece(NamedTuple):
    """A part of an input that one worker reads by itself."""

    read: Callable[[Threads], Iterator[Any]]
    """Yields the piece's batches. For a graph, each is a `Batch`."""
    size: int
    """The amount to read, in any unit that all the pieces of a source share."""


class Parts(NamedTuple):
    """Where some batches come from. The fields mean what they do in `Source`."""

    pieces: Sequence[Piece] = ()
    in_memory: Iterable[Any] = ()
    tasks: Sequence[Any] = ()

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
    pieces: Sequence[Piece] = ()
    shape: Shape | None = None
    """None for a table, whose vertices are the ids in it."""
    id_types: tuple[pa.DataType, ...] = ()
    """The types of a table's id columns."""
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
    in_memory: Iterable[Batch] = ()
    """Batches of data that the client holds."""
    compressed: Compressed | None = None
    """The same data, if it is a CSR or CSC matrix. A symmetric one need not be taken apart."""
    tasks: Sequence[Any] = ()
    """Dask tasks that each give a list of batches."""
    vertices: Sequence[Batch] = ()
    """Batches of ids, which the client holds, that are vertices even if no edge has them."""
    vertex_counts: tuple[int, int] = (0, 0)
    """On each side, the integers from 0 up to this are also vertices."""
    bipartite: bool = False
    """Whether the input itself says that its sources and targets are separate vertices."""
    warnings: list[str] = field(default_factory=list)
    match_warnings: list[str] = field(default_factory=list)
    """Warnings that matter only to a matching."""
    weight_warnings: list[str] = field(default_factory=list)
    """Warnings that matter to thresholds too."""
    review: Callable[[int, int], str | None] | None = None
    """Returns a warning or None, given the entries read and the repeats merged."""
    if_no_weights: str | None = None
    """The error to raise if no entry turns out to have a weight."""
    if_no_end_listed: dict[int, str] = field(default_factory=dict)
    """For a side, the warning to give if its table of vertices seems to list no edge's end."""
    header: tuple[str, ...] | None = None
    """The names of the columns that were taken as the ends for want of the usual ones."""
    paired_tables: bool = False
    """Whether the id columns are named as if they came from two tables."""
    is_binary: bool = False
    """Whether there is no text to parse, for which every thread would hold chunks."""

    def buffer_bytes(self, n_threads: int) -> int:
        """Return what a worker holds of the pieces that it is reading, besides their batches."""
        return (28 if self.is_binary else 24 + 16 * n_threads) << 20


def checked_shape(n_rows: int, n_columns: int, base: int, origin: str) -> Shape:
    """Return the shape, or raise `InputError` if a count is negative or over the limit."""
    if min(n_rows, n_columns) < 0:
        raise InputError(f"{origin}: the number of vertices is negative")
    if (count := n_rows if n_rows == n_columns else n_rows + n_columns) > MAX_VERTICES:
        raise InputError(f"{origin}: {count:,} vertices are more than the limit of 2^40")
    return Shape(n_rows, n_columns, base)


def portable(batches: Iterable[Any]) -> Iterator[Any]:
    """Yield the batches, changed so that pickling one does not send the data it was cut from.

    A lazy ``weight_fault`` refers to that data, so its message is built now.
    """
    for batch in batches:
        if isinstance(batch, Batch) and batch.weight_fault:
            batch.weight_fault = batch.weight_fault().__str__
        yield batch


def vertex_batch(ids: IdValues, side: int = 0) -> Batch:
    """Return a batch that adds these ids as vertices, and has no edges."""
    return Batch(ids, None, entries=0, side=side)


def weighted_batch(
    sources: IdValues, targets: IdValues, weights: HostArray | None, describe: Callable[[int], str]
) -> Batch:
    """Return a batch with float64 weights, taking the magnitudes of complex ones.

    If a weight is not finite, the batch has a ``weight_fault`` and no weights. ``describe(entry)``
    returns its message.
    """
    if weights is None:
        return Batch(sources, targets)
    weights = np.asarray(np.abs(weights) if np.iscomplexobj(weights) else weights, np.float64)
    usable = np.isfinite(weights)
    if usable.all():
        return Batch(sources, targets, weights)
    entry = int(usable.argmin())
    return Batch(sources, targets, weight_fault=lambda: describe(entry))


def bad_weight(file_line: str, shown: object) -> str:
    """Return the message for a weight that is empty or not a finite number."""
    problem = "is empty" if shown in ("", None) else f"{quoted(shown)} is not a finite number"
    advice = f"correct it, or choose another column with {option('weight')}"
    return f"{file_line}: the weight {problem}; {advice}"


def quoted(value: object) -> str:
    """Return a user's value for a message, shortened and with control characters escaped."""
    shown = repr(value)
    return shown if len(shown) <= 60 else f"{shown[:57]}..."


def narrowed(values: HostArray) -> HostArray:
    """Return integers as uint32 if they fit, which halves their memory, or else in 64 bits."""
    lowest, highest = (int(values.min()), int(values.max())) if len(values) else (0, 0)
    if lowest >= 0 and highest < 2**32:
        return values.astype(np.uint32)
    return values.astype(np.int64 if highest < 2**63 else np.uint64)


def refuse_table_options(options: ReadOptions, name: str) -> None:
    """Raise if the user chose a column or a header. Call it for an input that is not a table."""
    given = {"source": options.source, "target": options.target, "header": options.header}
    if not isinstance(options.weight, bool):
        given["weight"] = options.weight
    for keyword, value in given.items():
        if value is not None:
            raise InputError(f"{name} has no named columns, so {option(keyword)} does not apply")
