"""On a GPU: the jobs, every variant, cuSPARSE's csrcolor, and one SpMV as the memory floor."""

import argparse
import ctypes
import importlib.util
import math
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import distgraph as dg
from distgraph.algorithms.coloring._speculative import HEURISTICS
from distgraph.algorithms.matching._options import VARIANTS
from distgraph.cli._main import main
from distgraph.devices._select import why_no_gpu

from . import checks, graphs
from .scaling import JOBS, require_one_answer
from .timing import Check, in_turns, milliseconds, print_table

TILE_SIZES = (4, 16, 64)


def gpu_present(args: argparse.Namespace | None = None) -> None:
    """Fail, with the reason, unless there is a GPU."""
    if obstacle := why_no_gpu():
        raise SystemExit(f"no GPU: {obstacle}")


def gpu(args: argparse.Namespace) -> None:
    """Time the three jobs on a GPU, against one SpMV and the CPU. Try --scale 24."""

    def rows() -> Iterator[list[object]]:
        for case in _cases(args.scale):
            with dg.load(case.data, device="gpu") as own, dg.load(case.data, device="cpu") as cpu:
                floor = spmv_seconds(own)
                for job, solve in JOBS.items():
                    require_one_answer(solve, [cpu, own])
                    seconds, on_cpu = median_seconds(partial(solve, own)), solve(cpu).stats.seconds
                    yield [
                        case.name,
                        own.n_edges,
                        job,
                        seconds * 1e3,
                        seconds / floor,
                        on_cpu * 1e3,
                    ]

    print_table("On one GPU", ["Graph", "Edges", "Job", "ms", "SpMVs", "CPU, ms"], rows())


def gpu_loading(args: argparse.Namespace) -> None:
    """Time whole matchings on a GPU, from its own arrays and from Parquet. Try --scale 24."""
    import cupy
    import pyarrow.parquet as pq

    def whole(data: Any, device: str) -> float:
        return milliseconds(lambda: dg.match(dg.load(data, device=device)).n_pairs)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "edges.parquet")
        main(["generate", "rmat", "--scale", str(args.scale), "-q", "-o", str(path)])
        arrays = tuple(cupy.asarray(column.to_numpy()) for column in pq.read_table(path).columns)
        ways = (arrays, "gpu"), (path, "gpu"), (path, "cpu")
        times = in_turns([partial(whole, *way) for way in ways], 1)
    header = ["The GPU's arrays, ms", "Parquet on the GPU, ms", "Parquet on the CPU, ms"]
    print_table(f"R-MAT {args.scale} to a matching", header, [times])


def variants(args: argparse.Namespace) -> None:
    """Time every Suitor variant, every speculative tile and csrcolor on a GPU."""
    for case in _cases(args.scale):
        with dg.load(case.data, device="gpu") as graph:
            floor = spmv_seconds(graph)
            header = ["Job", "ms", "SpMVs", "Peak, MiB", "Result"]
            title = f"{case.name}: one SpMV takes {floor * 1e3:.2f} ms"
            print_table(title, header, _rows(case, graph, floor))


def gpu_blocks(args: argparse.Namespace) -> None:
    """Time 8 blocks, and 4 Dask workers in this process, on one GPU."""
    import distributed

    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    _share_a_gpu(args, {"8 blocks": nullcontext}, blocks=8)
    start = partial(distributed.Client, n_workers=4, threads_per_worker=1, processes=False, **local)
    _share_a_gpu(args, {"4 workers in one process": start})


def gpu_workers(args: argparse.Namespace) -> None:
    """Time two dask-cuda workers, over TLS and, where it is installed, UCX."""
    protocols = ["tls", "ucx"] if importlib.util.find_spec("distributed_ucxx") else ["tls"]
    _share_a_gpu(args, {name: partial(dg.start_cluster, 2, "gpu", name) for name in protocols})


def _share_a_gpu(
    args: argparse.Namespace, clusters: dict[str, Callable[[], Any]], blocks: int | None = None
) -> None:
    data = _cases(args.scale)[0].data
    with dg.load(data, device="gpu") as alone:
        for name, start in clusters.items():
            with start(), dg.load(data, device="gpu", blocks=blocks) as graph:
                rows = []
                for job, solve in JOBS.items():
                    require_one_answer(solve, [alone, graph])
                    entrants = [
                        partial(milliseconds, partial(solve, one)) for one in (alone, graph)
                    ]
                    rows.append([job, *in_turns(entrants, args.repeats), solve(graph).stats.rounds])
            print_table(f"R-MAT {args.scale}", ["Job", "One block, ms", name, "Rounds"], rows)


def _cases(scale: int) -> list[graphs.Case]:
    """Return R-MAT at this scale, and the other two graphs at a quarter of their usual size."""
    gpu_present()
    return [graphs.generated(scale)[0], *graphs.generated(scale - 2)[1:]]


