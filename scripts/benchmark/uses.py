"""Jobs as users have them: Jacobians, Hessians, capacities and multigrid."""

import argparse
import math
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

import distgraph as dg

from . import checks, graphs, peers
from .timing import contest, in_turns, milliseconds, ours, print_table, shown


def uses(args: argparse.Namespace) -> None:
    """Time column and star colourings against ColPack, and capacities against NetworKit."""
    cases = graphs.generated(args.scale - 2)[1:]
    header = ["Job and peer", "Pattern", "Time, ms", "Colours or weight"]
    rows = [*_colorings(cases, args.repeats), *_capacities(cases, args.repeats)]
    print_table("The peer's figure / ours, on one thread and without loading", header, rows)


def _colorings(cases: list[graphs.Case], repeats: int) -> Iterator[list[str]]:
    def columns(order: str) -> Any:
        solve = partial(dg.color, side="columns", order=order)
        return ours(solve, bipartite=True, weight=False, threads=1)

    stars = ours(partial(dg.color, star=True), threads=1)
    duels = {
        "Columns by degree; ColPack": (peers.colpack_columns_largest_first, columns("degree")),
        "Columns in natural order; ColPack": (peers.colpack_columns_natural, columns("natural")),
        "Stars by degree; ColPack": (peers.colpack_stars, stars),
    }
    for job, entrants in duels.items():
        for case in cases:
            check = checks.star_colors
            if entrants[1] is not stars:
                jacobian = case.matrix + scipy.sparse.eye_array(case.matrix.shape[0], format="csr")
                case, check = graphs.Case(case.name, jacobian), checks.column_colors
                case.matrix = jacobian
            theirs, own = contest(case, entrants, check, repeats)
            yield [job, case.name, _both(theirs.ms, own.ms), _both(theirs.quality, own.quality)]


def _capacities(cases: list[graphs.Case], repeats: int) -> Iterator[list[str]]:
    import networkit

    def b_suitor(graph: Any) -> Any:
        matcher = networkit.matching.BSuitorMatcher(graph, 3)
        matcher.run()
        return matcher

    for case in cases:
        graph = dg.load(case.matrix, threads=1, device="cpu")
        peer = partial(b_suitor, peers.networkit_graph(case.upper))
        own = partial(dg.match, graph, capacity=3)
        times = in_turns([partial(milliseconds, call) for call in (peer, own)], repeats)
        dg.verify(graph, matching := own())
        if not math.isclose(weight := peer().getBMatching().weight(), matching.weight):
            raise SystemExit(f"{case.name}: the two matchings differ in weight")
        yield ["Capacity 3; NetworKit", case.name, _both(*times), _both(weight, matching.weight)]


def _both(theirs: float, own: float) -> str:
    return f"{shown(theirs)} / {shown(own)}"


def multigrid(args: argparse.Namespace) -> None:
    """Compare the multigrid guide's solver with PyAMG's own on Poisson problems."""
    import pyamg

    page, guide = Path(__file__).parents[2] / "docs" / "multigrid.md", dict[str, Any]()
    exec(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)[0], guide)
    builders, rows = (pyamg.smoothed_aggregation_solver, guide["multigrid"]), []
    for dimensions, n_fixed in ((2, 0), (3, 0), (2, 4), (3, 6)):
        side = round(2 ** ((args.scale - 1) / dimensions))
        boundary = scipy.sparse.eye_array(n_fixed * side ** (dimensions - 1))
        inner = pyamg.gallery.poisson((side,) * dimensions)
        matrix = scipy.sparse.block_diag([inner, boundary], format="csr")
        times = in_turns([partial(_set_up, build, matrix) for build in builders], args.repeats)
        name = f"{side}^{dimensions}" + (", with Dirichlet rows" if n_fixed else "")
        solves = (_solve(build(matrix)) for build in builders)
        rows.append([name, *solves, *times])
    header = ["Grid", "PyAMG", "The guide", "PyAMG's set-up, ms", "The guide's, ms"]
    print_table("Iterations (operator complexity), and set-up with loading counted", header, rows)


def _set_up(build: Any, matrix: Any) -> float:
    return milliseconds(partial(build, matrix.copy()))  # PyAMG caches on the matrix.


def _solve(solver: Any) -> str:
    residuals, right = list[float](), np.random.default_rng(0).random(solver.levels[0].A.shape[0])
    solver.solve(right, tol=1e-8, accel="cg", residuals=residuals)
    return f"{len(residuals) - 1} ({solver.operator_complexity():.2f})"
