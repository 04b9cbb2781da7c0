"""The client's handle on a loaded graph."""

import os
from functools import cached_property
from types import TracebackType
from typing import Self

import numpy as np
import pyarrow as pa

from distgraph._errors import InputError
from distgraph._types import HostArray
from distgraph.engine._exchange import Exchange
from distgraph.engine._team import Held, Team
from distgraph.graph._ids import Ids
from distgraph.graph._shard import Shard
from distgraph.io._store_writing import save_store
from distgraph.io._summary import Summary


class Graph:
    """A simple undirected graph, held in blocks by this process or by a cluster's workers.

    Made by `load`. Closing it, or leaving its ``with`` block, frees the blocks; results that were
    computed from it stay usable.
    """

    def __init__(self, team: Team, shard: Held[Shard], ids: Held[Ids], summary: Summary) -> None:
        self._team = team
        self._held_shard: Held[Shard] | None = shard
        self._held_ids = ids
        self._summary = summary

    @property
    def n_vertices(self) -> int:
        return self._summary.naming.n_vertices

    @property
    def n_edges(self) -> int:
        return self._summary.n_edges

    @property
    def n_blocks(self) -> int:
        return self._summary.n_blocks

    @property
    def bipartite(self) -> bool:
        """Whether rows and columns are separate vertices. The rows then come first."""
        return self._summary.naming.n_rows is not None

    @cached_property
    def ids(self) -> HostArray:
        """The id of each vertex, gathered when first touched."""
        ids = pa.concat_arrays(self._team.run(_own_ids, self._held_ids))
        return ids.cast(self._summary.naming.type).to_numpy(zero_copy_only=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the graph as a store: a folder that `load` maps into memory, on any workers.

        It appears whole or not at all, and replaces only an earlier store.
        """
        self._require_weights()
        save_store(self._team, self._shard, self._held_ids, self._summary, os.fspath(path))

    def close(self) -> None:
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
        return f"<Graph: {self.n_vertices:,} vertices, {self.n_edges:,} edges>"

    @property
    def _shard(self) -> Held[Shard]:
        if self._held_shard is None:
            raise InputError("the graph is closed; load it again")
        return self._held_shard

    def _require_weights(self) -> None:
        if fault := self._summary.notes.weight_fault:
            raise InputError(fault)


def _own_ids(exchange: Exchange, held: Held[Ids]) -> pa.Array:
    ids = held.get()
    return ids.take(np.arange(ids.start, ids.stop))
