"""``info``: describe a graph as it is loaded."""

import argparse
import warnings
from typing import Any

from distgraph._errors import DistgraphWarning
from distgraph.cli import _options
from distgraph.cli._report import counted, graph_facts, graph_lines, print_summary


def register(commands: Any) -> None:
    parser = _options.add_command(commands, "info", "describe a graph", "info edges.csv --json")
    parser.set_defaults(run=run)
    _options.add_json_flag(parser)
    _options.add_input_flags(parser)
    _options.add_cluster_flags(parser)


def run(args: argparse.Namespace) -> None:
    with _options.cluster_for(args) as client:
        graph = _options.load_graph(args, client)
    summary = graph._summary
    if summary.notes.weight_fault:
        warnings.warn(f"match would refuse this: {summary.notes.weight_fault}", DistgraphWarning, 1)
    facts = {
        **graph_facts(graph),
        "weighted": summary.weighted,
        "ids": "text" if summary.naming.is_text else "integer",
        "max_degree": summary.max_degree,
        "blocks": summary.n_blocks,
        "ghosts": summary.n_ghosts,
        "bytes": summary.n_bytes,
    }
    lines = {
        **graph_lines(graph),
        "holds": f"{facts['ids']} ids, {'weights' if summary.weighted else 'no weights'}, "
        f"degrees up to {summary.max_degree:,}",
        "blocks": f"{summary.n_blocks:,}, with {counted(summary.n_ghosts, 'ghost')}, "
        f"in {summary.n_bytes / 2**20:,.1f} MiB",
    }
    print_summary(args, facts, lines)
