"""Sharing the parts of an input among the workers."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from distgraph.devices._threads import Threads
from distgraph.engine._team import Team, WorkerLocal
from distgraph.io._source import Parts, Piece


def deal_out(team: Team, parts: Parts, sent: WorkerLocal[deque[Any]]) -> None:
    """Add to ``sent`` the batches that the client holds, in turn, and those of Dask's tasks."""
    for worker, batch in zip(cycle(range(team.n_workers)), parts.in_memory):
        team.ask(worker, collect, sent, [batch])
    team.compute(parts.tasks, collect, sent)


def collect(sent: WorkerLocal[deque[Any]], batches: list[Any]) -> None:
    sent.get().extend(batches)


def own_batches(sent: deque[Any], pieces: Sequence[Piece], threads: Threads) -> Iterator[Any]:
    """Yield the batches that a worker was sent, which it then lets go, and those of its pieces."""
    while sent:
        yield sent.popleft()
    for piece in pieces:
        yield from piece.read(threads)


def share_out(pieces: Sequence[Piece], n_workers: int) -> list[list[Piece]]:
    """Return each worker's pieces. The largest go first, each to the worker with least so far."""
    shares: list[list[int]] = [[] for _ in range(n_workers)]
    loads = np.zeros(n_workers)
    for number in sorted(range(len(pieces)), key=lambda number: -pieces[number].size):
        worker = int(loads.argmin())
        shares[worker].append(number)
        loads[worker] += pieces[number].size + 1
    return [[pieces[number] for number in sorted(share)] for share in shares]
