"""Timing entrants in turns, each time on a fresh copy of the graph, and verifying every result."""

import ctypes
import gc
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import distgraph as dg

from .graphs import Case

PRINTED: dict[str, list[str]] = {}
"""The rows of each table printed so far, by the line of its header."""


class Trial(NamedTuple):
    """One run of an entrant, ready to be timed."""

    run: Callable[[], Any]
    """The part that is timed."""
    values: Callable[[Any], Any] = lambda result: result
    """It turns what ``run`` returned into an array with an entry for each vertex."""


Entrant = Callable[[Case], AbstractContextManager[Trial]]
"""An entrant loads the graph in its own form, which is timed apart, and gives a `Trial`."""
Check = Callable[[Any, Any], float]


class Score(NamedTuple):
    """What was measured of one entrant."""

    ms: float
    with_loading_ms: float
    held_mib: float
    """What loading the graph added to the process's resident memory."""
    peak_mib: float
    """The most that the run added to that."""
    quality: float


def ours(solve: Callable[[dg.Graph], Any], **loading: Any) -> Entrant:
    """Return distgraph as an entrant. Its time includes gathering the result's array."""

    @contextmanager
    def entrant(case: Case) -> Iterator[Trial]:
        with dg.load(case.data, **{"device": "cpu", **loading}) as graph:
            yield Trial(lambda: solve(graph).local)

    return entrant


def contest(case: Case, entrants: Sequence[Entrant], check: Check, repeats: int) -> list[Score]:
    """Run the entrants in turns, and return each one's median score.

    The first turn may load compiled code, so it is left out unless it is long.
    """
    scores = [[_score(case, entrant, check)] for entrant in entrants]
    for _ in range(repeats):
        for entrant, own in zip(entrants, scores, strict=True):
            if own[0].ms < 20_000:
                own.append(_score(case, entrant, check))
    return [Score(*map(statistics.median, zip(*own[1:] or own, strict=True))) for own in scores]


def milliseconds(work: Callable[[], object]) -> float:
    """Return the time of one call. Freeing its result is not counted."""
    started = time.perf_counter()
    _kept = work()
    return (time.perf_counter() - started) * 1e3


def in_turns(entrants: Sequence[Callable[[], float]], repeats: int) -> list[float]:
    """Return the median of what each entrant measures. They take turns, after one to warm up."""
    turns = [[entrant() for entrant in entrants] for _ in range(repeats + 1)]
    return [statistics.median(own) for own in zip(*turns[1:], strict=True)]


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table under a title."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n{'| --- ' * len(header)}|")
    lines = PRINTED[f"| {' | '.join(header)} |"] = []
    for row in rows:
        lines.append(f"| {' | '.join(map(shown, row))} |")
        print(lines[-1], flush=True)


def shown(value: object) -> str:
    """Return a table's cell, with about three digits for a measurement."""
    if isinstance(value, float):
        digits = 0 if abs(value) >= 10 or value.is_integer() else 1 + (abs(value) < 4)
        return f"{value:,.{digits}f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _score(case: Case, entrant: Entrant, check: Check) -> Score:
    matrix = case.matrix
    empty = settled_mib()
    started = time.perf_counter()
    with entrant(case) as trial:
        loading = time.perf_counter() - started
        loaded = settled_mib()
        started = time.perf_counter()
        result = trial.run()
        spent = time.perf_counter() - started
        peak = status_mib("VmHWM")
        quality = check(matrix, trial.values(result))
    return Score(spent * 1e3, (loading + spent) * 1e3, loaded - empty, peak - loaded, quality)


def settled_mib() -> float:
    """Give free memory back to Linux, reset the peak, and return the resident MiB."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return status_mib("VmRSS")


def status_mib(key: str) -> float:
    """Return one memory figure of this process's status, in MiB."""
    return int(Path("/proc/self/status").read_text().split(f"{key}:")[1].split()[0]) / 1024
