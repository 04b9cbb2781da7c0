"""What the three algorithms return. Arrays are gathered from the workers only when touched."""

import math
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np
import pyarrow as pa

from distgraph._errors import DistgraphWarning, InputError
from distgraph._types import HostArray
from distgraph.algorithms._job import Job
from distgraph.algorithms.matching._bound import BoundJob
from distgraph.algorithms.matching._weights import nearest_float
from distgraph.api import _answers
from distgraph.api._answers import Answer, Rules
from distgraph.api._graph import Graph
from distgraph.api._priorities import PriorityPlacer
from distgraph.api._running import run_job
from distgraph.devices._radix import argsort
from distgraph.devices._stretches import offsets_of
from distgraph.engine._team import Held
from distgraph.io._writers import CHUNK_ROWS, ChunkedTable, ChunkMaker, write_table

if TYPE_CHECKING:
    import dask.dataframe
    import pandas

T = TypeVar("T")


@dataclass(frozen=True)
class Stats:
    """How a run went. Unlike the result, these depend on the blocks and the hardware."""

    rounds: int
    window_edges: int
    """All the edges that the coordinator was sent."""
    blocks: int
    workers: int
    device: str
    """``cpu`` or ``gpu``; ``cpu+gpu`` if only some workers had a GPU."""
    seconds: float
    before_refinement: float | None = None
    """At the best effort, the colours, size or weight that one pass gave."""
    refinement_gain: float | None = None
    """The colours saved, or the size or weight added."""


