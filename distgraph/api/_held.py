"""The inside of a `Graph`: the workers that hold it, and loading it again after a loss."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from distgraph._errors import DistgraphError, InputError, option
from distgraph.engine._exchange import Exchange
from distgraph.engine._recovery import with_retries
from distgraph.engine._team import Team, WorkerLocal
from distgraph.graph._ids import Ids
from distgraph.graph._shard import Shard
from distgraph.graph._summary import Summary
from distgraph.ingest._build import Placement
from distgraph.io._destination import refuse_replacing_input, warn_if_among_inputs
from distgraph.io.places._place import Place
from distgraph.io.tables._vertices import VertexTables

T = TypeVar("T")
Filler = Callable[[Team, WorkerLocal[Shard], WorkerLocal[Ids]], Summary]
"""A function that reads the graph from its source into a handle for shards and one for ids."""


class HeldGraph:
    """A graph on a team's workers. A loss replaces ``team``, ``shard``, ``ids`` and ``summary``."""

    def __init__(
        self, team: Team, fill: Filler, inputs: Sequence[Place], place: Callable[[Team], Placement]
    ) -> None:
        self.inputs, self.place, self.is_closed = inputs, place, False
        self.vertex_tables = VertexTables()
        self._shard: WorkerLocal[Shard] | None = None
        self._fill = fill
        self.summary = with_retries(team, self._read_on)
        if not team.may_lose_workers:
            del self._fill  # It would keep the user's data alive for no reason.

    @property
    def shard(self) -> WorkerLocal[Shard]:
        """The handle to the blocks, unless the graph is closed."""
        if self._shard is None:
            raise InputError("the graph is closed; load it again")
        return self._shard

    def close(self) -> None:
        """Free the blocks, and keep the ids."""
        self.is_closed = True
        self._release()

    def on_shards(self, function: Callable[..., T], *args: Any) -> list[T]:
        """Return ``function(shard, *args)`` from each worker."""
        return self.with_retries(lambda: self.team.call(_on_device, self.shard, function, *args))

    def with_retries(self, work: Callable[[], T]) -> T:
        """Return ``work()``. If a worker is lost, load the graph on the others and try again."""

        def attempt(team: Team) -> T:
            if team is not self.team:
                self.load_on(team)
            return work()

        with self.borrowed():
            return with_retries(self.team, attempt)

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Return a context at whose end a closed graph is freed, if it had to be loaded again."""
        try:
            yield
        finally:
            if self.is_closed:
                self._release()

    def load_on(self, team: Team) -> None:
        """Read the graph again, unless this team holds it. Raise if its source has changed."""
        if team is self.team and self._shard is not None:
            return
        self._release()
        before, summary = self.summary, self._read_on(team)
        if (summary.fingerprint, summary.scheme) != (before.fingerprint, before.scheme):
            self.close()
            self.ids.release()
            raise DistgraphError(
                "a worker was lost, and the graph's source has changed since it was read"
            )
        self.summary = summary

    def worker_bounds(self) -> list[int]:
        """Return the first index on each worker, and the number of vertices."""
        return [0, *self.team.call(lambda _, ids: ids.stop, self.ids)]

    def span(self, side: str | None) -> range:
        """Return the indices of a side, or of all vertices."""
        if side is None:
            return range(self.summary.scheme.n_vertices)
        if self.summary.scheme.n_rows is None:
            raise InputError(
                f"{option('side')} needs a bipartite graph; load or convert it with "
                f"{option('bipartite', True)}"
            )
        return range(*self.summary.scheme.side_range(side == "columns"))

    def local_bounds(self, span: range) -> list[int]:
        """Return where each MPI rank's own part of ``span`` begins, and where the last ends."""
        given = self.summary.given_rows
        if given is None:
            return np.clip(self.worker_bounds(), span.start, span.stop).tolist()
        if span.start == 0 or len(span) == given[-1]:
            return [span.start + bound for bound in given]
        n_ranks = self.team.n_workers
        return [span.start + len(span) * rank // n_ranks for rank in range(n_ranks + 1)]

    def output_name(self, path: str | os.PathLike[str]) -> str:
        """Return an output's name, unless writing there would replace one of the graph's files."""
        with self.team.together():
            self.team.require_same("names to write to", name := os.fspath(path))
            refuse_replacing_input(name, self.inputs)
            warn_if_among_inputs(name, self.inputs)
        return name

    def require_weights(self) -> None:
        """Raise if the weights cannot be used."""
        self.summary.notes.require("weights")

    def _read_on(self, team: Team) -> Summary:
        shard, ids = team.hold(), team.hold()
        try:
            summary = self._fill(team, shard, ids)
        except BaseException:
            shard.release()
            raise
        self.team, self._shard, self.ids = team, shard, ids
        return summary

    def _release(self) -> None:
        if self._shard is not None:
            self._shard.release()
            self._shard = None


def _on_device(exchange: Exchange, shard: Shard, function: Callable[..., T], *args: Any) -> T:
    with shard.device.active():
        return function(shard, *args)
