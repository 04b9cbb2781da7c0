"""Zoltan's colouring as the distributed peer. It needs libtrilinos-zoltan-dev and Open MPI."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import distgraph as dg

from . import checks, graphs
from .timing import in_turns, print_table

_INCLUDE = Path("/usr/include/trilinos")


def zoltan(args: argparse.Namespace) -> None:
    """Compare colouring each MPI rank's rows with Zoltan, and its solve with Dask workers'."""
    if not ((_INCLUDE / "zoltan.h").exists() and shutil.which("mpicxx.openmpi")):
        print(
            "\nZoltan is left out: it needs libtrilinos-zoltan-dev, libopenmpi-dev and openmpi-bin"
        )
        return
    cases, rows = graphs.generated(args.scale), []
    with tempfile.TemporaryDirectory() as name:
        folder, source = Path(name), Path(__file__).with_name("zoltan_color.cpp")
        flags = ["-O3", "-std=c++17", f"-I{_INCLUDE}", "-ltrilinos_zoltan", "-o", f"{folder}/color"]
        subprocess.run(["mpicxx.openmpi", source, *flags], check=True, timeout=600)
        for case in cases:
            case.matrix.indptr.tofile(folder / "indptr")
            case.matrix.indices.tofile(folder / "indices")
            with dg.start_cluster(2, "cpu"), dg.load(case.matrix, weight=False, threads=1) as graph:
                own: list[float] = []
                entrants: list[Callable[[], float]] = [
                    lambda: _launch([f"{folder}/color", name])[0],
                    partial(_ours, folder, own),
                    lambda: dg.color(graph).stats.seconds * 1e3,
                ]
                theirs, ours, on_dask = in_turns(entrants, args.repeats)
            their_count, our_count = (
                checks.colors(case.matrix, np.fromfile(folder / colors, np.int32))
                for colors in ("colors", "our_colors")
            )
            solving = statistics.median(own[1:])
            cells = f"{theirs:,.0f} ({their_count})", f"{ours:,.0f} ({our_count})"
            rows.append([case.name, *cells, theirs / ours, solving, on_dask])
    header = ["Zoltan", "Ours", "Speed-up", "Our solve alone", "The solve on two Dask workers"]
    print_table("From two ranks' rows to their colours", ["Graph", *header], rows)


def _ours(folder: Path, solving: list[float]) -> float:
    whole, solve = _launch([sys.executable, "-m", f"{__package__}.rank_color", str(folder)])
    solving.append(solve)
    return whole


def _launch(program: list[str]) -> list[float]:
    """Return, in milliseconds, the times that a program prints when it runs on two ranks."""
    # The ranks talk through shared memory, and the launcher listens on loopback alone.
    local = ["--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    command = ["mpiexec.openmpi", *as_root, *local, "-n", "2", *program]
    env = {**os.environ, "MPI4PY_LIBMPI": "libmpi.so.40"}
    return [
        float(word) * 1e3 for word in subprocess.check_output(command, env=env, timeout=600).split()
    ]
