"""Contraction, and the matchings that suit it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st

import distgraph as dg
from distgraph.io.formats._generators import Grid
from tests import oracles
from tests.cases import make_case, negative_weights_allowed, on_every_layer
from tests.conftest import REFERENCE_DATA
from tests.contents import edges_of, written
from tests.rigging import window_of, workers_of

PATH = ([0, 1, 2, 3], [1, 2, 3, 4], [1.0, 5.0, 1.0, 2.0])


@on_every_layer(st.sampled_from([None, 2]), examples=(100, 15))
def test_ties_in_natural_order(graph, plain, case, capacity):
    matching = dg.match(graph, order="natural", capacity=capacity)
    dg.verify(graph, matching)
    pairs = oracles.match_with_capacities(plain, [capacity or 1] * plain.n, None)
    assert matching.to_frame().values.tolist() == [[u, v, plain.edges[u, v]] for u, v in pairs]


def test_a_window_holds_only_some_of_the_tied_edges():
    with workers_of(2), window_of(500):
        graph = dg.load(Grid((3000, 4), weighted=False))
        matching = dg.match(graph, order="natural")
    assert matching.mate.tolist() == (np.arange(12_000) ^ 1).tolist()
    assert matching.stats.window_edges < 2 * graph.n_edges


@on_every_layer(st.integers(0, 2), st.sampled_from([1, 2]), examples=(80, 12), vertices=(100, 50))
def test_two_levels_are_the_oracle_s(graph, plain, case, distance, capacity):
    result = dg.mis(graph, distance=distance, assign=True) if distance else dg.match(graph)
    coarse, expected = graph.contract(result), oracles.contract(plain, result.labels.tolist())
    masses = np.bincount(result.labels)
    assert (edges_of(coarse), coarse.masses.tolist()) == (expected.edges, masses.tolist())
    assert (coarse.n_blocks, coarse._held.summary.device) == (
        graph.n_blocks,
        graph._held.summary.device,
    )
    frame = result.to_frame(labels=True)
    assert frame["label"].tolist() == result.labels[frame.iloc[:, 0]].tolist()

    divided = {
        (u, v): weight / (masses[u] * masses[v]) for (u, v), weight in expected.edges.items()
    }
    pairs = oracles.match_with_capacities(expected._replace(edges=divided), [capacity] * expected.n)
    matching = dg.match(coarse, normalize=True, capacity=capacity)
    assert matching.to_frame().values.tolist() == [[u, v, expected.edges[u, v]] for u, v in pairs]
    assert matching.upper_bound >= dg.match(coarse, capacity=capacity).weight
    if capacity == 1:
        assert (
            coarse.contract(matching).masses.tolist()
            == np.bincount(matching.labels, masses).tolist()
        )


@pytest.mark.parametrize("capacity", [None, 2])
@pytest.mark.parametrize(("weight", "pairs"), [(-5e-324, []), (0.0, [[0, 1]]), (5e-324, [[0, 1]])])
def test_a_quotient_that_underflows_keeps_its_sign(device, capacity, weight, pairs):
    with negative_weights_allowed():
        ends = [0, 2, 4, 6, 1, 5], [1, 3, 5, 7, 2, 6]
        graph = dg.load((*ends, [1.0, 1.0, 1.0, 1.0, weight, 0.5]), device=device)
        coarse = graph.contract(dg.match(graph))
        assert dg.match(coarse, normalize=True, capacity=capacity).pairs.tolist() == [
            *pairs,
            [2, 3],
        ]


@pytest.mark.parametrize("workers", [1, 3])
def test_the_coarse_matrix_is_the_galerkin_product(workers):
    with workers_of(workers):
        graph = dg.load(make_case("hubs", "tied", 200, 1)[0])
    matching, fine = dg.match(graph), graph.to_scipy()
    groups = np.eye(matching.labels.max() + 1)[matching.labels]
    product = groups.T @ fine @ groups
    np.fill_diagonal(product, 0)
    assert (graph.contract(matching).to_scipy().toarray() == product).all()
    assert (graph.degrees.tolist(), graph.masses.sum()) == (np.diff(fine.indptr).tolist(), 200)


@pytest.mark.reference
def test_normalised_levels_of_a_mesh_stay_even():
    levels = [dg.load(REFERENCE_DATA / "graphs" / "copter2.graph.xz")]
    while levels[-1].n_vertices >= 200:
        levels.append(levels[-1].contract(dg.match(levels[-1], normalize=True)))
    assert len(levels) <= 11
    assert levels[-1].masses.max() < 0.03 * levels[0].n_vertices


def test_labels_in_tables(cli):
    written(".", "source,target\na,b\nb,c\nc,d\n")
    assert cli("match", "edges.csv", "--order", "natural", "--labels", "-o", "out.csv").status == 0
    assert pd.read_csv("out.csv")["label"].tolist() == [0, 1]
    assert cli("verify", "edges.csv", "out.csv").status == 0
    assert "needs --assign" in cli("mis", "edges.csv", "--labels").err
    chosen = dg.mis(([0, 1, 2], [0, 0, 1]), side="columns", assign=True)
    assert (
        chosen.to_dask(labels=True)["label"].compute().tolist() == chosen.labels.tolist() == [0, 1]
    )


def test_what_cannot_be_contracted():
    graph = dg.load(PATH)
    for result, message in (
        (dg.match(PATH), "of this whole graph"),
        ([0, 0, 1, 1, 2], "of this whole graph"),
        (dg.color(graph), "only a matching, or a set"),
        (dg.mis(graph), "only with assign=True"),
        (dg.match(graph, capacity=2), "use pairs"),
    ):
        with pytest.raises(dg.InputError, match=message):
            graph.contract(result)
    matching = dg.match(graph)
    graph.close()
    with pytest.raises(dg.InputError, match="is closed"):
        graph.contract(matching)
