"""The memory that whole commands take, against what `info --estimate` says."""

import argparse
import io
import json
import multiprocessing
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import distgraph as dg
from distgraph.cli._main import main
from distgraph.devices._memory import release_freed
from distgraph.io.formats._generators import Generator, Grid, Rmat, Uniform

from .timing import print_table, settled_mib, status_mib

JOBS = (
    "color",
    "color --effort best",
    "match",
    "match --effort best",
    "mis",
    "mis --effort best",
    "mis --distance 2 --assign",
)
GRAPHS = ("R-MAT", "Mesh", "Star", "Long ids")


def memory(args: argparse.Namespace) -> None:
    """Measure the estimate over the peak, from a file to a file, as the range over the jobs."""
    header = ["Graph", "Entries", "One worker", "Two workers"]
    print_table("The estimate / the peak", header, _rows(2 ** (args.scale + 2)))


def _rows(n_entries: int) -> Iterator[list[Any]]:
    for graph in GRAPHS:
        with tempfile.TemporaryDirectory() as folder:
            small, large = Path(folder, "small.parquet"), Path(folder, "large.parquet")
            write_graph(graph, 1 << 15, small)
            row: list[Any] = [graph, write_graph(graph, n_entries, large)]
            for n_workers in (1, 2):
                found = in_new_process(measure, small, large, JOBS, n_workers)
                ratios = [said / max(peak, 1) for said, peak in found]
                row.append(f"{min(ratios):.2f} to {max(ratios):.2f}")
        yield row


def in_new_process(function: Any, *args: Any) -> Any:
    """Return ``function(*args)`` from a process whose allocators hold nothing of this one's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def write_graph(kind: str, n_entries: int, path: Path) -> int:
    """Write a weighted graph of about so many entries as Parquet, and return their number."""
    if kind == "Star":
        leaves = np.arange(1, n_entries + 1)
        table = pa.table({"source": leaves * 0, "target": leaves, "weight": 1 / leaves})
    elif kind == "Long ids":
        table = table_of(Uniform(n_entries // 64, 8))
        for at, name in enumerate(("source", "target")):
            ids = pc.utf8_lpad(table[name].cast(pa.large_string()), 200, "x")
            table = table.set_column(at, name, ids)
    elif kind == "Mesh":
        table = table_of(Grid((round((n_entries / 2) ** 0.5),) * 2))
    else:
        scale = (n_entries // 16).bit_length() - 1
        table = table_of(Rmat(scale, n_entries >> scale))
    pq.write_table(table, path, row_group_size=max(len(table) // 16, 1 << 12))
    return len(table)


def measure(small: Path, large: Path, jobs: list[str], n_workers: int) -> list[tuple[float, float]]:
    """Return each job's estimate and the largest growth of any worker, in MiB.

    A run on the small file loads the job's code first.
    """
    found = []
    with dg.start_cluster(n_workers, "cpu") if n_workers > 1 else nullcontext() as client:
        on_each = client.run if client else lambda function, *args: {"": function(*args)}
        for name, *flags in map(str.split, jobs):
            solve = [*flags, "--device", "cpu", "-q", "-o", f"{large.parent}/out.csv"]
            with patch("distgraph.cli._options._client_for", lambda _: nullcontext(client)):
                _output(name, small, *solve)
                before = on_each(_settled)
                _output(name, large, *solve)
            peak = max(mib - before[one] for one, mib in on_each(status_mib, "VmHWM").items())
            estimate = "--estimate", "--job", name, "--workers", n_workers, "--json"
            keys = json.loads(_output("info", large, *flags, *estimate))
            found.append((keys["bytes_per_worker"]["peak"] / 2**20, peak))
    return found


def _settled() -> float:
    release_freed()
    return settled_mib()


def table_of(generator: Generator) -> pa.Table:
    return pa.concat_tables(map(generator.table, range(generator.n_chunks)))


def _output(*words: object) -> str:
    with redirect_stdout(text := io.StringIO()):
        if main([*map(str, words)]):
            raise RuntimeError(f"{words} failed")
    return text.getvalue()
