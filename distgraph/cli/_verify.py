"""``verify``: check a result file against its graph."""

import argparse
from typing import Any

from distgraph._errors import InputError, option
from distgraph.api._verify_file import verify_file
from distgraph.cli import _options
from distgraph.cli._report import print_with_graph
from distgraph.cli._solve import ALGORITHMS
from distgraph.io.results._read import read_result

_CLAIMS = {
    name: declared
    for algorithm in ALGORITHMS
    for name, declared in algorithm.job.keywords().items()
    if declared.is_claim
}


def register(commands: Any) -> None:
    summary = "check a result file; pass the reading flags that made it"
    parser = _options.add_command(commands, "verify", summary, "verify edges.csv result.csv")
    parser.set_defaults(run=run)
    _options.add_json_flag(parser)
    for name, declared in _CLAIMS.items():
        takers = " or ".join(one.name for one in ALGORITHMS if name in one.job.keywords())
        _options.add_option_flag(parser, name, declared, help=f"as for {takers}")
    _options.add_input_flags(parser)
    parser.add_argument("result", metavar="RESULT", help="as one of the other commands wrote it")
    _options.add_cluster_flags(parser)


def run(args: argparse.Namespace) -> None:
    by_header = {algorithm.verifier.columns: algorithm for algorithm in ALGORITHMS}
    algorithm = by_header[next(read_result(args.result, [*by_header])).header]
    for name, declared in _CLAIMS.items():
        if getattr(args, name) != declared.default and name not in algorithm.job.keywords():
            raise InputError(f"{option(name)} does not apply to {algorithm.name}")
    claim = algorithm.job.of({name: getattr(args, name) for name in _CLAIMS})
    with _options.cluster_for(args) as where:
        graph = _options.load_graph(args, where, claim)
        verify_file(graph, args.result, algorithm.verifier, claim)
    print_with_graph(args, graph, {"verified": True}, {"result": algorithm.verifier.verdict})
