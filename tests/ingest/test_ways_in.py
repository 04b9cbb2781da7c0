"""The direct way, the general way and the GPU's way all build the same graph."""

import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import distgraph as dg
from distgraph.ingest import _from_source
from tests.contents import edges_of, read
from tests.rigging import emulated_gpu, settings_of, small_limits, workers_of

FLAWS = ("none", "an entry", "a weight", "unsorted", "repeats", "empty", "a zero's sign", "NaN")


def matrix_with(flaw, n, seed, diagonal):
    """Return a CSR matrix that is symmetric, but for one flaw."""
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.integers(-1, 5, (n, n)) * (rng.random((n, n)) < 0.3), 1).astype(float)
    upper[0, n - 1] = upper[0, 1] = 7
    dense = upper + upper.T + np.diag(rng.random(n) < diagonal)
    dense[0, n - 1] = {"an entry": 0, "a weight": np.nextafter(7, 8), "NaN": np.nan}.get(flaw, 7)
    matrix = scipy.sparse.csr_array(dense * (flaw != "empty"))
    last = matrix.indptr[1] - 1
    if flaw == "unsorted":
        for array in (matrix.indices, matrix.data):
            array[[last - 1, last]] = array[[last, last - 1]]
    elif flaw == "repeats":
        arrays = (np.insert(one, last, one[last]) for one in (matrix.data, matrix.indices))
        matrix = scipy.sparse.csr_array((*arrays, matrix.indptr + (np.arange(n + 1) > 0)), (n, n))
    elif flaw == "a zero's sign":
        matrix.data[last], matrix.data[matrix.indptr[n - 1]] = 0.0, -0.0
    return matrix


def contents(graph):
    notes = graph._held.summary.notes
    counts = notes.loops, notes.repeats, [one.code for one in notes.doubts]
    return graph.ids.tolist(), edges_of(graph), graph._held.summary.max_degree, counts


def load_counting(*args, **keywords):
    """Return a graph, and the device on which its edges were sorted, if they were."""
    with patch.object(_from_source, "merge_rows", wraps=_from_source.merge_rows) as merge:
        graph = dg.load(*args, **keywords)
    return graph, merge.call_args and merge.call_args.args[1].name


@settings(max_examples=25)
@given(
    st.integers(3, 60),
    st.integers(0, 999),
    st.sampled_from([0, 0.5, 1]),
    st.integers(1, 3),
    st.none() | st.integers(1, 5),
    st.sampled_from([{}, {"weight": False}, {"absolute": True}]),
)
@pytest.mark.parametrize("flaw", FLAWS)
def test_every_way_gives_the_same_graph(device, flaw, n, seed, diagonal, workers, blocks, options):
    matrix = matrix_with(flaw, n, seed, diagonal)
    matrix = matrix.T if seed % 2 else matrix
    arrays = [one.copy() for one in (matrix.indptr, matrix.indices, matrix.data)]
    expected = contents(dg.load(matrix.tocoo(), device="cpu", **options))
    with workers_of(workers), small_limits():
        graph, sorted_on = load_counting(matrix, device=device, blocks=blocks, **options)
        general, built_on = load_counting(matrix.tocoo(), device=device, blocks=blocks, **options)
    is_symmetric = flaw in ("none", "a zero's sign", *["a weight", "NaN"] * ("weight" in options))
    assert (sorted_on, built_on) == (None if is_symmetric else device, device)
    assert contents(graph) == contents(general) == expected
    assert graph._held.summary.fingerprint == general._held.summary.fingerprint
    for before, after in zip(arrays, (matrix.indptr, matrix.indices, matrix.data), strict=True):
        assert before.tobytes() == after.tobytes()


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8, np.bool_])
@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_changing_a_matrix_later_leaves_its_graph(dtype, index):
    matrix = matrix_with("none", 40, 0, diagonal=0).astype(dtype)
    matrix.indices, matrix.indptr = matrix.indices.astype(index), matrix.indptr.astype(index)
    expected = contents(dg.load(matrix.tocoo(), device="cpu"))
    graph, sorted_on = load_counting(matrix, device="cpu")
    for array in (matrix.indptr, matrix.indices, matrix.data):
        array[:] = 0
    assert (sorted_on, contents(graph)) == (None, expected)


@pytest.mark.parametrize("array", ["indptr", "indices"])
@pytest.mark.parametrize("value", [-5, 10**6])
def test_a_damaged_matrix_is_refused(array, value):
    matrix = matrix_with("none", 40, 0, diagonal=1)
    getattr(matrix, array)[30] = value
    with pytest.raises(dg.InputError, match="is damaged"):
        dg.load(matrix, device="cpu")


