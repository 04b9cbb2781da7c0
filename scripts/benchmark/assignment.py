"""Capacities, costs and values: their quality beside exact optima."""

import argparse
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse
import scipy.spatial

import distgraph as dg

from . import optima
from .timing import print_table


def small_graphs(n: int, seed: int = 0) -> Iterator[tuple[str, Any]]:
    """Yield the names and upper triangles of four kinds of graph, with weights from 0 to 1."""
    rng, side = np.random.default_rng(seed), math.isqrt(n)
    cells = np.arange(side * side).reshape(side, side)
    across = cells[:, :-1].ravel(), cells[:-1].ravel()
    near = scipy.spatial.KDTree(rng.random((n, 2))).query_pairs(1.6 / side, output_type="ndarray")
    for name, ends in {
        "Uniform": rng.integers(n, size=(2, 2 * n)),
        "Skewed": (n * rng.random((2, 3 * n)) ** 3).astype(int),
        "Geometric": near.T,
        "Grid": (np.append(*across), np.append(across[0] + 1, across[1] + side)),
    }.items():
        upper = optima.simple(scipy.sparse.coo_array((np.ones(len(ends[0])), tuple(ends)), (n, n)))
        upper.data = rng.random(upper.nnz)
        yield name, upper


def optimal(args: argparse.Namespace) -> None:
    """Compare capacities, costs and values with the optima of SciPy's exact solvers."""
    rng, rows = np.random.default_rng(0), []
    for (name, upper), (_, small) in zip(small_graphs(2000), small_graphs(400), strict=True):
        capacities, values = rng.integers(1, 5, 2000), rng.integers(1, 101, 400)
        fast, best = (dg.match(upper, capacity=capacities, effort=one) for one in ("fast", "best"))
        weights = np.array([fast.weight, best.weight, best.upper_bound])
        pairs = np.array(
            [dg.match(upper, minimize=True, effort=one).n_pairs for one in ("fast", "best")]
        )
        worths = np.array(
            [dg.mis(small, value=values, effort=one).value for one in ("fast", "best")]
        )
        shares = (
            *weights / optima.heaviest_matching(upper, capacities),
            *pairs / optima.heaviest_matching(upper.sign(), np.ones(2000)),
            *worths / optima.heaviest_set(small, values),
        )
        rows.append([name, *(f"{share:.1%}" for share in shares)])
    header = ["Weight: `fast`", "`best`", "`upper_bound`", "Pairs by cost: `fast`", "`best`"]
    header += ["A set's value: `fast`", "`best`"]
    print_table("Shares of the exact optimum", ["Graph", *header], rows)
    rows = []
    for shape, density in (((1000, 1000), 0.005), ((1000, 3000), 0.003), ((500, 500), 1.0)):
        costs = scipy.sparse.random_array(shape, density=density, random_state=rng)
        graph, (most, least) = dg.load(costs, bipartite=True), optima.cheapest_assignment(costs)
        found = (dg.match(graph, minimize=True, effort=one) for one in ("fast", "best"))
        cells = (f"{one.n_pairs:,} for {one.weight:.1f}" for one in found)
        rows.append(
            [
                f"{shape[0]:,} x {shape[1]:,}, {costs.nnz:,} costs",
                *cells,
                f"{most:,} for {least:.1f}",
            ]
        )
    print_table("Pairs and their cost", ["Assignment", "`fast`", "`best`", "Optimum"], rows)
