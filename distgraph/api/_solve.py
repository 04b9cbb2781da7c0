"""`color`, `match` and `mis`."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from distgraph._errors import DistgraphWarning
from distgraph.algorithms._job import Job
from distgraph.api._answers import Answer
from distgraph.api._graph import Graph
from distgraph.api._jobs import coloring_job, matching_job, set_job
from distgraph.api._load import load
from distgraph.api._results import Coloring, IndependentSet, Matching, Result, Stats
from distgraph.engine._exchange import Exchange
from distgraph.engine._run import Run
from distgraph.engine._team import Held
from distgraph.engine._window import default_window
from distgraph.graph._shard import Shard

R = TypeVar("R", bound=Result)


def color(
    g: Any,
    *,
    order: str = "degree",
    seed: int = 0,
    method: str = "greedy",
    heuristic: str | None = None,
) -> Coloring:
    """Colour the vertices so that neighbours differ: each in turn takes the lowest free colour.

    Parameters
    ----------
    g
        A `Graph`, or anything that `load` takes.
    order
        ``degree`` takes the largest degree first. ``natural`` is vertex order: best on structured
        meshes, and least parallel. ``random`` depends on the seed alone.
    seed
        Breaks ties in the order.
    method
        ``greedy``, or ``speculative``: tiles of 16 vertices are coloured at once, and of two
        vertices that clash, the later in the order tries again.
    heuristic
        The speculative method's order within a tile: ``first_fit`` (the default), ``sdo``,
        ``max_out`` or ``min_out``.

    Examples
    --------
    >>> color(([0, 1, 2], [1, 2, 3]), order="natural").colors
    array([0, 1, 0, 1], dtype=int32)
    """
    job = coloring_job(order, seed, method, heuristic)
    with as_graph(g, weighted=False) as graph:
        return _solve(graph, job, Coloring)


def match(g: Any, *, seed: int = 0, variant: str = "auto") -> Matching:
    """Pair up vertices, heaviest edge first, for at least half the largest possible weight.

    Edges of negative weight are never matched.

    Parameters
    ----------
    g
        A `Graph`, or anything that `load` takes.
    seed
        Breaks ties between equal weights.
    variant
        How a GPU shares out the work: ``auto``, ``thread``, ``warp``, ``queue`` or ``sorted``. It
        never changes the answer.

    Examples
    --------
    >>> match(([0, 1, 2], [1, 2, 3], [1.0, 3.0, 1.0])).pairs
    array([[1, 2]])
    """
    job = matching_job(seed, variant)
    with as_graph(g, weighted=True) as graph:
        graph._require_weights()
        for message in graph._summary.notes.match_warnings:
            warnings.warn(message, DistgraphWarning, stacklevel=2)
        return _solve(graph, job, Matching)


def mis(g: Any, *, order: str = "degree", seed: int = 0) -> IndependentSet:
    """Find a maximal independent set: each vertex in turn joins unless a neighbour has.

    Parameters
    ----------
    g
        A `Graph`, or anything that `load` takes.
    order
        ``degree`` takes the smallest degree first, which gives the largest sets. ``natural`` is
        vertex order, and ``random`` depends on the seed alone.
    seed
        Breaks ties in the order.

    Examples
    --------
    >>> mis(([0, 1], [1, 2])).mask
    array([ True, False,  True])
    """
    job = set_job(order, seed)
    with as_graph(g, weighted=False) as graph:
        return _solve(graph, job, IndependentSet)


@contextmanager
def as_graph(data: Any, weighted: bool) -> Iterator[Graph]:
    """A graph as it is; any other data loaded for the length of the block."""
    if isinstance(data, Graph):
        yield data
    else:
        with load(data, weight=None if weighted else False) as graph:
            yield graph


def _solve(graph: Graph, job: Job, result_type: type[R]) -> R:
    return result_type(graph, partial(_answer_on_workers, graph, job))


def _answer_on_workers(graph: Graph, job: Job) -> tuple[Held[Answer], Stats]:
    started = time.perf_counter()
    team, answer = graph._team, graph._team.hold()
    window = default_window(graph.n_edges)
    reports = team.run(_run, graph._shard, job, graph.n_blocks, window, answer)
    stats = Stats(
        **{**reports[0], "window_edges": sum(report["window_edges"] for report in reports)},
        blocks=graph.n_blocks,
        workers=team.n_workers,
        device=graph._summary.device,
        seconds=time.perf_counter() - started,
    )
    return answer, stats


def _run(
    exchange: Exchange,
    held: Held[Shard],
    job: Job,
    n_blocks: int,
    window: int,
    answer: Held[Answer],
) -> dict[str, Any]:
    run = Run(exchange, held.get(), n_blocks, window)
    with run.shard.device.active():
        outcome = job.solve(run)
    answer.set(Answer(run.shard.device, outcome.arrays))
    return {"rounds": run.rounds, "window_edges": run.window_edges, **outcome.facts}
