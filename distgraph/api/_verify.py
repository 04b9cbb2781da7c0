"""`verify`: checking a result against its graph, block by block, on the workers."""

from collections import ChainMap
from collections.abc import Callable
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np

from distgraph._errors import InputError, VerificationError
from distgraph._types import HostArray
from distgraph.api._answers import Answer
from distgraph.api._checks import COMPLAINTS, Complaint, check_colors, check_pairs, check_set
from distgraph.api._graph import Graph
from distgraph.api._results import Matching, Result
from distgraph.api._solve import as_graph
from distgraph.devices._cpu import CpuDevice
from distgraph.devices._threads import Threads
from distgraph.engine._boundary import fill_ghosts
from distgraph.engine._exchange import Exchange
from distgraph.engine._team import Each, Held
from distgraph.graph._ids import Ids
from distgraph.graph._shard import Shard


def verify(g: Any, result: Result) -> None:
    """Check that a result is valid for a graph, and that a matching or set is maximal.

    Parameters
    ----------
    g
        A `Graph`, or anything that `load` takes.
    result
        A `Coloring`, `Matching` or `IndependentSet`. If its array has been touched, that array is
        what is checked.

    Raises
    ------
    VerificationError
        Naming an offending edge or vertex.
    """
    if not isinstance(result, Result):
        raise InputError(
            f"expected the result of color, match or mis, not a {type(result).__name__}"
        )
    with as_graph(g, weighted=isinstance(result, Matching)) as graph:
        place: Callable[[], Held[Answer]]
        if graph is result._graph and "_values" not in vars(result):
            place = result._current_answer
        else:
            place = partial(_scattered, graph, result._values)
        graph._surviving(lambda: verify_answer(graph, result._kind, place()))


def verify_answer(graph: Graph, kind: str, answer: Held[Answer]) -> None:
    if kind == "match":
        graph._require_weights()
    if complaint := graph._team.run(_check, graph._shard, graph._held_ids, kind, answer)[0]:
        raise VerificationError(complaint)


def host_answer(*arrays: HostArray) -> Answer:
    return Answer(CpuDevice(Threads(1)), list(arrays))


def _scattered(graph: Graph, values: HostArray) -> Held[Answer]:
    if len(values) != graph.n_vertices:
        raise VerificationError(
            f"the result is for {len(values):,} vertices, but the graph has {graph.n_vertices:,}"
        )
    team, answer = graph._team, graph._team.hold()
    ranges = team.run(_own_range, graph._held_ids)
    team.run(_hold_values, Each([values[start:stop] for start, stop in ranges]), answer)
    return answer


def _own_range(exchange: Exchange, ids: Held[Ids]) -> tuple[int, int]:
    return ids.get().start, ids.get().stop


def _hold_values(exchange: Exchange, values: HostArray, answer: Held[Answer]) -> None:
    answer.set(host_answer(values))


def _check(
    exchange: Exchange, held: Held[Shard], held_ids: Held[Ids], kind: str, answer: Held[Answer]
) -> str | None:
    shard, ids = held.get(), held_ids.get()
    with shard.device.active():
        complaints = _complaints(exchange, shard, kind, answer.get().arrays)
    # The lowest kind of complaint first, so that a wrong pair is not reported as its side effect.
    what, *vertices = exchange.consult(
        complaints, lambda each: min(chain(*each), default=(0, 0, 0))
    )
    if not what:
        return None
    names = exchange.consult(ids.labels(vertices), lambda each: dict(ChainMap(*each)))
    return COMPLAINTS[what].format(*(names[vertex] for vertex in vertices))


def _complaints(
    exchange: Exchange, shard: Shard, kind: str, arrays: list[HostArray]
) -> list[Complaint]:
    device, values = shard.device, arrays[0]
    per_slot = shard.per_slot(0, values.dtype)
    shard.set_owned(per_slot, device.put(values))
    fill_ghosts(exchange, shard, per_slot)
    claimed = (
        arrays[1] if len(arrays) > 1 else np.full(len(values) if kind == "match" else 0, np.nan)
    )
    row_ranges = pairwise((shard.block_bounds - shard.block_bounds[0]).tolist())
    complaints = []
    for block, view, (low, high) in zip(
        shard.blocks, shard.by_block(per_slot), row_ranges, strict=True
    ):
        if kind == "match":
            n_vertices = int(shard.worker_bounds[-1])
            found = check_pairs(
                block.moved(device.get), device.get(view), claimed[low:high], n_vertices
            )
        else:
            check = check_colors if kind == "color" else check_set
            found = check(
                block._replace(weights=block.weights[:0]).moved(device.get), device.get(view)
            )
        if found[0]:
            complaints.append(found)
    return complaints
