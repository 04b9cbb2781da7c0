"""What all results share. Arrays are gathered from the workers only when they are used."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np
import pyarrow as pa

from distgraph._arguments import flag
from distgraph._errors import InputError
from distgraph._text import counted
from distgraph._types import HostArray
from distgraph.api._contract import Grouping
from distgraph.api._dispatch import WorkerResult, run_job
from distgraph.api._graph import Graph
from distgraph.api._plot import Bars, Drawing, draw, plot_destination
from distgraph.api._result_table import hold_table
from distgraph.api._verifier import ResultSpec
from distgraph.api._vertex_values import Given, placer_of
from distgraph.api._views import PREVIEW_ROWS, graph_lines, html_view, refinement_line
from distgraph.engine._exchange import Exchange
from distgraph.engine._job import Job
from distgraph.engine._team import WorkerLocal
from distgraph.graph._ids import Ids
from distgraph.ingest._owners import moved_to_ranges
from distgraph.ingest._vertex_values import PRIORITY
from distgraph.io.places._names import Storage
from distgraph.io.results._write import ChunkedTable, ChunkMaker, write_table

if TYPE_CHECKING:
    import dask.dataframe
    import matplotlib.figure
    import pandas

T = TypeVar("T")


@dataclass(frozen=True)
class Stats:
    """How a run went. Unlike the result, these figures depend on the blocks and the hardware.

    Attributes
    ----------
    rounds : int
        The number of rounds that the blocks took.
    window_edges : int
        The number of edges that were sent to the coordinator.
    blocks, workers : int
        The numbers of blocks and workers.
    device : str
        ``cpu`` or ``gpu``, or ``cpu+gpu`` if only some workers had a GPU.
    seconds : float
        The time of the run, without loading.
    before_refinement : float or None
        At the best effort, the colours, size or weight that one pass gave.
    refinement_gain : float or None
        At the best effort, the colours saved, or the size or weight added.
    """

    rounds: int
    window_edges: int
    blocks: int
    workers: int
    device: str
    seconds: float
    before_refinement: float | None = None
    refinement_gain: float | None = None


class Result(ABC):
    """The base class of what an algorithm returns. Making one runs the job."""

    _gain_sign: ClassVar[str] = "+"

    def __init__(
        self,
        graph: Graph,
        job: Job,
        spec: ResultSpec,
        priority: Any = None,
        values: Sequence[Given] = (),
    ) -> None:
        self._graph, self._spec, self._span = graph, spec, graph._span(spec.side)
        first = None if priority is None else placer_of(graph, Given(PRIORITY, priority, spec.side))
        self._placers = [placer_of(graph, given) for given in values]
        self._solve = partial(run_job, graph, job, first, self._placers)
        self._held, stats = graph._with_retries(self._solve)
        self._team, self._held_ids = graph._team, graph._held_ids
        self._gathered: dict[int, HostArray] = {}
        self._open_counts = [len(self._span), *stats.pop("open_counts")]
        self._facts: dict[str, Any] = stats.pop("facts", {})
        self.stats = Stats(**stats)
        if self._team.rank is not None:
            # A program may well read these on one rank alone, where they could not be gathered.
            self._headline()
            self._local = self._team.hold()
            bounds = graph._local_bounds(self._span)
            self._team.run(_hold_local, self._held, self._held_ids, bounds, self._local)

    @property
    def local(self) -> HostArray:
        """The colours, mates or mask of the rows that this rank passed to `load`, with ``comm``.

        If the ranks passed a path, each has a range of the vertices, in rank order. Without
        ``comm``, it is the whole array.
        """
        return self._values if self._team.rank is None else self._local.get()

    def to_frame(self, labels: bool = False) -> "pandas.DataFrame":
        """Return the result as one pandas table, in the user's ids and sorted by vertex.

        With ``labels``, the column ``label`` numbers the group of each vertex or pair.

        Examples
        --------
        >>> from distgraph import color
        >>> color((["a"], ["b"]), order="natural").to_frame()
          vertex  color
        0      a      0
        1      b      1
        """
        return self._to_arrow(labels).to_pandas()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Return the table of `to_frame` as an Arrow stream, which Polars and DuckDB read."""
        return self._to_arrow().__arrow_c_stream__(requested_schema)

    def to_dask(self, labels: bool = False) -> "dask.dataframe.DataFrame":
        """Return the table of `to_frame` as a Dask data frame, which stays on the workers.

        Examples
        --------
        >>> from distgraph import mis
        >>> int(mis(([0, 1], [1, 2])).to_dask()["in_set"].sum().compute())
        2
        """
        import dask.dataframe

        def publish(table: ChunkedTable) -> "dask.dataframe.DataFrame":
            empty, (*firsts, n_rows) = table.schema.empty_table().to_pandas(), table.first_rows
            if not n_rows:
                return dask.dataframe.from_pandas(empty)
            chunks = zip(table.chunks, firsts, strict=True)
            parts = [(worker, (number, first)) for (worker, number), first in chunks]
            frames = table.team.publish(_frame, table.makers, parts)
            return dask.dataframe.from_delayed(frames, empty, divisions=[*firsts, n_rows - 1])

        return self._with_table(publish, labels)

    def write(
        self,
        path: str | os.PathLike[str],
        *,
        raw_ids: bool = False,
        storage_options: Mapping[str, Any] | None = None,
        labels: bool = False,
    ) -> None:
        """Write the table of `to_frame`, whole or not at all.

        Parameters
        ----------
        path : str or path
            A name that ends in ``.csv``, ``.tsv`` or ``.parquet`` is one file. A name that ends in
            ``/`` is a folder of Parquet parts. Either may be an fsspec URL.
        raw_ids : bool
            Write every id unchanged. Otherwise, in CSV and TSV, an id that a spreadsheet would run
            as a formula gets a leading apostrophe.
        storage_options : dict, optional
            The keywords of fsspec's file system for a URL, such as its credentials.
        labels : bool
            Add the column ``label``, which numbers the group of each vertex or pair.

        Raises
        ------
        InputError
            If the path cannot be written, is one of the graph's files, or is a folder that
            distgraph did not write.

        Examples
        --------
        >>> from distgraph import match
        >>> match((["a"], ["b"])).write("pairs.csv")
        """
        name = self._graph._output_name(path)
        self._with_table(
            lambda table: write_table(table, name, raw_ids, Storage.of(storage_options)), labels
        )

    def plot(self, path: str | os.PathLike[str] | None = None) -> "matplotlib.figure.Figure":
        """Draw the rounds, the blocks and the result, and the graph if it has up to 200 vertices.

        Parameters
        ----------
        path : str or path, optional
            Where to save the picture too. It must end in ``.png``, ``.svg`` or ``.pdf``.

        Returns
        -------
        matplotlib.figure.Figure
            The picture. Drawing it needs the extra ``plot``.

        Examples
        --------
        >>> from distgraph import color
        >>> figure = color(([0, 1], [1, 2])).plot("colors.png")
        """
        destination = plot_destination(None if path is None else self._graph._output_name(path))
        summary = self._graph._summary
        drawing = None if summary.sketch is None else self._drawing()
        title = f"{self._headline()}, in a graph of {graph_lines(summary)['graph']}"
        destination = None if self._team.rank else destination
        bars = self._bars()
        with self._team.together():
            return draw(title, summary, self._open_counts, bars, drawing, destination)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._headline()}>"

    def _repr_html_(self) -> str:
        def first_rows(table: ChunkedTable) -> pa.Table:
            chunks = table._replace(chunks=table.chunks[:1]).tables()
            return next(chunks, table.schema.empty_table())[:PREVIEW_ROWS]

        preview = self._with_table(first_rows)
        rows = (row.values() for row in preview.to_pylist())
        return html_view(type(self).__name__, self._lines(), preview.column_names, rows)

    def _lines(self) -> dict[str, str]:
        stats = self.stats
        return {
            **graph_lines(self._graph._summary),
            "result": self._headline(),
            "refined": refinement_line(
                stats.before_refinement, stats.refinement_gain, self._gain_sign
            ),
            "run": f"{counted(stats.rounds, 'round')} on {counted(stats.blocks, 'block')}, "
            f"{counted(stats.workers, 'worker')} ({stats.device})",
        }

    @abstractmethod
    def _headline(self) -> str:
        """Return the result in a few words, such as "3 colours"."""

    @abstractmethod
    def _json(self) -> dict[str, Any]:
        """Return the keys that the result adds to the command's JSON summary."""

    @abstractmethod
    def _bars(self) -> Bars:
        """Return the bar chart of the result, for `plot`."""

    @abstractmethod
    def _drawing(self) -> Drawing:
        """Return how `plot` marks the vertices and edges of a small graph."""

    @property
    def _values(self) -> HostArray:
        return self._gather(0)

    def _gather(self, array: int, whole: bool = False) -> HostArray:
        """Return one of the job's arrays for the result's vertices, or whole, and keep it."""
        if array not in self._gathered:
            parts = self._on_workers(np.asarray, array=array)
            joined = parts[0] if len(parts) == 1 else np.concatenate(parts)
            self._gathered[array] = joined if whole else joined[self._span.start : self._span.stop]
        return self._gathered[array]

    def _on_all_vertices(self, groups: HostArray) -> HostArray:
        """Return the groups of the result's vertices, with -1 for those of the other side."""
        margins = self._span.start, self._graph.n_vertices - self._span.stop
        return np.pad(groups, margins, constant_values=-1)

    def _arrays(self) -> list[HostArray]:
        """Return the arrays that the user can see."""
        return [self._gather(array) for array in range(1 + self._spec.assigned)]

    def _current(self) -> WorkerLocal[WorkerResult]:
        """Return the handle to the workers' arrays. After a loss, the job is first run again."""
        graph = self._graph
        if self._team is not graph._team:
            if graph._held_shard is None:
                graph._reload(graph._team)
            self._held, self._team, self._held_ids = self._solve()[0], graph._team, graph._held_ids
        return self._held

    def _to_arrow(self, labels: bool = False) -> pa.Table:
        tables = self._with_table(
            lambda table: [table.schema.empty_table(), *table.tables()], labels
        )
        return pa.concat_tables(tables)

    def _with_table(self, use: Callable[[ChunkedTable], T], labels: bool = False) -> T:
        return self._graph._with_retries(lambda: use(self._table(flag("labels", labels))))

    def _grouping(self) -> Grouping:
        """Return how the result groups the vertices, or raise if it does not."""
        raise InputError("only a matching, or a set with representatives, has groups to label")

    def _heads(self) -> WorkerLocal[HostArray]:
        """Return a handle to the index of the vertex that heads each vertex's group."""
        result, heads = self._current(), self._team.hold()
        self._team.run(_hold_heads, result, self._held_ids, self._grouping(), heads)
        return heads

    def _table(self, labels: bool) -> ChunkedTable:
        result, team, makers = self._current(), self._team, self._team.hold()
        columns = self._spec.verifier.columns
        heads = self._heads() if labels else None
        held = team.run(hold_table, result, self._held_ids, columns, self._span, heads, makers)
        chunks = [
            (worker, at) for worker, (sizes, _) in enumerate(held) for at in range(len(sizes))
        ]
        first_rows = [0, *accumulate(size for sizes, _ in held for size in sizes)]
        return ChunkedTable(team, makers, chunks, held[0][1], first_rows)

    def _on_workers(self, function: Callable[..., T], *args: Any, array: int = 0) -> list[T]:
        """Return ``function(part, *args)`` for each worker's part of one of the job's arrays."""
        graph = self._graph
        return graph._with_retries(
            lambda: graph._team.run(_apply, self._current(), array, function, *args)
        )


def _apply(
    exchange: Exchange,
    result: WorkerLocal[WorkerResult],
    array: int,
    function: Callable[..., T],
    *args: Any,
) -> T:
    return function(result.get().arrays[array], *args)


def _hold_heads(
    exchange: Exchange,
    result: WorkerLocal[WorkerResult],
    ids: WorkerLocal[Ids],
    grouping: Grouping,
    heads: WorkerLocal[HostArray],
) -> None:
    heads.set(grouping(result.get().arrays, np.arange(ids.get().start, ids.get().stop)))


def _hold_local(
    exchange: Exchange,
    result: WorkerLocal[WorkerResult],
    ids: WorkerLocal[Ids],
    bounds: list[int],
    local: WorkerLocal[HostArray],
) -> None:
    local.set(moved_to_ranges(exchange, result.get().arrays[0], ids.get().start, bounds))


def _frame(makers: WorkerLocal[ChunkMaker], chunk: tuple[int, int]) -> "pandas.DataFrame":
    """Return the chunk with this number and first row, indexed as in the whole table."""
    frame = makers.get()(chunk[0]).to_pandas()
    return frame.set_axis(frame.index + chunk[1])
