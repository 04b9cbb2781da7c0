"""What commands print: a few labelled lines, or the same figures as JSON."""

import argparse
import json
import math
from typing import Any

from distgraph.api._graph import Graph
from distgraph.api._views import graph_lines


def print_with_graph(
    args: argparse.Namespace, graph: Graph, keys: dict[str, Any], lines: dict[str, str]
) -> None:
    """Print a summary that begins with the graph's size and what cleaning removed."""
    notes = graph._held.summary.notes
    first = {
        "vertices": graph.n_vertices,
        "edges": graph.n_edges,
        "bipartite": graph.bipartite,
        "cleaned": {"loops": notes.loops, "repeats": notes.repeats, "filtered": notes.filtered},
    }
    print_summary(args, first | keys, graph_lines(graph._held.summary) | lines)


def print_summary(args: argparse.Namespace, keys: dict[str, Any], lines: dict[str, str]) -> None:
    if args.json:
        # JSON has no infinity.
        finite = {key: None if one in (math.inf, -math.inf) else one for key, one in keys.items()}
        print(json.dumps(finite))
    else:
        print("\n".join(f"{label:<9}{text}" for label, text in lines.items() if text))
