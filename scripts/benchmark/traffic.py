"""What many workers send each other. They are threads here, so nothing is timed."""

import argparse
from collections import Counter
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import distgraph as dg
from distgraph.engine._exchange import Exchange
from distgraph.io.formats._generators import Rmat

from .memory import table_of
from .timing import print_table

N_WORKERS = 64


def traffic(args: argparse.Namespace) -> None:
    """Count the messages, steps and bytes of a load and of each job on 64 workers."""
    from tests.rigging import workers_of
    from tests.thread_team import _QueueExchange

    counts: Counter[str] = Counter()
    send, step = _QueueExchange.send, Exchange.sparse_all_to_all

    def sending(exchange: Any, worker: int, message: Any) -> None:
        counts["messages"] += worker != exchange.worker
        send(exchange, worker, message)

    def stepping(exchange: Exchange, arrays: dict[int, Any], header: Any) -> Any:
        others = (one for to, one in arrays.items() if to != exchange.worker)
        counts.update(steps=exchange.worker == 0, bytes=sum(one.nbytes for one in others))
        return step(exchange, arrays, header)

    def counted(name: str, work: Callable[..., Any], *given: Any, **keywords: Any) -> Any:
        counts.clear()
        result = work(*given, **keywords)
        found[name] = counts.copy()
        return result

    found: dict[str, Counter[str]] = {}
    with (
        workers_of(N_WORKERS),
        patch.object(_QueueExchange, "send", sending),
        patch.object(_QueueExchange, "sparse_all_to_all", stepping),
    ):
        graph = counted("Load", dg.load, table_of(Rmat(args.scale - 2)), device="cpu")
        for name, solve in (("Colouring", dg.color), ("Matching", dg.match), ("Set", dg.mis)):
            counted(name, solve, graph)
    rows = (
        [name, own["messages"], own["steps"], own["bytes"] / graph.n_edges]
        for name, own in found.items()
    )
    header = ["Work", "Messages", "Steps", "Bytes an edge"]
    print_table(f"R-MAT {args.scale - 2} on {N_WORKERS} workers", header, rows)
