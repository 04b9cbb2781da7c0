"""Whole jobs on graphs that do not fit: their time, peak memory and disk."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

import distgraph as dg
from distgraph.io.formats._generators import Rmat

from .memory import in_new_process
from .timing import print_table, status_mib

JOBS: dict[str, Callable[..., Any]] = {"Colouring": dg.color, "Matching": dg.match, "Set": dg.mis}
SHARES = (0.6, 0.4, 0.3)
"""The memory that is left free, as shares of the peak with all of it."""
PLOT = Path(__file__).resolve().parents[2] / "docs/images/past_memory.png"
_HELD_AT_ONCE = 32 << 20


class Cost(NamedTuple):
    seconds: float
    peak_gib: float
    disk_gib: float


def past_memory(args: argparse.Namespace) -> None:
    """Time each job from Parquet to Parquet, as less and less of the machine's memory is free."""
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.parquet"), Path(folder, "large.parquet")
        for scale, path in ((12, small), (args.scale + 5, large)):
            generate = "generate", "rmat", "--scale", str(scale), "--no-weight", "-q", "-o", path
            subprocess.run([sys.executable, "-m", "distgraph", *generate], check=True)
        for job in JOBS:  # This compiles the kernels.
            _solve(job, small, memory=1)
        costs = {psutil.virtual_memory().available / 2**30: _costs(large)}
        peak = max(cost.peak_gib for own in costs.values() for cost in own)
        for share in SHARES:
            with _leaving(share * peak * 2**30):
                costs[share * peak] = _costs(large)
    rows = [
        [f"{free:.1f}", *(one.seconds for one in own), *map("{:.1f}".format, np.max(own, 0)[1:])]
        for free, own in costs.items()
    ]
    header = ["Free memory, GiB", *(f"{job}, s" for job in JOBS), "Peak, GiB", "Disk, GiB"]
    print_table(f"R-MAT {args.scale + 5}, with loading and writing", header, rows)
    if args.update_docs:
        _plot(costs)


def largest(args: argparse.Namespace) -> None:
    """Take R-MAT from its generator to a verified colouring and set. It needs 40 GiB of disk."""
    scale = args.scale + 8
    (n_edges, *seconds), cost = _measured(_generate_and_solve, scale)
    header = ["Graph", "Edges", "Load, s", "Colouring, s", "Set, s", "Verifying both, s"]
    row = [f"R-MAT {scale}", n_edges, *seconds, *cost[1:]]
    print_table("The largest graph", [*header, "Peak, GiB", "Disk, GiB"], [row])


def _costs(path: Path) -> list[Cost]:
    return [_measured(_solve, job, path)[1] for job in JOBS]


def _solve(job: str, path: Path, memory: int | None = None) -> None:
    JOBS[job](dg.load(path, device="cpu", memory=memory)).write(path.with_name("result.parquet"))


def _generate_and_solve(scale: int) -> list[float]:
    def timed(step: str, work: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        started = time.perf_counter()
        result = work(*args, **keywords)
        seconds[step] += time.perf_counter() - started
        return result

    seconds = dict.fromkeys(("load", "Colouring", "Set", "verify"), 0.0)
    graph = timed("load", dg.load, Rmat(scale, weighted=False), device="cpu")
    for job in ("Colouring", "Set"):
        timed("verify", dg.verify, graph, timed(job, JOBS[job], graph))
    return [graph.n_edges, *seconds.values()]


def _measured(function: Callable[..., Any], *args: Any) -> tuple[Any, Cost]:
    """Return what a function does in a new process, and its cost. The disk's use is polled."""
    before = most = shutil.disk_usage(tempfile.gettempdir()).used
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(in_new_process, _timed, function, *args)
        while not wait([running], 0.25).done:
            most = max(most, shutil.disk_usage(tempfile.gettempdir()).used)
    result, seconds, peak_mib = running.result()
    return result, Cost(seconds, peak_mib / 1024, (most - before) / 2**30)


def _timed(function: Callable[..., Any], *args: Any) -> tuple[Any, float, float]:
    started = time.perf_counter()
    return function(*args), time.perf_counter() - started, status_mib("VmHWM")


@contextmanager
def _leaving(n_bytes: float) -> Iterator[None]:
    """Hold all memory but so many bytes. A limit on the job alone would leave it the page cache."""
    held = []
    while psutil.virtual_memory().available > n_bytes + _HELD_AT_ONCE:
        held.append(np.ones(_HELD_AT_ONCE, np.uint8))
    yield


def _plot(costs: dict[float, list[Cost]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for at, job in enumerate(JOBS):
        axes.plot([*costs], [own[at].seconds for own in costs.values()], marker="o", label=job)
    axes.set(xscale="log", xlabel="Free memory, GiB", ylabel="Seconds, with loading", ylim=0)
    axes.set_xticks([*costs], [f"{free:.1f}" for free in costs])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(PLOT, dpi=120)
