"""A model of many workers on few cores.

One run on threads records every message. Each worker is then run alone against that record, so it
has the caches to itself, and notes its CPU time between messages. The critical path follows from
those times and the order of the messages, which are taken to cost nothing. So a speed-up from here
is an upper bound: it sees no network, no shared memory bandwidth, and no cost of starting a job.
"""

import math
import pickle
import time
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar
from unittest.mock import patch

import distgraph as dg
from distgraph.engine._exchange import Exchange
from distgraph.engine._team import LocalTeam, WorkerLocal, arguments_for

R = TypeVar("R")

_WAIT_SECONDS = 600


class Event(NamedTuple):
    seconds: float
    """The worker's CPU time since its previous event."""
    to: int | None = None
    sender: int | None = None


class Model(NamedTuple):
    speed_up: float
    inflation: float
    """All workers' CPU time, over the baseline's."""
    critical_ms: float
    steps: int
    """The number of messages in the longest chain of them."""
    messages: int
    megabytes: float


class _Recorder(Exchange):
    def __init__(self, worker: int, team: "ReplayTeam") -> None:
        super().__init__(worker, team.n_workers)
        self.events: list[Event] = []
        self._team, self._since = team, time.thread_time()
        self._own: deque[Any] = deque()

    def send(self, worker: int, message: Any) -> None:
        if worker == self.worker:
            self._own.append(message)
            return
        self.note(to=worker)
        if not self._team.replaying:
            pickled = pickle.dumps(message, 5)
            self._team.record.append((self.worker, worker, pickled))
            self._team.queues[self.worker, worker].put(pickled)
        self._since = time.thread_time()

    def receive(self, worker: int) -> Any:
        if worker == self.worker:
            return self._own.popleft()
        self.note(sender=worker)
        message = pickle.loads(self._team.queues[worker, self.worker].get(timeout=_WAIT_SECONDS))
        self._since = time.thread_time()
        return message

    def note(self, to: int | None = None, sender: int | None = None) -> None:
        self.events.append(Event(time.thread_time() - self._since, to, sender))


class _OnEachWorker(WorkerLocal[Any]):
    def __init__(self) -> None:
        self.of: defaultdict[int, WorkerLocal[Any]] = defaultdict(WorkerLocal)

    def release(self) -> None:
        self.of.clear()


class ReplayTeam(LocalTeam):
    """Workers of one thread each in this process. While ``replaying``, they repeat the last job."""

    def __init__(self, n_workers: int) -> None:
        self.n_workers, self.threads = n_workers, [1] * n_workers
        self.replaying = False
        self.record: list[tuple[int, int, bytes]] = []
        self.events: list[list[Event]] = []
        pairs = ((one, other) for one in range(n_workers) for other in range(n_workers))
        self.queues: dict[tuple[int, int], SimpleQueue[bytes]] = {
            pair: SimpleQueue() for pair in pairs
        }

    def hold(self) -> WorkerLocal[Any]:
        return _OnEachWorker()

    def ask(self, worker: int, function: Callable[..., R], *args: Any) -> R:
        own = arguments_for(worker, args)
        return function(*(arg.of[worker] if isinstance(arg, _OnEachWorker) else arg for arg in own))

    def run(self, job: Callable[..., R], *args: Any) -> list[R]:
        def work(worker: int) -> R:
            exchange = _Recorder(worker, self)
            result = self.ask(worker, job, exchange, *args)
            exchange.note()
            self.events[worker] = exchange.events
            return result

        self.events = [[] for _ in range(self.n_workers)]
        if self.replaying:
            for sender, to, pickled in self.record:
                self.queues[sender, to].put(pickled)
            return [*map(work, range(self.n_workers))]
        self.record = []
        with ThreadPoolExecutor(self.n_workers) as pool:
            return [*pool.map(work, range(self.n_workers))]


def load_on_model(data: Any, n_workers: int) -> dg.Graph:
    with patch("distgraph.api._load.find_team", lambda client: ReplayTeam(n_workers)):
        return dg.load(data, device="cpu")


def model(
    graph: dg.Graph, solve: Callable[..., Any], baseline_ms: Callable[[], float], repeats: int
) -> Model:
    """Return the model of one job. The baseline and each interval count with their least time."""
    team = graph._held.team
    assert isinstance(team, ReplayTeam)
    solve(graph)
    runs, alone = [], math.inf
    with patch.object(team, "replaying", True):
        for _ in range(repeats):
            alone = min(alone, baseline_ms() / 1e3)
            solve(graph)
            runs.append(team.events)
    events = [
        [min(same, key=attrgetter("seconds")) for same in zip(*own, strict=True)]
        for own in zip(*runs, strict=True)
    ]
    seconds, steps = critical_path(events)
    total = sum(event.seconds for own in events for event in own)
    size = sum(len(pickled) for _, _, pickled in team.record)
    return Model(alone / seconds, total / alone, seconds * 1e3, steps, len(team.record), size / 1e6)


def critical_path(events: list[list[Event]]) -> tuple[float, int]:
    """Return the longest path through the workers' events, in seconds and in messages."""
    left = [deque(own) for own in events]
    clocks = [(0.0, 0)] * len(events)
    under_way: defaultdict[tuple[int, int], deque[tuple[float, int]]] = defaultdict(deque)
    while any(left):
        for worker, own in enumerate(left):
            while own and (own[0].sender is None or under_way[own[0].sender, worker]):
                event = own.popleft()
                seconds, steps = clocks[worker][0] + event.seconds, clocks[worker][1]
                if event.to is not None:
                    under_way[worker, event.to].append((seconds, steps + 1))
                if event.sender is not None:
                    sent = under_way[event.sender, worker].popleft()
                    seconds, steps = max(seconds, sent[0]), max(steps, sent[1])
                clocks[worker] = seconds, steps
    return max(seconds for seconds, _ in clocks), max(steps for _, steps in clocks)
