"""`verify`: checking a result against its graph, block by block, on the workers."""

from collections import ChainMap
from collections.abc import Callable
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np

from distgraph._errors import InputError, VerificationError
from distgraph._progress import Progress, report
from distgraph.api._algorithm import as_graph
from distgraph.api._dispatch import WorkerResult
from distgraph.api._graph import Graph
from distgraph.api._held import HeldGraph
from distgraph.api._options import Options
from distgraph.api._result import Result
from distgraph.api._verifier import NO_VIOLATION, Checker, Verifier
from distgraph.api._vertex_join import Values
from distgraph.api._vertex_values import Placer, placer_of
from distgraph.engine._exchange import Exchange
from distgraph.engine._job import Arrays
from distgraph.engine._team import Each, WorkerLocal
from distgraph.graph._ids import Ids
from distgraph.graph._shard import Shard


def verify(g: Any, result: Result) -> None:
    """Check that a result is valid for a graph, and that a matching or set is maximal.

    Parameters
    ----------
    g : Graph, or anything that `load` takes
        The graph. Other data is loaded with the default options.
    result : Coloring, Matching or IndependentSet
        The result. If its array has been read, that array is checked, with any changes to it.

    Raises
    ------
    VerificationError
        If the result is not valid. The message names an offending edge or vertex.

    Examples
    --------
    >>> from distgraph import color
    >>> verify(([0, 1], [2, 2]), color(([0, 1], [1, 2])))
    Traceback (most recent call last):
    distgraph._errors.VerificationError: the edge 0 - 2 has one colour at both ends
    """
    if not isinstance(result, Result):
        raise InputError(f"expected a result from distgraph, not a {type(result).__name__}")
    with as_graph(g, result._job) as graph:
        hold: Callable[[], WorkerLocal[WorkerResult]] = result._current
        if graph is not result._graph or result._gathered:
            hold = partial(_scattered, graph._held, result._arrays(), result._job.only_side)
        check = partial(verify_held, graph, result._verifier, result._job)
        place = result._place if graph is result._graph else None
        graph._held.with_retries(lambda: check(hold(), place))


def verify_held(
    graph: Graph,
    verifier: Verifier,
    options: Options,
    result: WorkerLocal[WorkerResult],
    place: Placer | None = None,
) -> None:
    """Check a result that the graph's workers hold, and raise an error if it is not valid."""
    held = graph._held
    if options.reads_weights:
        held.require_weights()
    report(Progress("verifying"))
    inputs = options.claims_among(options.vertex_inputs(graph.n_vertices))
    values = (place or placer_of(graph, inputs))() if inputs else None
    claim = verifier, options.for_workers(), held.span(options.only_side), values
    if message := held.team.call(_check, held.shard, held.ids, *claim, result)[0]:
        raise VerificationError(message)


def _scattered(graph: HeldGraph, arrays: Arrays, side: str | None) -> WorkerLocal[WorkerResult]:
    """Give the workers their parts of the client's arrays, and return the handle to them."""
    span, cuts, (main, *_) = graph.span(side), graph.worker_bounds(), arrays.values()
    if "tail" in arrays:
        if len(main) and not 0 <= main.min() <= main.max() < len(span):
            raise VerificationError(
                f"a pair has an end that is not one of the {len(span):,} vertices"
            )
        cuts = np.searchsorted(arrays["tail"], cuts).tolist()
    elif len(main) != len(span):
        raise VerificationError(
            f"the result is for {len(main):,} vertices, but the graph has {len(span):,}"
        )
    elif any(margins := (span.start, cuts[-1] - span.stop)):
        arrays = {
            name: np.pad(one, margins, constant_values=-(one.dtype != np.bool_))
            for name, one in arrays.items()
        }
    parts = [{name: one[low:high] for name, one in arrays.items()} for low, high in pairwise(cuts)]
    return graph.team.keep(lambda _, own: WorkerResult(own), Each(parts))


def _check(
    exchange: Exchange,
    shard: Shard,
    ids: Ids,
    verifier: Verifier,
    options: Options,
    span: range,
    values: Values | None,
    result: WorkerResult,
) -> str | None:
    """Return the message of the first violation on any worker, or None."""
    shard = shard.reporting(exchange.reporter("verifying"))
    checker = Checker(exchange, shard, options, span, values or {})
    with shard.device.active():
        verifier.check(checker, result.arrays)
    number, *vertices = min(chain(*exchange.allgather(checker.violations)), default=NO_VIOLATION)
    if not number:
        return None
    names = ChainMap(*exchange.allgather(ids.labels(vertices)))
    return verifier.messages[number - 1].format(*(names[vertex] for vertex in vertices))
