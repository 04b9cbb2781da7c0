"""Public graphs with known values. The files are other people's, so they are not in the project."""

import csv
import statistics
from functools import cache

import numpy as np
import pytest
import scipy.sparse

import distgraph as dg
from tests.conftest import REFERENCE_DATA
from tests.rigging import workers_of

pytestmark = pytest.mark.skipif(not REFERENCE_DATA.is_dir(), reason="the reference data is absent")


def table(name):
    if not (REFERENCE_DATA / name).exists():
        return {}
    with open(REFERENCE_DATA / name) as lines:
        return {row["file"]: row for row in csv.DictReader(lines, delimiter="\t")}


GRAPHS = table("graphs/reference.tsv")
FORMATS = table("formats/expected.tsv")


def with_reference_weights(graph):
    (block,) = graph._shard.get().blocks
    u = np.repeat(np.arange(graph.n_vertices, dtype=np.uint64), np.diff(block.indptr))
    v = block.neighbors.astype(np.uint64)
    u, v = u[u < v], v[u < v]
    k = np.uint64(0x9E3779B97F4A7C15)
    x = (u << np.uint64(32) | v) * k
    x = (x ^ x >> np.uint64(32)) * k
    weights = ((x >> np.uint64(11)) + np.uint64(1)) / 2**53
    return scipy.sparse.coo_array((weights, (u, v)), shape=(graph.n_vertices,) * 2)


@cache
def measured(name):
    with dg.load(REFERENCE_DATA / "graphs" / name, device="cpu") as read:
        results = {"colors_degree": dg.color(read), "set_degree": dg.mis(read)}
        for result in results.values():
            dg.verify(read, result)
        with dg.load(with_reference_weights(read), blocks=3) as weighted:
            return {
                "vertices": read.n_vertices,
                "edges": read.n_edges,
                "colors_natural": dg.color(weighted, order="natural").n_colors,
                "weight_greedy": dg.match(weighted).weight,
                "colors_degree": results["colors_degree"].n_colors,
                "set_degree": results["set_degree"].size,
            }


def mean_ratio(column):
    return statistics.geometric_mean(
        measured(name)[column] / int(row[column]) for name, row in GRAPHS.items()
    )


@pytest.mark.parametrize("name", GRAPHS)
def test_exact_values(name):
    for column in ("vertices", "edges", "colors_natural"):
        assert measured(name)[column] == int(GRAPHS[name][column]), column
    assert measured(name)["weight_greedy"] == pytest.approx(
        float(GRAPHS[name]["weight_greedy"]), abs=1e-3
    )


def test_default_orders_are_as_good_as_the_reference():
    assert mean_ratio("colors_degree") <= 1.03
    assert mean_ratio("set_degree") >= 0.98


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("name", FORMATS)
def test_corners_of_the_formats(name, workers):
    with workers_of(workers):
        graph = dg.load(REFERENCE_DATA / "formats" / name)
    assert (graph.n_vertices, graph.n_edges) == (
        int(FORMATS[name]["vertices"]),
        int(FORMATS[name]["edges"]),
    )
    dg.verify(graph, dg.match(graph))
