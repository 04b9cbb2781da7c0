"""Whole jobs, from file to result. Files go to the system's temporary folder."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import distgraph as dg
from distgraph.io.formats._generators import Grid, Rmat, Uniform

from .timing import status_mib

DISTGRAPH = [sys.executable, "-m", "distgraph"]
REPEATS = 3
PEER_SCRIPT = """
import sys
import networkit, numpy, pandas

edges = pandas.read_csv(sys.argv[1], engine="pyarrow")
codes, ids = pandas.factorize(pandas.concat([edges["source"], edges["target"]]))
sources, targets = codes.astype(numpy.uint64).reshape(2, -1)
kept = sources != targets
graph = networkit.Graph(len(ids), weighted=True)
graph.addEdges((edges["weight"].to_numpy()[kept], (sources[kept], targets[kept])))
matcher = networkit.matching.SuitorMatcher(graph, sortSuitor=False)
matcher.run()
mates = numpy.array(matcher.getMatching().getVector(), numpy.uint64).view(numpy.int64)
lower = numpy.flatnonzero(mates > numpy.arange(len(mates)))
pairs = pandas.DataFrame({"source": ids[lower], "target": ids[mates[lower]]})
pairs.to_csv(sys.argv[2], index=False)
"""


def csv(args: argparse.Namespace) -> None:
    """Time `distgraph match` on a CSV file, against a script of pandas and NetworKit."""
    with tempfile.TemporaryDirectory() as folder:
        against_pandas(Path(folder))


def growth(args: argparse.Namespace) -> None:
    """Measure time and memory on four workers as the graph grows. Needs 16 GB, and 6 GB of disk."""
    with tempfile.TemporaryDirectory() as folder:
        on_four_workers(Path(folder), [8, args.scale + 1, args.scale + 3, args.scale + 5])


def against_pandas(folder: Path) -> None:
    import pandas

    integers, text = folder / "integers.csv", folder / "text.csv"
    # Every edge is drawn by itself, so the rows are in random order.
    run([*DISTGRAPH, "generate", "rmat", "--scale", "20", "-o", integers])
    frame = pandas.read_csv(integers, engine="pyarrow")
    named = {end: "user_" + frame[end].astype(str) for end in ("source", "target")}
    frame.assign(**named).to_csv(text, index=False)
    del frame, named
    print("| Ids | File, MB | pandas and NetworKit, s | distgraph, s | Speed-up |")
    print("| --- " * 5 + "|")
    for edges in (integers, text):
        outputs = folder / "theirs.csv", folder / "ours.csv"
        commands: list[list[str | Path]] = [
            [sys.executable, "-c", PEER_SCRIPT, edges, outputs[0]],
            [*DISTGRAPH, "match", edges, "-o", outputs[1], "--device", "cpu"],
        ]
        timings = [[run(command) for command in commands] for _ in range(1 + REPEATS)]
        theirs, ours = map(statistics.median, zip(*timings[1:], strict=True))
        for output in outputs:
            run([*DISTGRAPH, "verify", edges, output])
        size = edges.stat().st_size / 1e6
        print(f"| {edges.stem} | {size:.0f} | {theirs:.1f} | {ours:.1f} | {theirs / ours:.1f} |")


def on_four_workers(folder: Path, scales: list[int]) -> None:
    print("| Scale | Edges | Load, s | Solve, s | Verify and write, s | ns an edge | Blocks, MiB "
          "| Peak of all, MiB | Peak / blocks | Client's peak, MiB |")  # fmt: skip
    print("| --- " * 10 + "|")
    for scale in [scales[0], *scales]:
        run([*DISTGRAPH, "generate", "rmat", "--scale", str(scale), "-o", folder / "edges.parquet"])
        with subprocess.Popen(
            [sys.executable, "-m", __name__, folder], stdout=subprocess.PIPE
        ) as job:
            peak = peak_of_family(job)
            stats = json.loads(job.communicate()[0])
        if not (folder / "warm").exists():  # The first run may compile kernels.
            (folder / "warm").touch()
            continue
        seconds = stats["load"], stats["solve"], stats["rest"]
        print(
            f"| {scale} | {stats['edges']:,} | {' | '.join(f'{one:.1f}' for one in seconds)} "
            f"| {sum(seconds) / stats['edges'] * 1e9:,.0f} | {stats['bytes'] / 2**20:,.0f} "
            f"| {peak / 2**20:,.0f} | {peak / stats['bytes']:.2f} | {stats['client']:.0f} |",
            flush=True,
        )


def whole_job(folder: Path) -> dict[str, float]:
    with dg.start_cluster(workers=4, device="cpu"):
        started = time.perf_counter()
        graph = dg.load(folder / "edges.parquet")
        loaded, solving = time.perf_counter(), 0.0
        for solve in (dg.color, dg.match, dg.mis):
            result = solve(graph)
            dg.verify(graph, result)
            result.write(folder / "result.csv")
            solving += result.stats.seconds
        return {
            "edges": graph.n_edges,
            "bytes": graph._held.summary.n_bytes,
            "load": loaded - started,
            "solve": solving,
            "rest": time.perf_counter() - loaded - solving,
            "client": status_mib("VmHWM"),
        }


def peak_of_family(job: "subprocess.Popen[bytes]") -> int:
    """Return the largest sampled sum of resident memory over a process and its children."""
    parent, peak = psutil.Process(job.pid), 0
    deadline = time.monotonic() + 3600
    while job.poll() is None:
        if time.monotonic() > deadline:
            job.terminate()
        with suppress(psutil.NoSuchProcess):
            family = [parent, *parent.children(recursive=True)]
            peak = max(peak, sum(process.memory_info().rss for process in family))
        time.sleep(0.1)
    return peak


def ghosts(args: argparse.Namespace) -> None:
    """Measure bytes for each edge and ghosts for each arc, as the number of blocks grows."""
    counts = (1, 8, 64, 512)
    graphs = {
        "R-MAT 20": Rmat(20),
        "Uniform, 10^6 vertices": Uniform(10**6),
        "27-point stencil, 100^3": Grid((100,) * 3, diagonals=True),
    }
    print("Bytes an edge (ghosts an arc)\n")
    print(f"| Graph | {' | '.join(f'{count} blocks' for count in counts)} |")
    print("| --- " * 5 + "|")
    for name, generator in graphs.items():
        summaries = (
            dg.load(generator, blocks=count, device="cpu")._held.summary for count in counts
        )
        cells = (
            f"{one.n_bytes / one.n_edges:.1f} ({one.n_ghosts / one.n_edges / 2:.2f})"
            for one in summaries
        )
        print(f"| {name} | {' | '.join(cells)} |")


def run(command: list[str | Path]) -> float:
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, timeout=3600)
    if done.returncode:
        raise SystemExit(done.stderr)
    return time.perf_counter() - started


if __name__ == "__main__":
    print(json.dumps(whole_job(Path(sys.argv[1]))))
