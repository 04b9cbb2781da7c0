"""A job's messages between Dask workers, over connections that stay open.

The first message to a peer opens a *stream*: it calls a handler there, which reads until the job
ends. So a message costs one write and no reply. The connections are Dask's own, under the worker's
security settings, and a later job uses them again.
"""

import asyncio
import pickle
import time
from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from queue import Empty, SimpleQueue
from typing import Any

from distributed.protocol import to_serialize

from distgraph._errors import DistgraphError
from distgraph._progress import Progress
from distgraph.cluster._codec import decode, encode
from distgraph.cluster.runtime._failures import link_error
from distgraph.engine._exchange import COORDINATOR, Exchange

STREAM_HANDLER = "distgraph_stream"
LEASE_SECONDS = 120.0
_POLL_SECONDS = 0.2
_INLINE_BYTES = 1 << 16
"""A smaller buffer is copied into its pickle, which costs less than a frame of its own."""


class RunningJob:
    """A job's state on one worker: its unread messages, its lease, and the error that ended it."""

    def __init__(self) -> None:
        self.inboxes: defaultdict[int, SimpleQueue[Any]] = defaultdict(SimpleQueue)
        self.ended: Exception | None = None
        """Only copies are raised, since a traceback kept here would keep the job's arrays alive."""
        self.progress: Progress | None = None
        self.parcel = b""
        self.renew()

    def renew(self) -> None:
        self.lease_end = time.monotonic() + LEASE_SECONDS

    @property
    def expired(self) -> bool:
        return time.monotonic() > self.lease_end

    def end(self, reason: str | Exception) -> None:
        """End the job and drop its unread messages. The first reason given is the one kept."""
        self.ended = self.ended or (DistgraphError(reason) if isinstance(reason, str) else reason)
        self.inboxes = defaultdict(SimpleQueue)


async def read_stream(comm: Any, job: RunningJob, sender: int, address: str) -> None:
    """Put a peer's messages in the job's inbox until it sends None. An error ends the job."""
    try:
        while (frames := await comm.read()) is not None:
            if not job.ended:
                job.inboxes[sender].put(frames)
            del frames
    except OSError as error:
        job.end(link_error(error, address))
        raise
    except Exception as error:
        job.end(f"a message from the worker at {address} failed: {error!r}")
        comm.abort()


class DaskExchange(Exchange):
    """One worker's `Exchange` over streams.

    The worker's event loop creates, flushes and closes it. The job's thread sends and receives.
    """

    def __init__(
        self, pool: Any, address: str, addresses: Sequence[str], job_id: str, job: RunningJob
    ) -> None:
        super().__init__(addresses.index(address), len(addresses))
        self.carries_device_arrays = address.startswith("ucx")
        self._pool, self._job, self._addresses = pool, job, addresses
        self._stream_header = {"job_id": job_id, "sender": self.worker, "address": address}
        self._loop = asyncio.get_running_loop()
        self._inboxes = [job.inboxes[worker] for worker in range(len(addresses))]
        self._outboxes: dict[int, asyncio.Queue[Any]] = {}
        self._writers: list[asyncio.Task[None]] = []

    def send(self, worker: int, message: Any) -> None:
        if worker == self.worker:
            self._inboxes[worker].put(message)
        else:
            body, *parts = encode(message, _INLINE_BYTES, self.carries_device_arrays)
            # Dask sends bare bytes faster than a list.
            frames = [body, *([*map(to_serialize, own)] for own in parts)] if any(parts) else body
            self._loop.call_soon_threadsafe(self._enqueue, worker, frames)

    def receive(self, worker: int) -> Any:
        while not self._job.ended:
            try:
                found = self._inboxes[worker].get(timeout=_POLL_SECONDS)
            except Empty:
                if self._job.expired:
                    self._job.end(f"the client was silent for {LEASE_SECONDS:.0f} s")
            else:
                if worker == self.worker:
                    return found
                return pickle.loads(found) if isinstance(found, bytes) else decode(*found)
        raise copy(self._job.ended)

    def report(self, progress: Progress) -> None:
        if self.worker == COORDINATOR:
            self._job.progress = progress

    async def flush(self) -> None:
        """Close the streams, and wait until the others have all that this worker sent."""
        self.close()
        while writing := [task for task in self._writers if not task.done()]:
            if self._job.ended or self._job.expired:
                break
            await asyncio.wait(writing, timeout=_POLL_SECONDS)
        if self._job.ended or writing:
            raise copy(self._job.ended or DistgraphError("a message was not delivered in time"))

    def close(self) -> None:
        """End each stream cleanly, even after an error, so that no peer thinks this worker lost."""
        while self._outboxes:
            self._outboxes.popitem()[1].put_nowait(None)

    def _enqueue(self, worker: int, frames: Any) -> None:
        if worker not in self._outboxes:
            self._outboxes[worker] = asyncio.Queue()
            writer = self._write_stream(self._addresses[worker], self._outboxes[worker])
            self._writers.append(self._loop.create_task(writer))
        self._outboxes[worker].put_nowait(frames)

    async def _write_stream(self, address: str, outbox: asyncio.Queue[Any]) -> None:
        """Send an outbox's messages to one peer, up to the None that ends the stream."""
        comm, delivered = None, False
        try:
            comm = await self._pool.connect(address)
            await comm.write({"op": STREAM_HANDLER, **self._stream_header})
            while (frames := await outbox.get()) is not None:
                if not self._job.ended:
                    await comm.write(frames, on_error="raise")
                del frames
            await comm.write(None)
            # The reply confirms delivery. The lease bounds the wait for a frozen peer.
            reply = asyncio.ensure_future(comm.read())
            while not (reply.done() or self._job.expired):
                await asyncio.wait([reply], timeout=_POLL_SECONDS)
            delivered = not reply.cancel() and reply.result() is None
        except OSError as error:
            self._job.end(link_error(error, address))
        except Exception as error:
            self._job.end(f"a message to the worker at {address} failed: {error!r}")
        finally:
            if comm is not None:
                if not delivered:
                    comm.abort()
                self._pool.reuse(address, comm)
