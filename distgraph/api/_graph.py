"""The client's handle on a loaded graph."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import pyarrow as pa

from distgraph._errors import DistgraphError, InputError, option
from distgraph._progress import Progress, report
from distgraph._text import counted
from distgraph._types import HostArray
from distgraph.api._contract import contract_shard, own_masses
from distgraph.api._views import content_line, graph_lines, html_view
from distgraph.devices._segments import offsets_of
from distgraph.engine._exchange import Exchange
from distgraph.engine._recovery import with_retries
from distgraph.engine._team import Team, WorkerLocal
from distgraph.graph._ids import Ids
from distgraph.graph._shard import Shard
from distgraph.graph._summary import Summary
from distgraph.ingest._build import Placement
from distgraph.ingest._owners import own_range
from distgraph.io._destination import refuse_replacing_input, warn_if_among_inputs
from distgraph.io._options import ReadOptions
from distgraph.io.places._names import Storage
from distgraph.io.places._place import Place
from distgraph.io.store._write import save_store

if TYPE_CHECKING:
    import scipy.sparse

T = TypeVar("T")
Filler = Callable[[Team, WorkerLocal[Shard], WorkerLocal[Ids]], Summary]
"""A function that reads the graph from its source into a handle for shards and one for ids."""


class Graph:
    """A simple undirected graph, held in blocks by this process or by a cluster's workers.

    `load` returns it. Closing it, or leaving its ``with`` block, frees the blocks. Results that
    were computed from it stay usable.

    Examples
    --------
    >>> from distgraph import load
    >>> with load((["b", "c"], ["a", "b"])) as graph:
    ...     graph.n_edges, graph.ids.tolist()
    (2, ['a', 'b', 'c'])
    """

    def __init__(
        self, team: Team, fill: Filler, inputs: Sequence[Place], place: Callable[[Team], Placement]
    ) -> None:
        self._place, self._inputs = place, inputs
        self._fill: Filler | None = fill
        self._closed = False
        self._vertex_tables: tuple[Sequence[Any], ReadOptions] = (None, None), ReadOptions()
        self._team = team
        self._held_shard: WorkerLocal[Shard] | None = None
        self._held_ids: WorkerLocal[Ids] = WorkerLocal()
        self._summary = with_retries(team, self._load_on)
        if not team.may_lose_workers:
            self._fill = None  # It would keep the user's data alive for no reason.

    @property
    def n_vertices(self) -> int:
        """The number of vertices."""
        return self._summary.scheme.n_vertices

    @property
    def n_edges(self) -> int:
        """The number of edges, after loops were dropped and repeats merged."""
        return self._summary.n_edges

    @property
    def n_blocks(self) -> int:
        """The number of blocks, on all workers together."""
        return self._summary.n_blocks

    @property
    def bipartite(self) -> bool:
        """Whether rows and columns are separate vertices. The rows then come first."""
        return self._summary.scheme.n_rows is not None

    @cached_property
    def ids(self) -> HostArray:
        """The id of each vertex, gathered from the workers when first used."""
        ids = pa.concat_arrays(self._with_retries(lambda: self._team.run(_own_ids, self._held_ids)))
        return ids.cast(self._summary.scheme.type).to_numpy(zero_copy_only=False)

    @cached_property
    def degrees(self) -> HostArray:
        """The number of neighbours of each vertex, gathered from the workers when first used."""
        return np.concatenate(self._on_shards(_own_degrees))

    @cached_property
    def masses(self) -> HostArray:
        """The number of first-level vertices in each vertex, which is 1 until it is contracted."""
        return np.concatenate(self._on_shards(own_masses))

    def to_scipy(self) -> "scipy.sparse.csr_array":
        """Return the adjacency matrix, which is symmetric, sorted and in vertex order.

        Examples
        --------
        >>> from distgraph import load
        >>> load(([0], [1], [2.5])).to_scipy().toarray().tolist()
        [[0.0, 2.5], [2.5, 0.0]]
        """
        import scipy.sparse

        self._require_weights()
        kind = np.int32 if max(2 * self.n_edges, self.n_vertices) < 2**31 else np.int64
        blocks = [own for part in self._on_shards(_own_arcs, kind) for own in part]
        columns, weights = map(np.concatenate, zip(*blocks, strict=True))
        arrays = weights, columns, offsets_of(self.degrees).astype(kind)
        return scipy.sparse.csr_array(arrays, shape=(self.n_vertices,) * 2)

    def contract(self, result: Any) -> "Graph":
        """Return the graph in which each group of a result is one vertex, on the same workers.

        Parameters
        ----------
        result : Matching or IndependentSet
            A matching of this graph, or a set with ``assign``.

        Returns
        -------
        Graph
            Its vertex ``k`` is the group with the label ``k``. The edges between two groups become
            one, with the sum of their weights.

        Raises
        ------
        InputError
            If the result is of another graph, or does not put every vertex in one group.

        Examples
        --------
        >>> from distgraph import load, match
        >>> graph = load(([0, 1, 2], [1, 2, 3]))
        >>> graph.contract(match(graph, order="natural")).masses.tolist()
        [2, 2]
        """
        with self._team.together():
            if getattr(result, "_graph", None) is not self or result._spec.side:
                raise InputError("contract takes a matching or a set of this whole graph")
            self._require_weights()
            _ = self._shard, result._grouping()

            def fill(team: Team, shard: WorkerLocal[Shard], ids: WorkerLocal[Ids]) -> Summary:
                try:
                    if team is not self._team or self._held_shard is None:
                        self._reload(team)
                    heads = result._heads()
                    fine = self._shard, self._held_ids, heads
                    summary = team.run(contract_shard, *fine, self._place(team), shard, ids)[0]
                    assert summary
                    return summary
                finally:
                    if self._closed:
                        self.close()

            return Graph(self._team, fill, self._inputs, self._place)

    def save(
        self, path: str | os.PathLike[str], *, storage_options: Mapping[str, Any] | None = None
    ) -> None:
        """Write the graph as a store: a folder that `load` maps into memory, on any workers.

        Parameters
        ----------
        path : str or path
            The folder, or its URL. It appears whole or not at all, and replaces only a store.
        storage_options : dict, optional
            The keywords of fsspec's file system for a URL, such as its credentials.

        Raises
        ------
        InputError
            If the graph is closed or has a bad weight, or if the path cannot be written.

        Examples
        --------
        >>> from distgraph import load
        >>> load(([0, 1], [1, 2])).save("graph.dg")
        >>> load("graph.dg")
        <Graph: 3 vertices, 2 edges>
        """
        self._require_weights()
        name = self._output_name(path)
        report(Progress("writing"))
        self._with_retries(
            lambda: save_store(
                self._team,
                self._shard,
                self._held_ids,
                self._summary,
                name,
                Storage.of(storage_options),
            )
        )

    def close(self) -> None:
        """Free the blocks. The ids and earlier results stay usable."""
        self._closed = True
        if self._held_shard is not None:
            self._held_shard.release()
            self._held_shard = None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Graph: {graph_lines(self._summary)['graph']}{', closed' * self._closed}>"

    def _repr_html_(self) -> str:
        summary = self._summary
        blocks = f"{summary.n_blocks:,} on {counted(self._team.n_workers, 'worker')}"
        where = "closed" if self._closed else f"{blocks} ({summary.device})"
        return html_view(
            "Graph", {**graph_lines(summary), "holds": content_line(summary), "blocks": where}
        )

    @property
    def _shard(self) -> WorkerLocal[Shard]:
        if self._held_shard is None:
            raise InputError("the graph is closed; load it again")
        return self._held_shard

    def _on_shards(self, function: Callable[..., T], *args: Any) -> list[T]:
        """Return ``function(shard, *args)`` from each worker."""
        return self._with_retries(lambda: self._team.run(_apply, self._shard, function, *args))

    def _with_retries(self, work: Callable[[], T]) -> T:
        """Return ``work()``. If a worker is lost, load the graph on the others and try again."""

        def attempt(team: Team) -> T:
            if team is not self._team:
                self._reload(team)
            return work()

        try:
            return with_retries(self._team, attempt)
        finally:
            if self._closed:
                self.close()

    def _reload(self, team: Team) -> None:
        if self._held_shard is not None:
            self._held_shard.release()
        summary = self._load_on(team)
        if (summary.fingerprint, summary.scheme) != (
            self._summary.fingerprint,
            self._summary.scheme,
        ):
            self.close()
            self._held_ids.release()
            raise DistgraphError(
                "a worker was lost, and the graph's source has changed since it was read"
            )
        self._summary = summary

    def _load_on(self, team: Team) -> Summary:
        assert self._fill is not None
        shard, ids = team.hold(), team.hold()
        try:
            summary = self._fill(team, shard, ids)
        except BaseException:
            shard.release()
            raise
        self._team, self._held_ids = team, ids
        self._held_shard = shard
        return summary

    def _span(self, side: str | None) -> range:
        """Return the indices of a side, or of all vertices."""
        if side is None:
            return range(self.n_vertices)
        if not self.bipartite:
            raise InputError(
                f"{option('side')} needs a bipartite graph; load or convert it with "
                f"{option('bipartite', True)}"
            )
        return range(*self._summary.scheme.side_range(side == "columns"))

    def _local_bounds(self, span: range) -> list[int]:
        """Return the bounds of the indices in ``span`` that are each rank's, under MPI."""
        given = self._summary.given_rows
        if given is None:
            stops = [stop for _, stop in self._team.run(own_range, self._held_ids)]
            return np.clip([0, *stops], span.start, span.stop).tolist()
        if span.start == 0 or len(span) == given[-1]:
            return [span.start + bound for bound in given]
        n_ranks = self._team.n_workers
        return [span.start + len(span) * rank // n_ranks for rank in range(n_ranks + 1)]

    def _output_name(self, path: str | os.PathLike[str]) -> str:
        """Return an output's name, unless writing there would replace one of the graph's files."""
        with self._team.together():
            self._team.require_same("names to write to", name := os.fspath(path))
            refuse_replacing_input(name, self._inputs)
            warn_if_among_inputs(name, self._inputs)
        return name

    def _require_weights(self) -> None:
        self._summary.notes.require("weights")


def _own_degrees(shard: Shard) -> HostArray:
    return shard.device.get(shard.owned(shard.degrees)).astype(np.int64)


def _own_arcs(shard: Shard, kind: Any) -> list[tuple[HostArray, HostArray]]:
    blocks = (block.moved(shard.device.get) for block in shard.blocks)
    return [
        (
            one.indices.astype(kind)[one.neighbors],
            one.weights if len(one.weights) else np.ones(len(one.neighbors)),
        )
        for one in blocks
    ]


def _own_ids(exchange: Exchange, held: WorkerLocal[Ids]) -> pa.Array:
    ids = held.get()
    return ids.take(np.arange(ids.start, ids.stop))


def _apply(
    exchange: Exchange, held: WorkerLocal[Shard], function: Callable[..., T], *args: Any
) -> T:
    with held.get().device.active():
        return function(held.get(), *args)
