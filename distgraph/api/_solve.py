"""`color`, `match` and `mis`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from distgraph._errors import DistgraphWarning
from distgraph.api._graph import Graph
from distgraph.api._jobs import coloring_job, matching_job, set_job
from distgraph.api._load import load
from distgraph.api._results import Coloring, IndependentSet, Matching


def color(
    g: Any,
    *,
    order: str = "degree",
    seed: int = 0,
    effort: str = "fast",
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
    effort
        ``fast`` is one pass. ``best`` tries more orders and recolours, for no more colours.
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
    job = coloring_job(order, seed, effort, method, heuristic)
    with as_graph(g, weighted=False) as graph:
        return Coloring(graph, job)


def match(g: Any, *, seed: int = 0, effort: str = "fast", variant: str = "auto") -> Matching:
    """Pair up vertices, heaviest edge first, for at least half the largest possible weight.

    Edges of negative weight are never matched.

    Parameters
    ----------
    g
        A `Graph`, or anything that `load` takes.
    seed
        Breaks ties between equal weights.
    effort
        ``fast`` is one pass. ``best`` goes on to trade pairs for heavier ones.
    variant
        How a GPU shares out the work: ``auto``, ``thread``, ``warp``, ``queue`` or ``sorted``. It
        never changes the answer.

    Examples
    --------
    >>> match(([0, 1, 2], [1, 2, 3], [1.0, 3.0, 1.0])).pairs
    array([[1, 2]])
    """
    job = matching_job(seed, effort, variant)
    # Not closed, since the bound needs it. It goes when the result does.
    graph = g if isinstance(g, Graph) else load(g)
    graph._require_weights()
    for message in graph._summary.notes.match_warnings:
        warnings.warn(message, DistgraphWarning, stacklevel=2)
    matching = Matching(graph, job)
    if job.refines:
        _ = matching.upper_bound
    return matching


def mis(g: Any, *, order: str = "degree", seed: int = 0, effort: str = "fast") -> IndependentSet:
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
    effort
        ``fast`` is one pass. ``best`` goes on to swap vertices, for a set that is no smaller.

    Examples
    --------
    >>> mis(([0, 1], [1, 2])).mask
    array([ True, False,  True])
    """
    job = set_job(order, seed, effort)
    with as_graph(g, weighted=False) as graph:
        return IndependentSet(graph, job)


@contextmanager
def as_graph(data: Any, weighted: bool) -> Iterator[Graph]:
    """A graph as it is; any other data loaded for the length of the block."""
    if isinstance(data, Graph):
        yield data
    else:
        with load(data, weight=None if weighted else False) as graph:
            yield graph
