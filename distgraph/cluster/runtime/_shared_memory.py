"""Passing large arrays between the workers of one node through memory that they share.

A sender owns a few *slots* in a file that exists only in memory and has no name. It copies a
message there piece by piece, and tells the receiver over their connection which slots to read. The
receiver opens the file through ``/proc``, which only the same user may do.
"""

import os
import secrets
import socket
import weakref
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple, Self

from distgraph._types import HostArray

SLOT_BYTES, N_SLOTS = 1 << 20, 16
_SLOTS_AT_ONCE = 4
"""So the receiver can empty some slots while the sender fills others."""
_FLAG_BYTES = 1 << 12
"""The file starts with a byte for each slot, which is 1 until the receiver has read that."""


class Offer(NamedTuple):
    """Where a peer may find a worker's slots."""

    host: str
    process: int
    descriptor: int
    name: str
    """It is random, so that no other file is taken for this one, as in another container."""


class Slots:
    """One worker's slots, as it or a peer has them open."""

    def __init__(self, descriptor: int, name: str) -> None:
        self._descriptor = descriptor
        self.offer = Offer(socket.gethostname(), os.getpid(), descriptor, name)
        weakref.finalize(self, os.close, descriptor)

    @classmethod
    def new(cls) -> Self | None:
        """Return empty slots, or None if this system cannot make them."""
        with suppress(AttributeError, OSError):
            slots = cls(os.memfd_create(name := f"distgraph-{secrets.token_hex(16)}"), name)
            os.fchmod(slots._descriptor, 0o600)
            os.ftruncate(slots._descriptor, _FLAG_BYTES + N_SLOTS * SLOT_BYTES)
            return slots
        return None

    @classmethod
    def offered(cls, offer: Offer) -> Self | None:
        """Return a peer's slots, or None if this process cannot reach them."""
        path = f"/proc/{offer.process:d}/fd/{offer.descriptor:d}"
        with suppress(OSError):
            if offer.host == socket.gethostname() and f"memfd:{offer.name}" in os.readlink(path):
                return cls(os.open(path, os.O_RDWR), offer.name)
        return None

    def fill(self, pieces: deque[HostArray]) -> list[int]:
        """Move the first few pieces to free slots, and return the numbers of those."""
        flags = os.pread(self._descriptor, N_SLOTS, 0)
        free = [number for number, is_full in enumerate(flags) if not is_full]
        for number in (free := free[: min(len(pieces), _SLOTS_AT_ONCE)]):
            piece = pieces.popleft()
            if os.pwrite(self._descriptor, piece.data, _start_of(number)) < len(piece):
                raise MemoryError("no memory is left to share with another worker")
            os.pwrite(self._descriptor, b"\1", number)
        return free

    def empty(self, numbers: Iterable[int], pieces: deque[HostArray]) -> None:
        """Read these slots into the first pieces, which are then dropped, and free the slots."""
        for number in numbers:
            os.preadv(self._descriptor, [pieces.popleft().data], _start_of(number))
            os.pwrite(self._descriptor, b"\0", number)


def slot_pieces(buffers: Iterable[HostArray]) -> deque[HostArray]:
    """Return views of arrays of bytes, each of which fits a slot."""
    return deque(
        one[at : at + SLOT_BYTES] for one in buffers for at in range(0, len(one), SLOT_BYTES)
    )


def _start_of(number: int) -> int:
    return _FLAG_BYTES + number * SLOT_BYTES
