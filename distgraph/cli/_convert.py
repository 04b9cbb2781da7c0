"""``convert``: save a graph as a store, which opens without parsing."""

import argparse
from typing import Any

from distgraph.cli import _options
from distgraph.cli._report import print_with_graph
from distgraph.io.store._write import store_destination


def register(commands: Any) -> None:
    summary = "save a graph as a store, which opens without parsing"
    parser = _options.add_command(commands, "convert", summary, "convert 'edges/*.csv' graph.dg")
    parser.set_defaults(run=run)
    _options.add_json_flag(parser)
    _options.add_input_flags(parser)
    parser.add_argument("store", metavar="STORE", help="the folder to write")
    _options.add_cluster_flags(parser)


def run(args: argparse.Namespace) -> None:
    if args.device == "auto":  # A store is written from the host, and may be too large for a GPU.
        args.device = "cpu"
    store_destination(args.store)
    _options.refuse_overwriting_input(args, args.store)
    with _options.cluster_for(args) as where:
        graph = _options.load_graph(args, where)
        graph.save(args.store)
    print_with_graph(args, graph, {}, {})
