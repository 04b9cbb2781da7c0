"""Rounds, windows and blocks."""

from unittest.mock import patch

import numpy as np
import pytest

import distgraph as dg
from distgraph.engine._exchange import Exchange
from distgraph.engine._window import WindowSizes, default_window
from distgraph.io.formats._generators import Rmat, Uniform
from tests.cases import assert_greedy, make_case
from tests.rigging import emulated_gpu, settings_of, window_of, workers_of


@pytest.mark.slow
def test_a_skewed_graph_on_many_blocks_takes_few_rounds():
    with dg.load(Rmat(scale=20), blocks=64, device="cpu") as graph:
        for solve, most_rounds in ((dg.color, 60), (dg.match, 60), (dg.mis, 20)):
            result = solve(graph)
            dg.verify(graph, result)
            assert result.stats.rounds <= most_rounds
            assert result.stats.window_edges <= graph.n_edges / 10


def test_the_window_resolves_a_chain_across_blocks():
    path = np.random.default_rng(0).permutation(10**6)
    graph = dg.load((path[:-1], path[1:], np.arange(1.0, 10**6)), blocks=8, device="cpu")
    matching = dg.match(graph)
    assert matching.stats.rounds <= 100
    assert np.array_equal(matching.mate[path[0::2]], path[1::2])


def test_without_the_window_nothing_is_sent_and_a_chain_takes_many_rounds():
    path = np.random.default_rng(0).permutation(200)
    graph = dg.load((path[:-1], path[1:], np.arange(1.0, 200)), blocks=8, device="cpu")
    with window_of(0):
        stats = dg.match(graph).stats
    assert (stats.window_edges, stats.rounds > 50) == (0, True)
    assert dg.match(graph).stats.rounds == 2


