"""Time distgraph's CPU kernels against their peers, and count its rounds on many blocks.

    python scripts/benchmark.py [--scale 20] [peers] [rounds]

The peers come with the extra `benchmark`. Loading is not timed, for either side.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

import distgraph as dg
from distgraph.io._generators import Rmat

REPEATS = 5
JOBS: dict[str, Callable[..., Any]] = {"color": dg.color, "match": dg.match, "mis": dg.mis}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help="peers, rounds (default: both)")
    parser.add_argument("--scale", type=int, default=20)
    args = parser.parse_args()
    for part in args.parts or ("peers", "rounds"):
        {"peers": against_peers, "rounds": count_rounds}[part](Rmat(args.scale))


def against_peers(generator: Rmat) -> None:
    import networkit
    import pyamg.graph

    graphs = [dg.load(generator, device="cpu", threads=threads) for threads in (1, None)]
    (block,) = graphs[0]._shard.get().blocks
    arrays = (block.weights, block.neighbors.astype(np.int32), block.indptr.astype(np.int32))
    matrix = scipy.sparse.csr_array(arrays, shape=(generator.n_vertices,) * 2)
    upper = scipy.sparse.triu(matrix, format="coo")
    network = networkit.Graph(generator.n_vertices, weighted=True)
    network.addEdges((upper.data, (upper.row.astype(np.uint64), upper.col.astype(np.uint64))))

    def suitor() -> Any:
        matcher = networkit.matching.SuitorMatcher(network, sortSuitor=False)
        matcher.run()
        return matcher

    # The peer's call and the size of its answer, then ours.
    contests: dict[str, tuple[Callable[..., Any], ...]] = {
        "match | NetworKit Suitor": (
            suitor,
            lambda matcher: matcher.getMatching().weight(network),
            dg.match,
            lambda matching: matching.weight,
        ),
        "color, natural | PyAMG": (
            partial(pyamg.graph.vertex_coloring, matrix, "MIS"),
            lambda colors: colors.max() + 1,
            partial(dg.color, order="natural"),
            lambda coloring: coloring.n_colors,
        ),
        "mis, natural | PyAMG serial": (
            partial(pyamg.graph.maximal_independent_set, matrix, "serial"),
            np.count_nonzero,
            partial(dg.mis, order="natural"),
            lambda chosen: chosen.size,
        ),
        "mis, degree | PyAMG parallel": (
            partial(pyamg.graph.maximal_independent_set, matrix, "parallel"),
            np.count_nonzero,
            dg.mis,
            lambda chosen: chosen.size,
        ),
    }
    print(f"R-MAT {generator.scale}, {graphs[0].n_edges:,} edges; median of {REPEATS}, in turns\n")
    print(
        "| Job | Peer | Peer, ms | 1 thread, ms | All cores, ms | Speed-up | Peer's result | Ours |"
    )
    print("| --- " * 8 + "|")
    for name, (peer, peer_size, solve, size) in contests.items():
        runs: list[Callable[[], Any]] = [peer, *(partial(solve, graph) for graph in graphs)]
        results = [run() for run in runs]
        for graph, result in zip(graphs, results[1:], strict=True):
            dg.verify(graph, result)
        timings = [[milliseconds(run) for run in runs] for _ in range(REPEATS)]
        theirs, alone, ours = map(statistics.median, zip(*timings, strict=True))
        print(
            f"| {name} | {theirs:.0f} | {alone:.0f} | {ours:.0f} | {theirs / ours:.1f} "
            f"| {peer_size(results[0]):,.0f} | {size(results[2]):,.0f} |"
        )
    print()


def count_rounds(generator: Rmat) -> None:
    path = np.random.default_rng(0).permutation(10**6)
    rising_path = (path[:-1], path[1:], np.arange(1.0, len(path)))
    cases = [(f"R-MAT {generator.scale}", generator, blocks, JOBS) for blocks in (1, 8, 64)]
    print("| Graph | Blocks | Job | Rounds | Edges sent to the coordinator | ms |")
    print("| --- " * 6 + "|")
    for name, data, blocks, jobs in [*cases, ("Rising path", rising_path, 8, {"match": dg.match})]:
        with dg.load(data, blocks=blocks, device="cpu") as graph:
            for job, solve in jobs.items():
                dg.verify(graph, solve(graph))
                stats = solve(graph).stats
                print(
                    f"| {name} | {blocks} | {job} | {stats.rounds} "
                    f"| {stats.window_edges / graph.n_edges:.1%} | {stats.seconds * 1e3:.0f} |"
                )


def milliseconds(run: Callable[[], object]) -> float:
    started = time.perf_counter()
    run()
    return (time.perf_counter() - started) * 1e3


if __name__ == "__main__":
    main()
