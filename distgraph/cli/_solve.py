"""``color``, ``match`` and ``mis``, which differ only in the function that they call."""

import argparse
import math
import time
from typing import Any

from distgraph._arguments import checked_seed
from distgraph.api._graph import Graph
from distgraph.api._results import Result
from distgraph.api._solve import ORDERS, color, match, mis
from distgraph.api._verify import verify
from distgraph.cli import _options
from distgraph.cli._report import counted, graph_facts, graph_lines, print_summary
from distgraph.io._writers import table_destination

_SUMMARIES = {
    "color": "colour the vertices so that neighbours differ",
    "match": "pair up vertices, heaviest edge first",
    "mis": "find a maximal independent set",
}


def register(commands: Any) -> None:
    for name, summary in _SUMMARIES.items():
        parser = _options.add_command(
            commands, name, summary, f"{name} edges.csv -o result.csv --verify"
        )
        parser.set_defaults(run=run)
        add = parser.add_argument
        add("-o", "--output", metavar="OUT", help=".csv, .tsv, .parquet, or a folder ending in /")
        add("--raw-ids", action="store_true", help="do not guard ids that a spreadsheet would run")
        add("--verify", action="store_true", help="check the result before writing it")
        _options.add_json_flag(parser)
        if name != "match":
            add(
                "--order",
                choices=ORDERS,
                default="degree",
                help="of the vertices (default: degree)",
            )
        add("--seed", type=int, default=0, help="breaks ties (default: 0)")
        _options.add_input_flags(parser)
        _options.add_cluster_flags(parser)


def run(args: argparse.Namespace) -> None:
    checked_seed(args.seed)
    if args.output is not None:
        table_destination(args.output)
        _options.refuse_overwriting_input(args, args.output)
    with _options.cluster_for(args) as client:
        started = time.perf_counter()
        graph = _options.load_graph(args, client, uses_weights=args.command == "match")
        seconds = {"load": time.perf_counter() - started}
        result, outcome, headline = _solve(args, graph)
        seconds["solve"] = result.stats.seconds
        if args.verify:
            started = time.perf_counter()
            verify(graph, result)
            seconds["verify"] = time.perf_counter() - started
        started = time.perf_counter()
        if args.output is not None:
            result.write(args.output, raw_ids=args.raw_ids)
        seconds["write"] = time.perf_counter() - started

    stats = result.stats
    run_facts = {
        name: getattr(stats, name)
        for name in ("blocks", "workers", "device", "rounds", "window_edges")
    }
    facts = {
        **graph_facts(graph),
        **outcome,
        **run_facts,
        "verified": args.verify,
        "seconds": seconds,
    }
    lines = {
        **graph_lines(graph),
        "result": headline + ", verified" * args.verify,
        "run": f"{counted(stats.rounds, 'round')} on {counted(stats.blocks, 'block')}, "
        f"{counted(stats.workers, 'worker')} ({stats.device})",
        "seconds": ", ".join(f"{step} {spent:.2f}" for step, spent in seconds.items()),
    }
    print_summary(args, facts, lines)


def _solve(args: argparse.Namespace, graph: Graph) -> tuple[Result, dict[str, Any], str]:
    if args.command == "color":
        coloring = color(graph, order=args.order, seed=args.seed)
        return coloring, {"colors": coloring.n_colors}, counted(coloring.n_colors, "colour")
    if args.command == "mis":
        chosen = mis(graph, order=args.order, seed=args.seed)
        return (
            chosen,
            {"size": chosen.size},
            f"a set of {counted(chosen.size, 'vertex', 'vertices')}",
        )
    matching = match(graph, seed=args.seed)
    # JSON has no infinity.
    outcome = {
        "pairs": matching.n_pairs,
        "weight": matching.weight if math.isfinite(matching.weight) else None,
    }
    return matching, outcome, f"{counted(matching.n_pairs, 'pair')}, weight {matching.weight:.10g}"
