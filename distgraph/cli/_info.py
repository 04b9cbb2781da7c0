"""``info``: describe a graph as it is loaded."""

import argparse
from typing import Any

from distgraph._errors import InputError, option, warn
from distgraph._text import counted
from distgraph.api._views import content_line
from distgraph.cli import _estimate, _options
from distgraph.cli._report import print_with_graph
from distgraph.devices._memory import shown_bytes


def register(commands: Any) -> None:
    examples = "info edges.csv --json", "info edges.csv --estimate --job color --workers 8"
    parser = _options.add_command(commands, "info", "describe a graph", *examples)
    parser.set_defaults(run=run)
    _estimate.add_flags(parser)
    _options.add_json_flag(parser)
    _options.add_input_flags(parser)
    _options.add_cluster_flags(parser)


def run(args: argparse.Namespace) -> None:
    if args.estimate:
        _estimate.run(args)
    elif given := [*_estimate.job_options(args), *(["job"] if args.job else [])]:
        raise InputError(f"{option(given[0])} belongs to --estimate")
    else:
        _describe(args)


def _describe(args: argparse.Namespace) -> None:
    with _options.cluster_for(args) as where:
        graph = _options.load_graph(args, where)
    summary = graph._held.summary
    for doubt in summary.notes.doubts:
        if doubt.concerns == "weights":
            warn(f"match would refuse this: {doubt.message}")
    keys = {
        "weighted": summary.weighted,
        "ids": "text" if summary.scheme.is_text else "integer",
        "max_degree": summary.max_degree,
        "blocks": summary.n_blocks,
        "ghosts": summary.n_ghosts,
        "bytes": summary.n_bytes,
    }
    lines = {
        "holds": content_line(summary),
        "blocks": f"{summary.n_blocks:,}, with {counted(summary.n_ghosts, 'ghost')}, "
        f"in {shown_bytes(summary.n_bytes)}",
    }
    print_with_graph(args, graph, keys, lines)