ID_RANGES = {
    "consecutive": (0, 30, np.int32),
    "with gaps": (-500, 500, np.int64),
    "hashed": (-(2**63), 2**63, np.int64),
    "unsigned": (0, 2**64, np.uint64),
}


@pytest.mark.parametrize("ids", ID_RANGES)
@pytest.mark.parametrize("workers", [1, 3])
def test_ids_of_any_range_from_arrays_and_from_text(device, tmp_path, ids, workers):
    rng, (low, high, dtype) = np.random.default_rng(0), ID_RANGES[ids]
    names = np.append(rng.integers(low, high, 200, dtype), np.array([low, high - 1], dtype))
    sources, targets = np.append(rng.choice(names, (2, 900)), [names, names[::-1]], axis=1)
    weights, expected = rng.integers(-2, 9, len(sources)) / 2, {}
    rows = [*zip(sources.tolist(), targets.tolist(), weights.tolist(), strict=True)]
    for one, other, weight in sorted(rows, key=lambda row: row[2]):
        if one != other:
            expected[min(one, other), max(one, other)] = weight
    few_keys = settings_of(
        {"ingest._ranking._KEYS_PER_THREAD": 50, "io.tables._values.BATCH_ROWS": 200}
    )
    with workers_of(workers), small_limits(), few_keys:
        graph = dg.load((sources, targets, weights), device=device, blocks=4)
        from_text = read(tmp_path, "".join(f"{u},{v},{w}\n" for u, v, w in rows))
    assert (graph.ids.tolist(), edges_of(graph)) == (sorted({*names.tolist()}), expected)
    assert contents(graph) == contents(from_text)


@pytest.mark.parametrize("other", [2**64, 2 * 10**19, 10**20, -(2**63) - 1, -1])
def test_integers_that_share_no_type_are_text(tmp_path, other):
    assert read(tmp_path, f"{2**64 - 1},{other}\n").ids.tolist() == sorted(
        map(str, [2**64 - 1, other])
    )


@pytest.mark.emulated
def test_arrays_on_the_gpu_do_not_visit_the_host():
    rng = np.random.default_rng(0)
    edges, priority = (*rng.integers(0, 2000, (2, 40_000)), rng.random(40_000)), rng.random(2000)
    with emulated_gpu() as cupy:
        *arrays, ranks = map(cupy.asarray, (*edges, priority))
        cupy.uploaded_bytes = 0
        graph = dg.load(tuple(arrays), blocks=3)
        assert cupy.uploaded_bytes + cupy.downloaded_bytes < 0.25 * graph.n_edges
        cupy.uploaded_bytes = cupy.downloaded_bytes = 0
        with patch("distgraph.engine._run.Run.settle"):
            dg.mis(graph, distance=2, priority=ranks)
        assert cupy.uploaded_bytes + cupy.downloaded_bytes < graph.n_vertices
        on_host = dg.load(edges, device="cpu")
        assert contents(graph) == contents(on_host)
        chosen = dg.mis(graph, priority=ranks).mask
    assert chosen.tolist() == dg.mis(on_host, priority=priority).mask.tolist()


@pytest.mark.emulated
@pytest.mark.parametrize(("n_columns", "blocks"), [(2, 1), (3, 1), (2, 4), (3, 4)])
def test_building_on_the_gpu_takes_under_twice_the_blocks(n_columns, blocks):
    rng = np.random.default_rng(0)
    edges = (*rng.integers(0, 50_000, (2, 800_000)), rng.random(800_000))[:n_columns]
    with emulated_gpu() as cupy, settings_of({"devices._segments.SHORTEST_PIECE": 1024}):
        arrays = tuple(map(cupy.asarray, edges))
        dg.load(tuple(array[:99] for array in arrays))
        tracemalloc.start()
        try:
            graph = dg.load(arrays, blocks=blocks)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert 1 < peak / graph._held.summary.n_bytes < 2


@pytest.mark.emulated
def test_a_gpu_without_room_to_build_gets_blocks_from_the_host():
    edges = tuple(np.random.default_rng(0).integers(0, 500, (2, 20_000)))
    expected = dg.load(edges, device="cpu")
    with emulated_gpu() as cupy:
        cupy.cuda.runtime.memGetInfo = lambda: (expected._held.summary.n_bytes * 3 // 2, 2**30)
        graph, built_on = load_counting(tuple(map(cupy.asarray, edges)))
        assert (built_on, graph._held.summary.device) == ("cpu", "gpu")
        assert contents(graph) == contents(expected)


def test_client_false_stays_in_this_process(cluster):
    with patch("distributed.default_client", lambda: cluster):
        workers = [dg.mis(dg.load(([0], [1]), client=one)).stats.workers for one in (None, False)]
    assert workers == [3, 1]
