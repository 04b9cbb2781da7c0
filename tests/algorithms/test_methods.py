"""The speculative colouring, and the variants of Suitor."""

from itertools import combinations

import pytest
from hypothesis import strategies as st

import distgraph as dg
from distgraph.algorithms.coloring._speculative import HEURISTICS
from distgraph.graph import _tiles
from distgraph.io.formats._generators import Grid, Rmat, Uniform
from tests import oracles
from tests.cases import make_case, on_every_layer
from tests.rigging import emulated_gpu, window_of, workers_of

VARIANT_KERNELS = {
    "thread": "retry_by_threads",
    "warp": "retry_by_warps",
    "queue": "choose",
    "sorted": "choose_from_sorted",
}


@on_every_layer(st.sampled_from(HEURISTICS))
def test_speculation_gives_the_oracle_s_colours(graph, plain, case, heuristic):
    order = {"order": case["order"], "seed": case["seed"]}
    coloring = dg.color(graph, method="speculative", heuristic=heuristic, **order)
    dg.verify(graph, coloring)
    assert coloring.colors.tolist() == oracles.speculate(plain, heuristic, _tiles.TILE, **order)


def test_speculation_among_more_colours_than_a_word_has_bits(device):
    pairs = [(u, v) for u, v in combinations(range(96), 2) if (u + v) % 61 or u > 9]
    graph = dg.load(tuple(zip(*pairs, strict=True)), blocks=2, device=device)
    colors = dg.color(graph, method="speculative", heuristic="sdo").colors
    assert colors.max() > 64
    assert colors.tolist() == oracles.speculate(
        oracles.plain(96, [(*e, 1) for e in pairs]), "sdo", 16
    )


def test_the_heuristics_differ():
    graph = dg.load(Grid((40, 40), diagonals=True))
    results = [dg.color(graph, method="speculative", heuristic=name) for name in HEURISTICS]
    assert len({result.colors.tobytes() for result in [*results, dg.color(graph)]}) == 5


@pytest.mark.parametrize("order", ["degree", "natural"])
def test_the_blocks_and_not_the_coordinator_finish_the_clashes(order):
    """One pass leaves nearly all of a uniform graph open."""
    options = {"method": "speculative", "order": order}
    whole, cut = (dg.color(dg.load(Uniform(50_000), blocks=n), **options) for n in (1, 4))
    assert whole._outcome.open_counts[0] > 0.9 * 50_000
    assert (whole.stats.window_edges, whole.colors.tolist()) == (0, cut.colors.tolist())
    assert cut.stats.window_edges < cut._graph.n_edges / 10


@pytest.mark.parametrize(("workers", "blocks"), [(1, 7), (3, None), (5, 2)])
def test_blocks_of_a_store_end_on_tiles_too(tmp_path, workers, blocks):
    matrix, _, plain = make_case("random", "none", 203, seed=1)
    dg.load(matrix).save(tmp_path / "graph.dg")
    with workers_of(workers):
        coloring = dg.color(dg.load(tmp_path / "graph.dg", blocks=blocks), method="speculative")
    assert coloring.colors.tolist() == oracles.speculate(plain, "first_fit", 16)


@on_every_layer(examples=(5, 25))
def test_every_variant_gives_the_oracle_s_matching(graph, plain, case):
    """A CPU only has to accept a variant's name."""
    for variant in VARIANT_KERNELS if graph._held.summary.device == "gpu" else ["sorted"]:
        matching = dg.match(graph, seed=case["seed"], variant=variant)
        assert matching.mate.tolist() == oracles.match(plain, case["seed"]), variant
        dg.verify(graph, matching)


@pytest.mark.emulated
@pytest.mark.parametrize(
    ("variant", "shape", "runs"),
    [
        *((name, "hubs", name) for name in VARIANT_KERNELS),
        ("auto", "hubs", "queue"),
        ("auto", "grid", "thread"),
    ],
)
def test_a_variant_runs_its_own_kernel(variant, shape, runs):
    matrix, _, plain = make_case(shape, "tied", 700, seed=2)
    with emulated_gpu() as cupy, window_of(0):
        assert dg.match(matrix, variant=variant).mate.tolist() == oracles.match(plain)
    assert cupy.launched & {*VARIANT_KERNELS.values()} == {VARIANT_KERNELS[runs]}


@pytest.mark.emulated
def test_a_set_on_a_gpu_needs_no_ranks():
    with emulated_gpu() as cupy:
        graph = dg.load(Rmat(8))
        cupy.launched.clear()
        dg.mis(graph)
    assert cupy.launched == {"settle", "count_open", "pack"}


def test_the_flags(cli, tmp_path):
    cli("generate", "rmat", "--scale", 8, "-o", "edges.csv")
    expected = dg.color("edges.csv", method="speculative", heuristic="max_out")
    expected.write("expected.csv")
    cli("color", "edges.csv", "--method", "speculative", "--heuristic", "max-out", "-o", "out.csv")
    assert (tmp_path / "out.csv").read_text() == (tmp_path / "expected.csv").read_text()
    assert cli("match", "edges.csv", "--variant", "sorted", "--verify").status == 0
    outcome = cli("color", "absent.csv", "--heuristic", "sdo")
    assert (outcome.status, "belongs to --method speculative" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("solve", "options"),
    [
        (dg.color, {"method": "fast"}),
        (dg.color, {"method": "speculative", "heuristic": ""}),
        (dg.match, {"variant": None}),
    ],
)
def test_an_unknown_name_lists_the_known_ones(solve, options):
    with pytest.raises(dg.InputError, match="must be one of"):
        solve(([0], [1]), **options)
