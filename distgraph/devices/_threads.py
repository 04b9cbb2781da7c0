"""Threads for kernels that release the GIL.

Numba's own threading layers are avoided: one aborts the process when two threads enter it, which
two runs on one worker would do, and another does not survive a fork.
"""

import os
import re
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

from distgraph.devices._cgroups import cpu_quotas

T = TypeVar("T")
R = TypeVar("R")

_pool_thread = threading.local()

# Read once, as OpenMP and Numba do: starting a Dask nanny later sets OMP_NUM_THREADS to 1.
_THREAD_LIMITS = [
    int(found[1])
    for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")
    if (found := re.fullmatch(r"\s*0*([1-9]\d{0,8})\s*(,.*)?", os.environ.get(name, "")))
]


def pinned_cores() -> int:
    """Return the number of cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def available_cores() -> int:
    """Return the number of cores that this process may keep busy, within any CPU quota."""
    return min([pinned_cores(), *cpu_quotas()])


def default_threads(cores: int | None = None) -> int:
    """Return how many threads to run on these cores, or on all, within the environment's limits."""
    return max(1, min([available_cores() if cores is None else cores, *_THREAD_LIMITS]))


def one_ahead(steps: Sequence[Callable[[], R]]) -> Iterator[R]:
    """Yield what each step returns, while another thread already runs the next."""
    with ThreadPoolExecutor(1, "distgraph") as pool:
        running = deque(map(pool.submit, steps[:1]))
        for at in range(len(steps)):
            running.extend(map(pool.submit, steps[at + 1 : at + 2]))
            yield running.popleft().result()


def _mark_pool_thread() -> None:
    _pool_thread.marked = True


class Threads:
    """A thread pool. A call from one of its own threads runs serially, so it cannot deadlock."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._pool: ThreadPoolExecutor | None = None
        self._process = 0

    @property
    def count(self) -> int:
        """The number of threads that the caller can use, which is 1 inside the pool."""
        return 1 if hasattr(_pool_thread, "marked") else self._count

    def stream(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield ``function(item)`` in order, working only a few items ahead to bound memory."""
        if self.count == 1:
            yield from map(function, items)
            return
        running: deque[Future[R]] = deque()
        for item in items:
            running.append(self._executor().submit(function, item))
            if len(running) > 2 * self._count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Return ``function(item)`` for each item, in order."""
        if self._count == 1 or len(items) == 1:
            return [*map(function, items)]
        return [*self.stream(function, items)]

    def split(self, function: Callable[[slice], R], length: int, grain: int = 1 << 16) -> list[R]:
        """Return ``function(part)`` for slices that cover ``range(length)``, in order.

        No slice is much shorter than ``grain``, unless it is the only one.
        """
        if self._count == 1 or length < 2 * grain or self.count == 1:
            return [function(slice(0, length))]
        parts = min(2 * self._count, length // grain)
        cuts = [length * part // parts for part in range(parts + 1)]
        return self.map(function, [slice(*ends) for ends in pairwise(cuts)])

    def stop(self) -> None:
        """End the threads until they are needed again. Arrow keeps what a living one has freed."""
        if self._pool is not None and self._process == os.getpid():
            self._pool.shutdown()
        self._pool = None

    def _executor(self) -> ThreadPoolExecutor:
        # A forked child inherits the pool but none of its threads.
        if self._pool is None or self._process != os.getpid():
            self._pool = ThreadPoolExecutor(self._count, "distgraph", _mark_pool_thread)
            self._process = os.getpid()
        return self._pool
