"""Files and folders on a disk.

An output is made in a *draft*: a hidden folder beside its destination, from which it is renamed.
The writer holds a lock in it, which the system releases when the writer dies. So a later write can
tell an abandoned draft.
"""

import glob
import os
import re
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

import locket
import psutil

from distgraph._errors import DistgraphError, InputError
from distgraph.io.places._place import (
    FOLDER,
    OTHER_DATA,
    SINGLE_FILE,
    Draft,
    FolderKind,
    Place,
    draft_prefix,
    open_drafts,
)

_NEW, _EARLIER, _LOCK = "new", "earlier", "lock"


@dataclass(frozen=True)
class LocalPlace(Place):
    """A path, which means the same to a worker with another working folder."""

    shown: str = field(compare=False)
    """The path as the user gave it."""
    working_folder: str = field(compare=False)
    path: Path = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", Path(self.working_folder, self.shown))

    def __str__(self) -> str:
        return self.shown

    @property
    def name(self) -> str:
        return self.path.name

    def __truediv__(self, name: str) -> "LocalPlace":
        return LocalPlace(os.path.join(self.shown, name), self.working_folder)

    def parent(self) -> "LocalPlace":
        return LocalPlace(os.path.dirname(self.shown), self.working_folder)

    def size(self) -> int | None:
        if os.path.isfile(self.path):
            return os.path.getsize(self.path)
        if os.path.exists(self.path) and not os.path.isdir(self.path):
            raise InputError(f"{self} is not a regular file; save the stream to a file first")
        return FOLDER if os.path.isdir(self.path) else None

    def entries(self) -> dict[str, int]:
        paths = self.path.iterdir() if os.path.isdir(self.path) else ()
        return {one.name: one.stat().st_size if one.is_file() else FOLDER for one in paths}

    def files_below(self) -> dict[str, int | None]:
        sizes: dict[str, int | None] = {}

        def note(error: OSError) -> None:
            sizes[error.filename] = None

        for parent, _, names in os.walk(self.path, onerror=note, followlinks=True):
            for path in (os.path.join(parent, name) for name in names):
                sizes[path] = os.path.getsize(path) if os.path.isfile(path) else None
        return {os.path.relpath(path, self.path): size for path, size in sizes.items()}

    def matches(self) -> dict["LocalPlace", int]:
        names = sorted(glob.glob(self.shown, root_dir=self.working_folder, recursive=True))
        places = (LocalPlace(name, self.working_folder) for name in names)
        return {place: place.size() or 0 for place in places}

    def read(self, start: int = 0, stop: int | None = None) -> bytes:
        with self.open() as stream:
            stream.seek(start)
            return stream.read(-1 if stop is None else stop - start)

    def open(self, head: bytes = b"") -> IO[bytes]:
        return self.path.open("rb")

    @contextmanager
    def writing(self, mode: str = "wb") -> Iterator[IO[bytes]]:
        with _reporting(self), self.path.open(mode) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())  # NFS reports a full disk only now.

    def obstacle(self, kind: FolderKind | None) -> str | None:
        if self.shown.startswith("~"):
            return "cannot be written: no user has that name"
        path = self.path.resolve()
        if not path.parent.is_dir():
            return f"cannot be written: the folder {path.parent} does not exist"
        if not os.access(path.parent, os.W_OK):
            return f"cannot be written: no permission to write in {path.parent}"
        try:
            mode = path.stat().st_mode
        except FileNotFoundError:
            return None
        if kind is None and not stat.S_ISREG(mode):
            return "exists and is not a regular file"
        if kind and not (stat.S_ISDIR(mode) and kind.owns(self, self.entries())):
            return OTHER_DATA
        # Renaming ignores the permissions of what it replaces, and root passes any check of access.
        if not (mode & 0o222 and os.access(path, os.W_OK)):
            return "is read-only; choose another name, or make it writable"
        if path.samefile(os.curdir):
            return "is the working folder, which cannot be replaced; name a folder inside it"
        if str(path) in {disk.mountpoint for disk in psutil.disk_partitions(all=True)}:
            return "is a mount point, which cannot be replaced; write inside a mounted folder"
        return None

    @contextmanager
    def replacing(self, kind: FolderKind | None) -> Iterator[Draft]:
        path = self.path.resolve()
        with _reporting(self), _draft_for(path) as draft:
            (draft / _NEW).mkdir()
            yield Draft(folder := LocalPlace(str(draft / _NEW), ""), folder)
            new = draft / _NEW if kind else draft / _NEW / SINGLE_FILE
            # Someone may have put files there since the name was checked.
            if problem := self.obstacle(kind):
                raise InputError(f"{self} {problem}")
            if path.exists():
                shutil.copymode(path, new)
                if kind:
                    path.rename(draft / _EARLIER)
            new.replace(path)


@contextmanager
def _draft_for(path: Path) -> Iterator[Path]:
    """Yield a new draft, having cleared those that dead processes left for the same name."""
    prefix = draft_prefix(path.name)
    for old in path.parent.glob(f"{glob.escape(prefix)}*.partial"):
        with suppress(OSError, locket.LockError):
            with locket.lock_file(old / _LOCK, timeout=0):
                pass
            _discard(old, path)
    draft = path.with_name(f"{prefix}{uuid.uuid4().hex[:8]}.partial")
    open_drafts.add(discard := partial(_discard, draft, path))
    try:
        with ExitStack() as stack:
            draft.mkdir()
            with suppress(OSError):  # Without locks, no draft is ever taken for abandoned.
                stack.enter_context(locket.lock_file(draft / _LOCK, timeout=1))
            yield draft
    finally:
        discard()
        open_drafts.remove(discard)


def _discard(draft: Path, path: Path) -> None:
    """Remove a draft. If it was stopped between its two renames, put the earlier folder back."""
    if not os.path.lexists(path):
        with suppress(FileNotFoundError):
            (draft / _EARLIER).rename(path)
    shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def _reporting(place: Place) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        shown = re.sub(r"(?<=/)\.[^/]*\.partial/.*", "", str(place))
        raise DistgraphError(f"could not write to {shown}: {error.strerror or error}") from error
