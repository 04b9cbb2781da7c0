"""The ``distgraph`` command: parsing, and turning errors into messages and exit statuses."""

import argparse
import atexit
import gc
import logging
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from distgraph._errors import DistgraphError, DistgraphWarning, InputError, VerificationError
from distgraph._secrets import without_secrets
from distgraph._text import printable
from distgraph._version import __version__
from distgraph.cli import _compile, _convert, _doctor, _generate, _info, _solve, _submit, _verify
from distgraph.cli._mpi import on_all_ranks
from distgraph.cli._options import shown_examples, task_of, uses_mpi
from distgraph.cli._signals import Stopped, report_stop, stop_on_signals
from distgraph.cluster.launch._rendezvous import OtherTaskFailed, announcing_failure

_FAILED, _BAD_INPUT = 1, 2
_EXAMPLES = (
    "generate rmat --scale 16 -o edges.csv",
    "match edges.csv -o pairs.csv --verify",
    "color edges.csv --effort best --workers 2",
    "mis --help",
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Exit with a usage error, which may quote the user's words."""
        super().error(printable(without_secrets(message)))


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands. Each sets ``run`` to the function that runs it."""
    parser = _Parser(
        prog="distgraph",
        description="Colour, match and find independent sets of large graphs,\n"
        "with the same answer on one core and on many GPUs.",
        epilog=shown_examples(_EXAMPLES),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"distgraph {__version__}")
    parser.set_defaults(verbose=False, is_silent=False)
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")
    for module in (_solve, _verify, _info, _convert, _generate, _submit, _compile, _doctor):
        module.register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. Without ``argv``, it also owns the process."""
    try:
        args = build_parser().parse_args(argv)
        if argv is None and threading.current_thread() is threading.main_thread():
            _own_the_process(args.verbose)
        return _run(args)
    except KeyboardInterrupt as stop:
        return report_stop(stop.args[0] if isinstance(stop, Stopped) else signal.SIGINT)


def _own_the_process(verbose: bool) -> None:
    stop_on_signals()
    if not verbose:  # Dask would add tracebacks to our message, even of a clean shutdown.
        logging.disable(logging.CRITICAL)
    # Collecting among Numba's many objects, now and at exit, would take a tenth of a small job.
    gc.freeze()
    atexit.register(gc.freeze)


def _run(args: argparse.Namespace) -> int:
    task = task_of(args)
    with warnings.catch_warnings():
        warnings.simplefilter("always", DistgraphWarning)
        warnings.showwarning = _show_warning
        try:
            with on_all_ranks(args) if uses_mpi(args) else announcing_failure(task):
                args.run(args)
        except (DistgraphError, MemoryError) as error:
            if args.verbose:
                lines = "".join(traceback.format_exception(error)).splitlines()
                print(*map(printable, lines), sep="\n", file=sys.stderr)
            status = _BAD_INPUT if isinstance(error, InputError) else _FAILED
            # Rank 0 meets the same error or reads this rank's note, and alone prints it.
            is_silent = task and task.rank and isinstance(error, InputError | OtherTaskFailed)
            return status if is_silent or args.is_silent else _report(_message_for(error), status)
    return 0


def _message_for(error: DistgraphError | MemoryError) -> str:
    if isinstance(error, VerificationError):
        return f"verification failed: {error}"
    if isinstance(error, DistgraphError):
        return f"error: {error._with_flags}"
    return f"error: out of memory ({error}); use more workers"


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _report(f"warning: {getattr(message, '_with_flags', message)}", 0)


def _report(message: str, status: int) -> int:
    print(f"distgraph: {printable(message)}", file=sys.stderr)
    return status
