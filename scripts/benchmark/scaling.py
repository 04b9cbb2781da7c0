"""How the time changes with workers and threads."""

import argparse
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import distgraph as dg
from distgraph.devices._threads import available_cores

from . import graphs
from .loading import DISTGRAPH, run
from .speed import DEFAULT_JOBS
from .timing import in_turns, milliseconds, print_table

JOBS: dict[str, Callable[..., Any]] = {job: duel.solve for job, duel in DEFAULT_JOBS.items()}


def cores(args: argparse.Namespace) -> None:
    """Measure strong scaling on the local cores: one-thread workers, and threads in one process."""
    data = graphs.generated(args.scale)[1].data
    alone = dg.load(data, threads=1, device="cpu")
    counts = [2**power for power in range(1, available_cores().bit_length())]

    def speed_ups(graph: dg.Graph) -> list[float]:
        ratios = []
        for solve in JOBS.values():
            require_one_answer(solve, [alone, graph])
            entrants = [partial(milliseconds, partial(solve, one)) for one in (alone, graph)]
            base, own = in_turns(entrants, args.repeats)
            ratios.append(base / own)
        return ratios

    def row(kind: str, count: int) -> list[object]:
        with ExitStack() as stack:
            if kind == "workers":
                stack.enter_context(dg.start_cluster(count, "cpu"))
            graph = dg.load(data, threads=1 if kind == "workers" else count, device="cpu")
            return [f"{count} {kind}", *speed_ups(stack.enter_context(graph))]

    rows = (row(kind, count) for kind in ("workers", "threads") for count in counts)
    print_table(
        f"Speed-up over one thread, on {data.n_vertices:,} vertices", ["Run on", *JOBS], rows
    )


def two_workers(args: argparse.Namespace) -> None:
    """Time Parquet to a written matching, and a client's matrix, on one thread and two workers."""
    scale, matrix = args.scale + 2, graphs.generated(args.scale)[0].matrix
    with tempfile.TemporaryDirectory() as folder, dg.start_cluster(2, "cpu") as client:
        edges = Path(folder, "edges.parquet")
        # Every edge is drawn by itself, so the rows are in random order.
        run([*DISTGRAPH, "generate", "rmat", "--scale", str(scale), "-o", edges])

        def from_file(**where: Any) -> None:
            dg.match(dg.load(edges, **where)).write(Path(folder, "pairs.parquet"))

        def from_client(**where: Any) -> object:
            return dg.match(dg.load(matrix, **where)).mate

        jobs = {
            f"Parquet of R-MAT {scale} to a written matching": from_file,
            f"A client's matrix of R-MAT {args.scale} to an array of mates": from_client,
        }
        rows = []
        for name, job in jobs.items():
            calls = (partial(job, client=one, threads=1, device="cpu") for one in (False, client))
            alone, together = in_turns([partial(milliseconds, one) for one in calls], args.repeats)
            rows.append([name, alone, together, alone / together])
    print_table("Over TLS", ["Work", "One thread, ms", "Two workers, ms", "Speed-up"], rows)


def require_one_answer(solve: Callable[..., Any], loaded: list[dg.Graph]) -> None:
    """Verify the first graph's result, and exit unless the others give the same."""
    expected = solve(loaded[0])
    dg.verify(loaded[0], expected)
    if not all(np.array_equal(solve(graph).local, expected.local) for graph in loaded[1:]):
        raise SystemExit("two ways of running one job gave different results")
