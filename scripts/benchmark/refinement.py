"""The best effort: what it gains, and what it costs."""

import argparse
import statistics
from functools import partial
from typing import Any

import distgraph as dg

from . import graphs
from .speed import DEFAULT_JOBS
from .timing import contest, ours, print_table

_speculate = partial(dg.color, method="speculative")
_RATIOS: dict[str, tuple[str, Any, str]] = {
    "Colours / DSATUR's": ("colors_dsatur", dg.color, "n_colors"),
    'The same, with `method="speculative"`': ("colors_dsatur", _speculate, "n_colors"),
    "Set / the largest known, from KaMIS": ("set_best", dg.mis, "size"),
    "Set / greedy in random order": ("set_random", dg.mis, "size"),
    "Weight / the exact optimum, from LEMON": ("weight_optimal", dg.match, "weight"),
    "`upper_bound` / the exact optimum": ("weight_optimal", dg.match, "upper_bound"),
}


def quality(args: argparse.Namespace) -> None:
    """Compare both efforts with DSATUR, KaMIS and the exact matching. It needs --graphs."""
    references = graphs.references(args.graphs)
    if not references:
        raise SystemExit("quality needs --graphs")
    ratios: dict[tuple[str, str], list[float]] = {}
    for case in graphs.public(args.graphs):
        with dg.load(case.data, device="cpu") as graph:
            for effort in ("fast", "best"):
                results = {
                    f: f(graph, effort=effort) for f in (dg.color, _speculate, dg.mis, dg.match)
                }
                for name, (column, solve, value) in _RATIOS.items():
                    dg.verify(graph, results[solve])
                    ratio = getattr(results[solve], value) / float(references[case.name][column])
                    ratios.setdefault((name, effort), []).append(ratio)

    def cell(values: list[float]) -> str:
        return f"{statistics.geometric_mean(values):.3f} ({min(values):.2f} to {max(values):.2f})"

    rows = ([name, cell(ratios[name, "fast"]), cell(ratios[name, "best"])] for name in _RATIOS)
    print_table(
        f"Geometric mean (range) over {len(references)} graphs", ["Ratio", "`fast`", "`best`"], rows
    )


def best(args: argparse.Namespace) -> None:
    """Measure the best effort's time and memory over the fast one's. Memory includes the graph."""
    rows = []
    for case in graphs.generated(args.scale):
        for job, duel in DEFAULT_JOBS.items():
            entrants = [ours(partial(duel.solve, effort=effort)) for effort in ("fast", "best")]
            one, other = contest(case, entrants, duel.check, args.repeats)
            memory = (one.held_mib + other.peak_mib) / (one.held_mib + one.peak_mib)
            rows.append([case.name, job, other.ms / one.ms, memory, one.quality, other.quality])
    header = ["Time / `fast`", "Memory / `fast`", "`fast` gives", "`best` gives"]
    print_table("The best effort", ["Graph", "Job", *header], rows)
