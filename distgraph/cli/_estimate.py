"""``info --estimate``: say how much memory a job would need, without loading its graph."""

import argparse
from typing import Any

from distgraph._arguments import whole_number
from distgraph._errors import InputError, option
from distgraph._text import counted
from distgraph.api._estimate import Need, need_of, survey
from distgraph.api._load import MAX_THREADS
from distgraph.api._options import Options
from distgraph.cli import _options
from distgraph.cli._report import print_summary
from distgraph.cli._solve import ALGORITHMS
from distgraph.devices._memory import shown_bytes
from distgraph.devices._threads import available_cores, default_threads
from distgraph.graph._block import MAX_BLOCKS
from distgraph.io._options import READING, ReadOptions

_KEYWORDS = {
    name: one for algorithm in ALGORITHMS for name, one in algorithm.job.keywords().items()
}


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Add ``--estimate``, ``--job`` and the flags of all the algorithms."""
    group = parser.add_argument_group("estimating")
    add = group.add_argument
    purpose = "only say how much memory each of --workers would need, without loading"
    add("--estimate", action="store_true", help=purpose)
    names = [algorithm.name for algorithm in ALGORITHMS]
    add("--job", choices=names, help="(default: the largest of those that take the flags given)")
    for name, declared in _KEYWORDS.items():
        _options.add_option_flag(group, name, declared, help="as for the job", default=None)


def job_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the algorithms' keywords whose flags were given."""
    return {name: value for name in _KEYWORDS if (value := getattr(args, name)) is not None}


def run(args: argparse.Namespace) -> None:
    """Print the estimate."""
    if args.scheduler or args.scheduler_file:
        raise InputError("--estimate takes the number of workers from --workers")
    n_workers = _count(args, "workers", 1, MAX_BLOCKS)
    n_blocks = _count(args, "blocks", n_workers, MAX_BLOCKS)
    n_threads = _count(
        args, "threads", default_threads(available_cores() // n_workers), MAX_THREADS
    )
    jobs = _jobs(args)
    keywords = [_options.load_keywords(args, job) for job in jobs.values()]
    # The jobs have the same flags, so their loads differ only in whether they read weights.
    rules = {name: keywords[0][name] for name in READING} | {"weight": args.weight}
    options = ReadOptions(**rules, n_workers=n_workers)
    found = survey(args.inputs, [args.vertices, args.column_vertices], options, n_blocks, n_threads)
    needs = [
        need_of(found, job, own["weight"] is not False)
        for job, own in zip(jobs.values(), keywords, strict=True)
    ]
    need, size = Need(*map(max, zip(*needs, strict=True))), found.size
    keys = {
        "workers": n_workers,
        "entries": size.n_entries,
        "vertices": size.n_vertices,
        "vertices_assumed": found.vertices_assumed,
        "bytes_per_worker": need._asdict(),
    }
    lines = {
        "input": f"about {counted(size.n_entries, 'entry', 'entries')}, "
        f"{counted(size.n_vertices, 'vertex', 'vertices')}"
        + (" (from a sample; --vertices N corrects it)" if found.vertices_assumed else ""),
        "job": " or ".join(jobs),
        "workers": f"{n_workers:,} of {counted(n_threads, 'thread')}, "
        "each of which needs, beyond Python itself:",
        "on a CPU": shown_bytes(need.peak),
        "on a GPU": f"{shown_bytes(need.gpu)}, and {shown_bytes(need.gpu_host)} on its host",
        "at least": f"{shown_bytes(need.least)} on a CPU, with {shown_bytes(need.disk)} of disk; "
        f"or {shown_bytes(need.least_gpu)} on a GPU",
    }
    print_summary(args, keys, lines)


def _count(args: argparse.Namespace, name: str, default: int, most: int) -> int:
    given = getattr(args, name)
    return whole_number(name, default if given is None else given, 1, most)


def _jobs(args: argparse.Namespace) -> dict[str, Options]:
    """Return by name the jobs that the flags may mean. Raise if every algorithm refuses them."""
    given, jobs, refusals = job_options(args), {}, []
    candidates = [one for one in ALGORITHMS if args.job in (None, one.name)]
    for algorithm in (one for one in candidates if given.keys() <= one.job.keywords().keys()):
        try:
            jobs[algorithm.name] = algorithm.job(**given)
        except InputError as error:
            refusals.append(error)
    if jobs:
        return jobs
    who = f"{args.job} does not take" if args.job else "no job takes"
    raise next(iter(refusals), InputError(f"{who} {' with '.join(map(option, given))}"))