@pytest.mark.parametrize("solve", [dg.match, dg.color, dg.mis])
def test_the_window_grows_so_that_a_longer_chain_takes_few_more_rounds(solve):
    def rounds(n):
        path = np.random.default_rng(0).permutation(n)
        graph = dg.load((path[:-1], path[1:], np.arange(1.0, n)), blocks=8, device="cpu")
        options = {} if solve is dg.match else {"priority": np.argsort(path)}
        with settings_of({"api._dispatch.default_window": lambda m, _: WindowSizes(64, m // 4)}):
            result = solve(graph, **options)
        dg.verify(graph, result)
        return result.stats.rounds

    assert rounds(50_000) < 2 * rounds(5_000)


@pytest.mark.parametrize("blocks", [1, 8])
def test_a_clique_in_which_all_want_the_same_mate(blocks):
    """The window stays small, since each pair that it matches eliminates the rest of two rows."""
    u, v = np.triu_indices(2000, 1)
    matching = dg.match(dg.load((u, v, 1.0 * u + v), blocks=blocks, device="cpu"))
    assert np.array_equal(matching.mate, np.arange(2000) ^ 1)
    assert matching.stats.window_edges <= (blocks > 1) * len(u) / 3


def test_a_window_is_filled_even_from_one_block():
    """The heaviest edges all lie in the first block, whose share of the window has to grow."""
    lower, upper = np.arange(4000), np.random.default_rng(0).permutation(4000) + 4000
    ends = np.append(lower, lower[1:]), np.append(upper, upper[:-1])
    weights = -np.append(2.0 * lower, 2.0 * lower[1:] - 1) + 10**4
    with settings_of({"api._dispatch.default_window": lambda *_: WindowSizes(256, 256)}):
        stats = dg.match(dg.load((*ends, weights), blocks=16, device="cpu")).stats
    assert stats.rounds < 3 * len(weights) / 256  # With an even share it would be 16 times.


def test_the_window_s_sizes():
    sizes = [default_window(m, 4) for m in (0, 2**25, 2**40)]
    assert sizes == [(2**16, 2**16), (2**17, 2**21), (2**20, 2**36)]


@pytest.mark.parametrize(("solve", "most"), [(dg.color, 1), (dg.mis, 1), (dg.match, 1.5)])
def test_only_changes_are_sent(solve, most):
    """Over a whole run of many rounds, a ghost costs about one word."""
    sent, swap = [], Exchange.sparse_all_to_all

    def counting(exchange, arrays, header):
        sent.extend(len(words) // 2 for words in arrays.values())
        return swap(exchange, arrays, header)

    with workers_of(6):
        graph = dg.load(Uniform(20_000), device="cpu")
    with patch.object(Exchange, "sparse_all_to_all", counting), window_of(0):
        assert solve(graph).stats.rounds > 5
    assert min(sent) > 0
    assert sum(sent) <= most * graph._held.summary.n_ghosts


def test_a_set_s_vertex_waits_only_for_what_it_will_hear_of():
    """Vertex 0 depends on ghost 31 through vertex 1, but is not told when 31 joins."""
    graph = dg.load(([0, 1], [1, 31]), vertices=32, blocks=2, device="cpu")
    with window_of(0), settings_of({"primitives.sweep._sort_keys.BATCH_FACTOR": 0}):
        chosen = dg.mis(graph, priority=np.arange(32))
    assert chosen.mask[[0, 1, 31]].tolist() == [True, False, True]


def test_a_round_that_settles_nothing_is_an_error():
    with (
        patch("distgraph.algorithms.coloring._cpu.CpuColoring.sweep"),
        pytest.raises(dg.DistgraphError, match="settled none of 2 open vertices"),
    ):
        dg.color(dg.load(([0], [1]), device="cpu"))


@pytest.mark.parametrize("workers", [1, 3])
def test_blocks_have_about_equal_work(workers):
    with workers_of(workers):
        graph = dg.load(Rmat(scale=14), blocks=7, device="cpu")

    def work(exchange, held):
        return [len(block.neighbors) + block.n_owned for block in held.get().blocks]

    sizes = np.concatenate(graph._held.team.run(work, graph._held.shard))
    assert len(sizes) == 7
    assert sizes.max() < 1.1 * sizes.mean()


def test_a_block_past_its_limit_is_split_or_refused():
    matrix, _, plain = make_case("grid", "distinct", 400, seed=0)
    with settings_of({"graph._partition.MAX_BLOCK_WORK": 500}):
        graph = dg.load(matrix)
        assert graph.n_blocks == 5  # The work is 1,958, and a tile of up to 80 is never cut.
        assert_greedy(graph, plain)
        with pytest.raises(dg.InputError, match="raise blocks="):
            dg.load(matrix, blocks=2)


@pytest.mark.slow
def test_indices_wider_than_32_bits(tmp_path):
    """No graph that large fits a test, so a small one is given the wide type."""
    matrix, _, plain = make_case("random", "tied", 90, seed=0)
    modules = (
        "ingest._csr",
        "engine._routes",
        "engine._outbox_cpu",
        "ingest._entries",
        "ingest._ranking",
        "io.store._manifest",
    )
    with settings_of({f"{name}.index_dtype": lambda count: np.int64 for name in modules}):
        for workers in (1, 2):
            with workers_of(workers):
                graph = dg.load((matrix.row, matrix.col, matrix.data), vertices=90)
                assert_greedy(graph, plain, ["degree"])
                graph.save(tmp_path / "graph.dg")
                assert_greedy(dg.load(tmp_path / "graph.dg"), plain, ["degree"])


@pytest.mark.emulated
def test_addresses_wider_than_32_bits_on_a_gpu():
    matrix, _, plain = make_case("random", "tied", 90, seed=0)
    wide = settings_of({"engine._routes.index_dtype": lambda count: np.int64})
    with emulated_gpu(), wide, workers_of(3), window_of(0):
        assert_greedy(dg.load(matrix, blocks=5), plain, ["degree"])