class Result:
    _table_job: ClassVar[Any]

    def __init__(
        self, graph: Graph, job: Job, rules: Rules, priorities: PriorityPlacer | None = None
    ) -> None:
        self._graph = graph
        self._rules = rules
        self._span = graph._span(rules.side)
        self._solve = partial(run_job, graph, job, priorities)
        self._answer, facts = graph._surviving(self._solve)
        self.stats = Stats(**facts)
        self._held_ids = graph._held_ids

    def to_frame(self) -> "pandas.DataFrame":
        """The result as one pandas table, in the user's ids and sorted by vertex."""
        tables = self._with_table(lambda table: [table.schema.empty_table(), *table.tables()])
        return pa.concat_tables(tables).to_pandas()

    def to_dask(self) -> "dask.dataframe.DataFrame":
        """The table of `to_frame` as a Dask data frame, whose partitions stay on the workers."""
        import dask.dataframe

        schema, parts = self._with_table(
            lambda table: (table.schema, table.team.publish(_frame, table.makers, table.chunks))
        )
        empty = schema.empty_table().to_pandas()
        return (
            dask.dataframe.from_delayed(parts, empty)
            if parts
            else dask.dataframe.from_pandas(empty)
        )

    def write(self, path: str | os.PathLike[str], *, raw_ids: bool = False) -> None:
        """Write the table of `to_frame`, whole or not at all.

        A name that ends in ``.csv``, ``.tsv`` or ``.parquet`` is one file, and one that ends in
        ``/`` is a folder of Parquet parts. In CSV and TSV, an id that a spreadsheet would run as
        a formula gets a leading apostrophe, unless ``raw_ids`` is set.
        """
        self._with_table(lambda table: write_table(table, os.fspath(path), raw_ids))

    @cached_property
    def _values(self) -> HostArray:
        return self._gather(0)

    def _gather(self, number: int) -> HostArray:
        parts = self._on_workers(_answers.own_values, number)
        whole = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return whole[self._span.start : self._span.stop]

    def _current_answer(self) -> Held[Answer]:
        """Found again if the graph has moved to other workers."""
        graph = self._graph
        if self._held_ids is not graph._held_ids:
            if graph._held_shard is None:
                graph._reload(graph._team)
            self._answer, self._held_ids = self._solve()[0], graph._held_ids
        return self._answer

    def _with_table(self, use: Callable[[ChunkedTable], T]) -> T:
        return self._graph._surviving(lambda: use(self._table()))

    def _table(self) -> ChunkedTable:
        answer, team = self._current_answer(), self._graph._team
        makers = team.hold()
        held = team.run(self._table_job, answer, self._held_ids, makers, self._span)
        chunks = [
            (worker, number)
            for worker, (n_rows, _) in enumerate(held)
            for number in range(-(-n_rows // CHUNK_ROWS))
        ]
        return ChunkedTable(team, makers, chunks, held[0][1])

    def _on_workers(self, job: Callable[..., T], *args: Any) -> list[T]:
        def attempt() -> list[T]:
            answer = self._current_answer()
            return self._graph._team.run(job, answer, *args)

        return self._graph._surviving(attempt)


class Coloring(Result):
    """A colour for each vertex, from 0, that no neighbour has."""

    _table_job = staticmethod(partial(_answers.hold_vertex_table, column="color"))

    @property
    def colors(self) -> HostArray:
        """In vertex order; of one side alone, if a side was coloured."""
        return self._values

    @cached_property
    def n_colors(self) -> int:
        return max(self._on_workers(_answers.count_colors))

    @cached_property
    def sizes(self) -> HostArray:
        """How many vertices have each colour."""
        return np.sum(self._on_workers(_answers.count_classes, self.n_colors), axis=0)

    @cached_property
    def permutation(self) -> HostArray:
        """Positions in ``colors``, class after class, and ascending within a class."""
        return argsort(self.colors.astype(np.uint64))

    @cached_property
    def offsets(self) -> HostArray:
        """Class ``k`` is ``permutation[offsets[k]:offsets[k + 1]]``."""
        return offsets_of(self.sizes)

    def __repr__(self) -> str:
        return f"<Coloring: {self.n_colors:,} colours>"


class IndependentSet(Result):
    """Vertices of which no two are neighbours, and to which none can be added."""

    _table_job = staticmethod(partial(_answers.hold_vertex_table, column="in_set"))

    @property
    def mask(self) -> HostArray:
        """Whether each vertex is in the set."""
        return self._values

    @cached_property
    def size(self) -> int:
        return sum(self._on_workers(_answers.count_members))

    @cached_property
    def representative(self) -> HostArray:
        """The index of the nearest member, and of those the first in the order."""
        if not self._rules.assigned:
            raise InputError("representatives are found only by mis(..., assign=True)")
        return self._gather(1)

    @cached_property
    def labels(self) -> HostArray:
        """Each vertex's group, numbered from 0 in the order of the representatives."""
        return (np.cumsum(self.mask) - 1)[self.representative]

    def __repr__(self) -> str:
        return f"<IndependentSet: {self.size:,} vertices>"


class Matching(Result):
    """Edges that share no vertex, of at least half the largest possible weight."""

    _table_job = staticmethod(_answers.hold_pair_table)

    @property
    def mate(self) -> HostArray:
        """The index of each vertex's partner, or -1."""
        return self._values

    @cached_property
    def pairs(self) -> HostArray:
        """Two columns of indices: each pair once, lower index first."""
        lower = np.flatnonzero(self.mate > np.arange(len(self.mate)))
        return np.column_stack([lower, self.mate[lower]])

    @cached_property
    def labels(self) -> HostArray:
        """Each vertex's group, a pair or a lone vertex, numbered from 0 by its lower index."""
        indices = np.arange(len(self.mate))
        lower = np.where(self.mate < 0, indices, np.minimum(self.mate, indices))
        return (np.cumsum(lower == indices) - 1)[lower]

    @cached_property
    def n_pairs(self) -> int:
        return sum(self._on_workers(_answers.count_matched)) // 2

    @cached_property
    def weight(self) -> float:
        """The exact sum of the pairs' weights, rounded once."""
        return nearest_float(sum(self._on_workers(_answers.sum_vertex_weights), Fraction()) / 2)

    @cached_property
    def upper_bound(self) -> float:
        """No matching of the graph weighs more. At the fast effort, found when first touched."""
        graph = self._graph
        if graph._closed:
            warnings.warn(
                "the graph is closed, so the bound is only twice the weight; "
                "touch upper_bound before closing it",
                DistgraphWarning,
                stacklevel=3,
            )
            return 2 * math.nextafter(self.weight, math.inf) if self.weight else 0.0
        return graph._surviving(partial(run_job, graph, BoundJob()))[1]["bound"]

    def __repr__(self) -> str:
        return f"<Matching: {self.n_pairs:,} pairs, weight {self.weight:.10g}>"


def _frame(makers: Held[ChunkMaker], number: int) -> "pandas.DataFrame":
    return makers.get()(number).to_pandas()
