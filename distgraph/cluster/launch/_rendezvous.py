"""How the tasks of one launch find their scheduler.

Rank 0 writes a connection file into a private folder on a shared file system, and the other ranks
wait for it. A rank that fails before the cluster has formed leaves a note there, so that the others
need not wait for it: most launchers would let them run on.
"""

import hashlib
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import NamedTuple

import psutil

from distgraph._errors import DistgraphError, option
from distgraph.cluster.launch._ranks import Task

FOLDER_VARIABLE = "DISTGRAPH_MEETING_DIR"
_FILE_NAME = "connection.json"
_FAILED = ".failed"
_NOTE_SECONDS = 120
_STAGGER_SECONDS = 5
"""A note from longer before this process began is from another launch with the same name."""
_formed = Event()


class OtherTaskFailed(DistgraphError):
    """Another rank failed before the cluster had formed."""


class ConnectionInfo(NamedTuple):
    """The scheduler's address, with the cluster's certificate and private key if it uses TLS."""

    address: str
    certificate: str | None
    key: str | None


@contextmanager
def connection_file(task: Task, connection: ConnectionInfo) -> Iterator[None]:
    """Write the connection file, which only this user can read, and remove it after the block."""
    with _writing_beside(folder := _folder(task)):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700)
        _publish(connection, folder / _FILE_NAME, task)
    try:
        yield
        _formed.set()
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def read_connection_file(task: Task, seconds: float) -> ConnectionInfo:
    """Wait up to ``seconds`` for rank 0's connection file, and return what it holds."""
    folder, deadline = _folder(task), time.monotonic() + seconds
    # Where nothing can be written, rank 0 cannot even leave a note.
    with _writing_beside(folder), tempfile.TemporaryFile(dir=folder.parent):
        pass
    while time.monotonic() < deadline:
        raise_if_another_failed(task)
        with suppress(FileNotFoundError):
            status = folder.lstat()
            if status.st_uid != os.getuid() or status.st_mode & 0o077:
                raise DistgraphError(f"{folder} is not private to you, so it cannot be trusted")
            return ConnectionInfo(*json.loads((folder / _FILE_NAME).read_text()))
        time.sleep(0.1)
    raise DistgraphError(
        f"task {task.rank} found no connection file from task 0 in {seconds:.0f} s. Do all nodes "
        f"share {folder.parent}? If not, set {FOLDER_VARIABLE}. To run each task alone, pass "
        f"{option('standalone', True)}"
    )


@contextmanager
def announcing_failure(task: Task | None) -> Iterator[None]:
    """Leave a note for the other ranks if the block raises before their cluster has formed."""
    try:
        yield
    except Exception as error:
        if task and not (_formed.is_set() or isinstance(error, OtherTaskFailed)):
            with suppress(DistgraphError), _writing_beside(folder := _folder(task)):
                cause = getattr(error, "_with_flags", None) or repr(error)
                _publish(f"task {task.rank} failed: {cause}", folder.with_suffix(_FAILED), task)
        raise


def raise_if_another_failed(task: Task) -> None:
    """Raise `OtherTaskFailed` if a rank of this launch has left a note. Remove expired notes."""
    note = _folder(task).with_suffix(_FAILED)
    launched = psutil.Process().create_time() - _STAGGER_SECONDS
    # Listing the folder also keeps NFS from caching a file's absence.
    for path in note.parent.glob(f"rendezvous-*{_FAILED}"):
        with suppress(OSError):
            if time.time() - (status := path.stat()).st_mtime > _NOTE_SECONDS:
                path.unlink()
            elif path == note and status.st_uid == os.getuid() and status.st_mtime > launched:
                raise OtherTaskFailed(json.loads(path.read_text()))


def _publish(value: object, path: Path, task: Task) -> None:
    """Write a JSON file that only this user can read, and that appears whole or not at all."""
    draft = path.with_suffix(f".{task.rank}")
    draft.touch(mode=0o600)
    draft.write_text(json.dumps(value))
    draft.replace(path)


@contextmanager
def _writing_beside(folder: Path) -> Iterator[None]:
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise DistgraphError(
            f"cannot write the connection file in {folder.parent} ({error.strerror}); "
            f"set {FOLDER_VARIABLE} to a folder that all nodes share"
        ) from error


def _folder(task: Task) -> Path:
    """Return a folder that all tasks of this launch and command agree on, and no others do."""
    root = os.environ.get(FOLDER_VARIABLE) or Path.home() / ".cache" / "distgraph"
    name = hashlib.sha256(os.fsencode("\0".join([task.launch, *sys.argv]))).hexdigest()[:24]
    return Path(root, f"rendezvous-{name}")
