"""One block on the CPU, against the peers."""

import argparse
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import distgraph as dg

from . import checks, graphs
from . import peers as others
from .timing import Check, Entrant, contest, ours, print_table, shown


class Duel(NamedTuple):
    job: str
    order: str
    solve: Callable[..., Any]
    check: Check
    peer_name: str
    peer: Entrant


_color_natural, _mis_natural = (partial(solve, order="natural") for solve in (dg.color, dg.mis))
_DEGREE = "`degree`, the default"
DUELS = [
    Duel("Colouring", _DEGREE, dg.color, checks.colors, "ColPack", others.colpack_largest_first),
    Duel("Colouring", "`natural`", _color_natural, checks.colors, "PyAMG", others.pyamg_coloring),
    Duel("Matching", "By weight", dg.match, checks.weight, "NetworKit", others.networkit_suitor),
    Duel("Set", _DEGREE, dg.mis, checks.members, "PyAMG, parallel", others.pyamg_parallel_set),
    Duel(
        "Set", "`natural`", _mis_natural, checks.members, "PyAMG, serial", others.pyamg_serial_set
    ),
]
DEFAULT_JOBS = {duel.job: duel for duel in DUELS if duel.order != "`natural`"}


def peers(args: argparse.Namespace) -> None:
    """Compare time, with and without loading, memory and quality with each peer."""
    main = [graphs.Case(case.name, case.matrix) for case in graphs.generated(args.scale)]
    tied, rows, means = graphs.tied(main[-1]), [], []
    for duel in DUELS:
        is_weighted, ratios = duel.solve is dg.match, []
        entrants = [duel.peer, ours(duel.solve, weight=None if is_weighted else False)]
        for case in [*main, tied] if is_weighted else main:
            theirs, own = contest(case, entrants, duel.check, args.repeats)
            cells = (
                f"{shown(getattr(theirs, field))} / {shown(getattr(own, field))}"
                for field in ("with_loading_ms", "ms", "peak_mib", "quality")
            )
            rows.append([f"{duel.job}; {duel.peer_name}", case.name, *cells])
            if case is not tied:
                ratios.append((theirs.with_loading_ms / own.with_loading_ms, theirs.ms / own.ms))
        mean = (f"{statistics.geometric_mean(one):.1f}" for one in zip(*ratios, strict=True))
        means.append([duel.job, duel.order, duel.peer_name, *mean])
    header = ["Job", "Order", "Compared with", "Speed-up with loading", "Without loading"]
    print_table("Geometric means over the three graphs", header, means)
    header = ["Job and peer", "Graph", "With loading, ms", "Without, ms", "MiB", "Result"]
    print_table("The peer's figure / ours", header, rows)