def spmv_seconds(graph: dg.Graph) -> float:
    """Return the time of one float64 SpMV: about the least that a pass over the arrays can take."""
    import cupy

    if not _has_cusparse():
        return math.nan
    matrix = _on_device(graph)
    vector = cupy.asarray(np.random.default_rng(0).random(graph.n_vertices))
    return median_seconds(lambda: matrix @ vector)


@cache
def _has_cusparse() -> bool:
    """Return whether cuSPARSE is usable. Its absence must not cost us our own timings."""
    import cupy

    try:
        cupy.cuda.device.get_cusparse_handle()
    except (ImportError, RuntimeError) as error:
        print(f"No SpMV and no csrcolor, since cuSPARSE does not start: {error}", file=sys.stderr)
        return False
    return True


def median_seconds(work: Callable[[], object]) -> float:
    import cupy

    spent = []
    for _ in range(6):
        started = time.perf_counter()
        work()
        cupy.cuda.Device().synchronize()
        spent.append(time.perf_counter() - started)
    return statistics.median(spent[1:])


def _rows(case: graphs.Case, graph: dg.Graph, floor: float) -> Iterator[list[object]]:
    """Yield a table row for each variant. Loading is slow, and runs leave no state, so all share
    one.
    """
    import cupy

    pool = cupy.get_default_memory_pool()
    for name, run, check in _entrants(graph):
        pool.free_all_blocks()
        before = pool.total_bytes()
        result = run()
        peak = (pool.total_bytes() - before) / 2**20
        values = result.get() if isinstance(result, cupy.ndarray) else result.local
        seconds = median_seconds(run)
        yield [name, seconds * 1e3, seconds / floor, peak, check(case.matrix, values)]


def _entrants(graph: dg.Graph) -> Iterator[tuple[str, Callable[[], Any], Check]]:
    yield "Set", partial(dg.mis, graph), checks.members
    yield "Colouring", partial(dg.color, graph), checks.colors
    for variant in VARIANTS:
        for per_warp in (4, 8, 16, 32) if variant in ("warp", "queue") else (32,):
            run = partial(_match, graph, variant, per_warp)
            yield f"Matching, {variant}, {per_warp} a warp", run, checks.weight
    tiles = {(name, 16) for name in HEURISTICS} | {("first_fit", size) for size in TILE_SIZES}
    for heuristic, size in sorted(tiles):
        name = f"Speculative, {heuristic}, tiles of {size}"
        yield name, partial(_speculate, graph, heuristic, size), checks.colors
    if _has_cusparse():
        yield "cuSPARSE csrcolor", partial(_csrcolor, _on_device(graph)), checks.colors


def _match(graph: dg.Graph, variant: str, per_warp: int) -> dg.Matching:
    with patch("distgraph.algorithms.matching._variants.VERTICES_PER_WARP", per_warp):
        return dg.match(graph, variant=variant)


def _speculate(graph: dg.Graph, heuristic: str, tile: int) -> dg.Coloring:
    """Return a speculative colouring of one block, whose ends suit any size of tile."""
    with patch("distgraph.graph._tiles.TILE", tile):
        return dg.color(graph, method="speculative", heuristic=heuristic)


def _on_device(graph: dg.Graph) -> Any:
    import cupyx.scipy.sparse

    (block,) = graph._held.shard.get().blocks
    arrays = (block.weights, block.neighbors.view(np.int32), block.indptr.astype(np.int32))
    matrix = cupyx.scipy.sparse.csr_matrix(arrays, shape=(graph.n_vertices,) * 2)
    matrix.has_canonical_format = True
    return matrix


def _csrcolor(matrix: Any) -> Any:
    """Colour with cuSPARSE's csrcolor. CuPy does not wrap it, so call the library directly."""
    import cupy
    import psutil

    handle = ctypes.c_void_p(cupy.cuda.device.get_cusparse_handle())
    paths = (mapping.path for mapping in psutil.Process().memory_maps())
    library = ctypes.CDLL(next(path for path in paths if "libcusparse.so" in path))
    description, info, n_colors = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_int()
    library.cusparseCreateMatDescr(ctypes.byref(description))
    library.cusparseCreateColorInfo(ctypes.byref(info))
    colors, reordering = cupy.empty((2, matrix.shape[0]), np.int32)

    def pointers(*arrays: Any) -> list[ctypes.c_void_p]:
        return [ctypes.c_void_p(array.data.ptr) for array in arrays]

    status = library.cusparseDcsrcolor(
        *(handle, matrix.shape[0], matrix.nnz, description),
        *pointers(matrix.data, matrix.indptr, matrix.indices),
        *(ctypes.byref(ctypes.c_double(1)), ctypes.byref(n_colors)),
        *pointers(colors, reordering),
        info,
    )
    library.cusparseDestroyColorInfo(info)
    library.cusparseDestroyMatDescr(description)
    if status:
        raise SystemExit(f"csrcolor failed with status {status}")
    return colors
