"""MPI ranks as threads of this process: a stand-in for as much of mpi4py as distgraph calls."""

import threading
from collections import defaultdict
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import nullcontext
from functools import cached_property
from queue import Empty, SimpleQueue
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

_DEADLINE_SECONDS = 280
# Python 3.11 locks a cached property for all instances, which would deadlock a collective one.
_NO_LOCK = property(lambda _: nullcontext(), lambda self, lock: vars(self).update(lock=lock))


class Communicator:
    """One rank's communicator. A send is copied at once, and a request is a pending receive."""

    def __init__(self, rank, size, queues, aborted, name="world"):
        self.rank, self.size = rank, size
        self._queues, self._aborted, self._name = queues, aborted, name
        self._attributes = {}

    def Get_rank(self):
        return self.rank

    def Get_size(self):
        return self.size

    def Get_attr(self, key):
        return self._attributes.get(key)

    def Set_attr(self, key, value):
        self._attributes[key] = value

    def Idup(self):
        return Communicator(self.rank, self.size, self._queues, self._aborted, "copy"), _done

    def Split_type(self, kind):
        return self

    def Free(self):
        pass

    def Isend(self, message, to):
        self._send("direct", to, message[0].tobytes())
        return _done

    def Irecv(self, message, sender):
        return lambda: _fill(message[0], self._receive("direct", sender))

    def Ialltoall(self, sent, received):
        return self._all_to_all(sent[:, None], received[:, None])

    def Ialltoallv(self, sending, receiving):
        def parts(data, layout, _):
            whole = np.frombuffer(data, np.uint8)
            return [whole[start : start + count] for count, start in zip(*layout, strict=True)]

        return self._all_to_all(parts(*sending), parts(*receiving))

    def allgather(self, value):
        for to in range(self.size):
            self._send("collective", to, value)
        return [self._receive("collective", sender) for sender in range(self.size)]

    def barrier(self):
        self.allgather(None)

    def _all_to_all(self, sent, received):
        for to, part in enumerate(sent):
            self._send("collective", to, part.tobytes())

        def request():
            for sender, part in enumerate(received):
                _fill(part, self._receive("collective", sender))

        return request

    def _send(self, kind, to, value):
        self._queues[self._name, kind, self.rank, to].put(value)

    def _receive(self, kind, sender):
        while not self._aborted.is_set():
            try:
                return self._queues[self._name, kind, sender, self.rank].get(timeout=0.05)
            except Empty:
                continue
        raise SystemExit("another rank failed, or the ranks are out of step")


def _done():
    pass


def _fill(array, data):
    assert array.nbytes == len(data)
    array[:] = np.frombuffer(data, array.dtype)


def _complete(requests):
    for request in requests:
        request()
    return True


_MPI = SimpleNamespace(
    Intracomm=Communicator,
    Comm=SimpleNamespace(Create_keyval=lambda delete_fn: 0),
    Request=SimpleNamespace(Testall=_complete),
    Is_initialized=lambda: True,
    Is_finalized=lambda: False,
    COMM_NULL=None,
    COMM_TYPE_SHARED=None,
    BYTE=None,
)


def run_on_ranks(size, program, *args):
    """Call ``program(comm, *args)`` on so many ranks at once, and raise the first error."""
    queues, aborted = defaultdict(SimpleQueue), threading.Event()
    comms = [Communicator(rank, size, queues, aborted) for rank in range(size)]
    with (
        patch("distgraph.cluster.mpi._channel.mpi_module", lambda: _MPI),
        patch.object(cached_property, "lock", _NO_LOCK, create=True),
        ThreadPoolExecutor(size) as pool,
    ):
        futures = [pool.submit(program, comm, *args) for comm in comms]
        done, _ = wait(futures, _DEADLINE_SECONDS, FIRST_EXCEPTION)
        aborted.set()
    for future in (*done, *futures):
        future.result()
