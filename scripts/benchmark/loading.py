"""Whole jobs, from file to result. Files go to the system's temporary folder."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import distgraph as dg

from . import graphs
from .timing import print_table

DISTGRAPH = [sys.executable, "-m", "distgraph"]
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
    header = ["Ids", "Rows", "File, MB", "The script, s", "distgraph, s", "Speed-up"]
    with tempfile.TemporaryDirectory() as folder:
        print_table("Whole processes", header, _against_pandas(Path(folder), args))


def _against_pandas(folder: Path, args: argparse.Namespace) -> Iterator[list[object]]:
    import pandas

    integers, text = folder / "Integers.csv", folder / "Text.csv"
    # Every edge is drawn by itself, so the rows are in random order.
    run([*DISTGRAPH, "generate", "rmat", "--scale", str(args.scale), "-o", integers])
    frame = pandas.read_csv(integers, engine="pyarrow")
    named = {end: "user_" + frame[end].astype(str) for end in ("source", "target")}
    frame.assign(**named).to_csv(text, index=False)
    n_rows = len(frame)
    del frame, named
    for edges in (integers, text):
        outputs = folder / "theirs.csv", folder / "ours.csv"
        commands: list[list[str | Path]] = [
            [sys.executable, "-c", PEER_SCRIPT, edges, outputs[0]],
            [*DISTGRAPH, "match", edges, "-o", outputs[1], "--device", "cpu"],
        ]
        run(commands[1])  # The first run may compile kernels.
        timings = [[run(command) for command in commands] for _ in range(args.repeats)]
        theirs, ours = map(statistics.median, zip(*timings, strict=True))
        for output in outputs:
            run([*DISTGRAPH, "verify", edges, output])
        yield [edges.stem, n_rows, round(edges.stat().st_size / 1e6), theirs, ours, theirs / ours]


def ghosts(args: argparse.Namespace) -> None:
    """Measure bytes for each edge and ghosts for each arc, as the number of blocks grows."""
    counts, rows = (1, 8, 64, 512), []
    for case in graphs.generated(args.scale):
        with tempfile.TemporaryDirectory() as folder:
            dg.load(case.data, device="cpu").save(store := Path(folder, "graph.dg"))
            info = [*DISTGRAPH, "info", str(store), "--device", "cpu", "-q", "--json", "--blocks"]
            facts = [json.loads(subprocess.check_output([*info, str(n)])) for n in counts]
        cells = (
            f"{one['bytes'] / one['edges']:.1f} ({one['ghosts'] / one['edges'] / 2:.2f})"
            for one in facts
        )
        rows.append([case.name, *cells])
    header = ["Graph", "1 block", *(f"{count} blocks" for count in counts[1:])]
    print_table("Bytes an edge (ghosts an arc)", header, rows)


def run(command: list[str | Path]) -> float:
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, timeout=3600)
    if done.returncode:
        raise SystemExit(done.stderr)
    return time.perf_counter() - started
