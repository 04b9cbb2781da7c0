"""Carrying an exception from a worker to the client, and telling whose fault a broken link is."""

import errno
import pickle
import traceback
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple, cast

import cloudpickle

from distgraph._errors import DistgraphError
from distgraph.engine._team import WorkerLost

_LOCAL_ERRNOS = {errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS, errno.EADDRNOTAVAIL}
"""The errors by which this process has run out of something, whatever the state of its peer."""


class Failure(NamedTuple):
    """An exception on a worker, in a form that can be pickled whatever it holds."""

    chain: list[tuple[bytes, str]]
    """The exception and then its causes, each as a pickle and as a line of text."""
    trace: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        """Return the record of an exception."""
        chain = [(_pickled(one), f"{type(one).__name__}: {one}") for one in _chain_of(error)]
        return cls(chain, "".join(traceback.format_exception(error)))

    def as_error(self, address: str) -> DistgraphError:
        """Return the exception with its type and causes, and the worker's traceback as a note.

        One that is not distgraph's own becomes a `DistgraphError` as well, and names the worker.
        """
        chain = [_unpickled(*link) for link in self.chain]
        if not isinstance(chain[0], DistgraphError):
            message = f"the worker at {address} failed: {self.chain[0][1]}"
            chain.insert(0, _as_distgraph_error(chain[0], message))
        for error, cause in pairwise(chain):
            error.__cause__ = cause
        chain[0].add_note(f"On the worker at {address}:\n{self.trace}")
        return cast(DistgraphError, chain[0])


def link_error(error: Exception, address: str) -> Exception:
    """Return `WorkerLost` if a failed connection shows that a peer is gone, else the cause."""
    for cause in _chain_of(error):
        if isinstance(cause, MemoryError):  # UCXX closes a connection whose message does not fit.
            return MemoryError(f"out of memory on a connection with {address}: {cause}")
        if isinstance(cause, OSError) and cause.errno in _LOCAL_ERRNOS:
            return OSError(cause.errno, f"{cause.strerror}, on a connection with {address}")
    return WorkerLost(address)


def _chain_of(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an exception and the causes that its traceback would show."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ if error.__suppress_context__ else error.__context__


def _pickled(error: BaseException) -> bytes:
    try:
        return cloudpickle.dumps(error)
    except Exception:
        return b""


def _unpickled(pickled: bytes, text: str) -> BaseException:
    try:
        return pickle.loads(pickled)
    except Exception:
        return Exception(text)


def _as_distgraph_error(error: BaseException, message: str) -> DistgraphError:
    """Return a copy of an exception that is a `DistgraphError` too, and shows ``message``."""
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        with suppress(Exception):
            both = _with_distgraph_base(error.__class__)(*error.__reduce__()[1])
            vars(both).update(vars(error), _with_flags=message, _original=error)
            return both
    return DistgraphError(message)


def _with_distgraph_base(kind: type[Exception]) -> Any:
    methods = {
        "__str__": lambda self: self._with_flags,
        "__reduce__": lambda self: (_as_distgraph_error, (self._original, self._with_flags)),
    }
    return type(kind.__name__, (kind, DistgraphError), {**methods, "__module__": kind.__module__})
