"""`color`, `match` and `mis`."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from distgraph._arguments import checked_seed, one_of
from distgraph._errors import DistgraphWarning
from distgraph.algorithms.coloring._solver import coloring_solver
from distgraph.algorithms.matching._solver import matching_solver
from distgraph.algorithms.mis._solver import mis_solver
from distgraph.api._answers import Answer
from distgraph.api._graph import Graph
from distgraph.api._load import load
from distgraph.api._results import Coloring, IndependentSet, Matching, Result, Stats
from distgraph.engine._exchange import Exchange
from distgraph.engine._rounds import RoundCounts, run_rounds
from distgraph.engine._solver import Solver
from distgraph.engine._team import Held
from distgraph.engine._window import default_window
from distgraph.graph._shard import Shard

R = TypeVar("R", bound=Result)

ORDERS = ("degree", "natural", "random")


def color(g: Any, *, order: str = "degree", seed: int = 0) -> Coloring:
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

    Examples
    --------
    >>> color(([0, 1, 2], [1, 2, 3]), order="natural").colors
    array([0, 1, 0, 1], dtype=int32)
    """
    solver = partial(coloring_solver, order=one_of("order", order, ORDERS), seed=checked_seed(seed))
    with as_graph(g, weighted=False) as graph:
        return _solve(graph, solver, Coloring)


def match(g: Any, *, seed: int = 0) -> Matching:
    """Pair up vertices, heaviest edge first, for at least half the largest possible weight.

    Edges of negative weight are never matched.

    Parameters
    ----------
    g
        A `Graph`, or anything that `load` takes.
    seed
        Breaks ties between equal weights.

    Examples
    --------
    >>> match(([0, 1, 2], [1, 2, 3], [1.0, 3.0, 1.0])).pairs
    array([[1, 2]])
    """
    solver = partial(matching_solver, seed=checked_seed(seed))
    with as_graph(g, weighted=True) as graph:
        graph._require_weights()
        for message in graph._summary.notes.match_warnings:
            warnings.warn(message, DistgraphWarning, stacklevel=2)
        return _solve(graph, solver, Matching)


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
    solver = partial(mis_solver, order=one_of("order", order, ORDERS), seed=checked_seed(seed))
    with as_graph(g, weighted=False) as graph:
        return _solve(graph, solver, IndependentSet)


@contextmanager
def as_graph(data: Any, weighted: bool) -> Iterator[Graph]:
    """A graph as it is; any other data loaded for the length of the block."""
    if isinstance(data, Graph):
        yield data
    else:
        with load(data, weight=None if weighted else False) as graph:
            yield graph


def _solve(graph: Graph, make_solver: Callable[[Shard], Solver], result_type: type[R]) -> R:
    return result_type(graph, partial(_answer_on_workers, graph, make_solver))


def _answer_on_workers(
    graph: Graph, make_solver: Callable[[Shard], Solver]
) -> tuple[Held[Answer], Stats]:
    started = time.perf_counter()
    team, answer = graph._team, graph._team.hold()
    window = default_window(graph.n_edges)
    counts = team.run(_run, graph._shard, make_solver, graph.n_blocks, window, answer)
    stats = Stats(
        rounds=counts[0].rounds,
        window_edges=sum(count.window_edges for count in counts),
        blocks=graph.n_blocks,
        workers=team.n_workers,
        device=graph._summary.device,
        seconds=time.perf_counter() - started,
    )
    return answer, stats


def _run(
    exchange: Exchange,
    held: Held[Shard],
    make_solver: Callable[[Shard], Solver],
    n_blocks: int,
    window: int,
    answer: Held[Answer],
) -> RoundCounts:
    shard = held.get()
    with shard.device.active():
        solver = make_solver(shard)
        counts = run_rounds(exchange, shard, solver, n_blocks, window)
        answer.set(Answer(shard.device, list(solver.results())))
    return counts
