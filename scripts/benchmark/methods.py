"""The methods beside the default one: their cost, and what they gain."""

import argparse
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import distgraph as dg
from distgraph.algorithms.coloring._speculative import HEURISTICS

from . import checks, graphs
from .timing import contest, ours, print_table

TILE_SIZES = (4, 16, 64)


def speculation(heuristic: str, tile: int) -> Callable[[dg.Graph], Any]:
    """Return a speculative colouring to run on one block, whose ends suit any size of tile."""

    def solve(graph: dg.Graph) -> dg.Coloring:
        with patch("distgraph.graph._tiles.TILE", tile):
            return dg.color(graph, method="speculative", heuristic=heuristic)

    return solve


def speculative(args: argparse.Namespace) -> None:
    """Compare the four heuristics, and other sizes of tile, with the greedy method."""
    methods: dict[str, Callable[[dg.Graph], Any]] = {"Greedy": partial(dg.color)}
    methods |= {f"{name}, 16": speculation(name, 16) for name in HEURISTICS}
    methods |= {f"first_fit, {size}": speculation("first_fit", size) for size in TILE_SIZES}
    cases, entrants = graphs.generated(args.scale), [ours(solve) for solve in methods.values()]
    columns = [
        [f"{score.ms:.0f} ({score.quality:.0f})" for score in scores]
        for scores in (contest(case, entrants, checks.colors, args.repeats) for case in cases)
    ]
    header = [case.name for case in cases]
    if references := graphs.references(args.graphs):
        ratios = [
            [
                score.quality / int(references[case.name]["colors_dsatur"])
                for score in contest(case, entrants, checks.colors, 0)
            ]
            for case in graphs.public(args.graphs)
        ]
        columns.append(
            [f"{statistics.geometric_mean(one):.3f}" for one in zip(*ratios, strict=True)]
        )
        header.append("Colours / DSATUR")
    print_table("ms (colours)", ["Heuristic, tile", *header], zip(methods, *columns, strict=True))
