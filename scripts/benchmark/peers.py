"""Other libraries as entrants: the extra `benchmark`, and libcolpack-dev."""

import ctypes
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from .graphs import Case
from .timing import Trial


@contextmanager
def networkit_suitor(case: Case) -> Iterator[Trial]:
    graph = networkit_graph(case.upper)
    yield Trial(partial(suitor_on, graph), networkit_mates)


def networkit_graph(upper: scipy.sparse.coo_array) -> Any:
    """Return NetworKit's graph of a matrix's upper triangle."""
    import networkit

    graph = networkit.Graph(upper.shape[0], weighted=True)
    graph.addEdges((upper.data, (upper.row.astype(np.uint64), upper.col.astype(np.uint64))))
    return graph


def suitor_on(graph: Any) -> Any:
    """Return NetworKit's matcher, after its run."""
    import networkit

    # The default, sortSuitor=True, needs rows that are sorted by weight beforehand.
    return networkit.matching.SuitorMatcher(graph, sortSuitor=False).run()


def networkit_mates(matcher: Any) -> Any:
    """Return each vertex's mate, or -1."""
    return np.array(matcher.getMatching().getVector(), np.uint64).view(np.int64)


@contextmanager
def _pyamg(function: str, method: str, case: Case) -> Iterator[Trial]:
    import pyamg.graph

    yield Trial(partial(getattr(pyamg.graph, function), case.matrix, method))


@contextmanager
def _native(job: str, order: bytes, case: Case) -> Iterator[Trial]:
    library, matrix = _native_library(), case.matrix
    load = getattr(library, f"load_{job}")
    load.restype = ctypes.c_void_p
    arrays = (matrix.indptr, matrix.indices)
    peer = ctypes.c_void_p(load(*matrix.shape, *(array.ctypes for array in arrays)))

    def values(_: Any) -> Any:
        found = np.full(matrix.shape[1], -1, np.int32)
        library.read_values(peer, found.ctypes)
        return found

    try:
        yield Trial(partial(library.run_peer, peer, order), values)
    finally:
        library.free_peer(peer)


@cache
def _native_library() -> ctypes.CDLL:
    source = Path(__file__).with_name("native_peers.cpp")
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "peers.so")
        flags = ["-std=c++17", "-O3", "-shared", "-fPIC", "-fopenmp", "-lColPack"]
        subprocess.run(["g++", source, *flags, "-o", library], check=True, timeout=600)
        loaded = ctypes.CDLL(str(library))
    loaded.omp_set_num_threads(1)  # With threads, ColPack's number of colours varies.
    return loaded


pyamg_coloring = partial(_pyamg, "vertex_coloring", "MIS")
pyamg_serial_set = partial(_pyamg, "maximal_independent_set", "serial")
pyamg_parallel_set = partial(_pyamg, "maximal_independent_set", "parallel")
colpack_largest_first = partial(_native, "coloring", b"LARGEST_FIRST")
colpack_stars = partial(_native, "star_coloring", b"LARGEST_FIRST")
colpack_columns_natural = partial(_native, "column_coloring", b"NATURAL")
colpack_columns_largest_first = partial(_native, "column_coloring", b"LARGEST_FIRST")
