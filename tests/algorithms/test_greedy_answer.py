"""Every path gives the sequential greedy answer."""

from itertools import combinations
from unittest.mock import patch

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import distgraph as dg
from distgraph.algorithms.coloring._greedy import first_fit
from distgraph.engine._exchange import LocalExchange
from distgraph.engine._run import Run
from distgraph.engine._window import WindowSizes
from distgraph.primitives.order._order import vertex_order
from tests import oracles
from tests.cases import assert_greedy, conditions, drawing, loaded, make_case
from tests.rigging import WINDOWS, emulated_gpu, small_limits, window_of, workers_of


def check(device, window, case):
    with loaded(device, window, **case) as (graph, plain):
        assert_greedy(graph, plain, [case["order"]], case["seed"])


@pytest.mark.parametrize("window", WINDOWS)
@drawing(120)
@given(conditions(150))
def test_on_the_cpu(window, case):
    check("cpu", window, case)


@pytest.mark.emulated
@pytest.mark.parametrize("window", WINDOWS)
@drawing(30)
@given(conditions(70), st.integers(0, 1000))
def test_in_the_emulator(window, case, schedule):
    with emulated_gpu(schedule):
        check("gpu", window, case)


@pytest.mark.gpu
@pytest.mark.parametrize("window", WINDOWS)
@drawing(30)
@given(conditions(100))
def test_on_a_gpu(window, case):
    check("gpu", window, case)


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize(("shape", "weights"), [("hubs", "tied"), ("random", "distinct")])
def test_more_vertices_than_a_grid_has_threads(device, window, shape, weights):
    matrix, keywords, plain = make_case(shape, weights, 1300, seed=1)
    with window_of(WINDOWS[window] and 100):
        assert_greedy(dg.load(matrix, blocks=2, device=device, **keywords), plain, ["degree"])


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("blocks", [1, 2, 7])
def test_equal_hashes_fall_to_the_index(device, window, blocks):
    matrix, _, plain = make_case("random", "tied", 60, seed=blocks)
    ends = matrix.row, matrix.col

    def colliding(ids):
        return np.arange(ids.start, ids.stop, dtype=np.uint64) % np.uint64(2)

    with patch("distgraph.graph._ids.Ids.keys", colliding), window_of(WINDOWS[window]):
        graph = dg.load((*ends, matrix.data), vertices=60, blocks=blocks, device=device)
        assert_greedy(graph, plain._replace(keys=[v % 2 for v in range(60)]))


@pytest.mark.parametrize("blocks", [1, 3])
def test_more_colours_than_a_word_has_bits(device, blocks):
    n = 140
    entries = [(u, v, 1.0) for u, v in combinations(range(n), 2) if (u + v) % 61]
    rows, columns, values = zip(*entries, strict=True)
    graph = dg.load(
        scipy.sparse.coo_array((values, (rows, columns)), (n, n)), blocks=blocks, device=device
    )
    with window_of(500):
        assert dg.color(graph).colors.tolist() == oracles.color(oracles.plain(n, entries))


def test_a_hub_among_more_colours_than_its_palette(device):
    """No clique this large fits a test, so the leaves are given their colours."""
    leaves = np.arange(9000)
    graph = dg.load((leaves, np.full_like(leaves, 9000)), blocks=2, device=device)
    shard = graph._held.shard.get()
    given_colors = np.append(np.where(leaves < 8500, leaves, leaves + 1), -1).astype(np.int32)
    colors = shard.device.put(given_colors)[shard.indices()]
    run = Run(LocalExchange(), shard, 2, WindowSizes(0, 0))
    # The hub is the earliest vertex, so it has to heed the colours of later ones.
    first_fit(run, vertex_order(shard, "degree", 0, highest_first=True), colors)
    assert shard.device.get(colors)[-1] == 8500


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize(
    "ids", [lambda v: 7919 * v - 2**40, lambda v: f"é{v * 37 % 101}"], ids=["integer", "text"]
)
def test_ties_are_broken_by_the_ids(device, workers, ids):
    matrix, _, _ = make_case("random", "tied", 60, seed=3)
    sources, targets = ([ids(v) for v in ends.tolist()] for ends in (matrix.row, matrix.col))
    names = sorted({*sources, *targets})
    entries = zip(
        map(names.index, sources), map(names.index, targets), matrix.data.tolist(), strict=True
    )
    plain = oracles.plain(len(names), entries, [oracles.key_of(name) for name in names])
    with workers_of(workers):
        graph = dg.load((sources, targets, matrix.data), blocks=4, device=device)
    assert graph.ids.tolist() == names
    assert_greedy(graph, plain, seed=5)


@pytest.mark.parametrize("blocks", [1, 2])
@pytest.mark.parametrize("shape", ["hubs", "random", "grid"])
def test_threads_that_really_overlap(shape, blocks):
    matrix, _, plain = make_case(shape, "tied", 30_000, seed=4)
    with small_limits():
        graph = dg.load(matrix, blocks=blocks, threads=4, device="cpu")
        expected = oracles.color(plain), oracles.mis(plain)
        for _ in range(20):
            assert (dg.color(graph).colors.tolist(), dg.mis(graph).mask.tolist()) == expected


def test_a_graph_with_no_vertices(device):
    graph = dg.load(scipy.sparse.coo_array((0, 0)), blocks=3, device=device)
    assert_greedy(graph, oracles.plain(0, []))
    assert dg.color(graph).n_colors == 0


def test_an_unrelated_edge_changes_no_other_choice():
    matrix, _, _ = make_case("random", "none", 200, seed=2)
    ends = [[f"doc{v}" for v in side.tolist()] for side in (matrix.row, matrix.col)]
    with_more = (["a", *ends[0]], ["b", *ends[1]])
    assert dg.mis(with_more).mask[2:].tolist() == dg.mis(tuple(ends)).mask.tolist()
    assert (dg.match(with_more).pairs[1:] - 2).tolist() == dg.match(tuple(ends)).pairs.tolist()


def test_the_hashes_are_pinned():
    """The tests above compare the product with the oracles, and this one pins the oracles."""
    assert oracles.splitmix64(0) == 0xE220A8397B1DCDAF
    assert oracles.key_of("a") == 0xAF63DC4C8601EC8C
    assert oracles.vertex_hash(0, 0) == 0xA706DD2F
    assert oracles.edge_hash(0, 1) == 0x514E28B7
