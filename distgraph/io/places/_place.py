"""What readers and writers may ask of a file or folder, wherever it is."""

import os
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, NamedTuple, Self

from distgraph._errors import DistgraphError

FOLDER = -1
"""The size that a listing gives for a folder."""
SINGLE_FILE = "file"
"""The name in its draft of an output that is one file."""
OTHER_DATA = "holds other data, which would be lost; choose another name"

open_drafts: set[Callable[[], None]] = set()
"""For each output that this process is writing, the function that abandons it."""


class Place(ABC):
    """A file or folder, which need not exist. It keeps nothing open, so a worker can be sent it.

    Its name is never taken as a glob, except by `matches`. Its text shows no secret.
    """

    path: Path | None = None
    """Its absolute path, if it is on a disk, where it can be mapped and written in ranges."""

    @property
    @abstractmethod
    def name(self) -> str:
        """The last part of its path."""

    @property
    def identity(self) -> tuple[object, str]:
        """Its file system and its path there, which every spelling of a URL shares."""
        return None, str(self.path)

    @abstractmethod
    def __truediv__(self, name: str) -> Self:
        """Return a place within this folder."""

    @abstractmethod
    def parent(self) -> Self:
        """Return the folder that holds this place."""

    @abstractmethod
    def size(self) -> int | None:
        """Return the file's size, `FOLDER`, or None if nothing is there."""

    @abstractmethod
    def entries(self) -> dict[str, int]:
        """Return the name and size of everything in the folder, which is nothing if it is none."""

    @abstractmethod
    def files_below(self) -> dict[str, int | None]:
        """Return the relative path and size of every file below, with None if it is unreadable."""

    @abstractmethod
    def matches(self) -> dict[Self, int]:
        """Return the places that the name matches as a glob, with their sizes."""

    @abstractmethod
    def read(self, start: int = 0, stop: int | None = None) -> bytes:
        """Return the file's bytes, or a range of them."""

    @abstractmethod
    def open(self, head: bytes = b"") -> AbstractContextManager[IO[bytes]]:
        """Return the file as a stream. ``head`` is its start, if that need not be fetched again."""

    @abstractmethod
    def writing(self, mode: str = "wb") -> AbstractContextManager[IO[bytes]]:
        """Return a stream whose content is stored for good once it is closed."""

    @abstractmethod
    def obstacle(self, kind: "FolderKind | None") -> str | None:
        """Return why a file, or a folder of this kind, may not be written here, or None."""

    @abstractmethod
    def replacing(self, kind: "FolderKind | None") -> AbstractContextManager["Draft"]:
        """Return a draft that replaces this file or folder if its block ends without an error."""


class FolderKind(NamedTuple):
    """One kind of folder that distgraph writes."""

    marker: str
    """The file that says which of the others make up the output."""
    own_files: Callable[[Place, Collection[str]], set[str]]
    """Returns those of the named files in a folder that distgraph provably wrote."""
    adopt: Callable[[Place, Collection[str]], bytes | None] | None = None
    """For a kind that other programs read too, returns a marker for a whole output without one."""

    def owns(self, folder: Place, entries: Mapping[str, int]) -> bool:
        """Return whether distgraph provably wrote all these entries of a folder."""
        if not entries or FOLDER in entries.values():
            return not entries
        return self.own_files(folder, entries) >= entries.keys()


class Draft(NamedTuple):
    """Where the files of an output are written before they take effect."""

    lock: Place
    """The draft is in force while this file exists."""
    folder: Place
    pattern: str = "{}"
    """Turns a file's final name into its name in ``folder``."""
    tag: str = ""
    """If it is not empty, every name but the marker's must hold it, and the marker must too."""

    def place(self, name: str) -> Place:
        return self.folder / self.pattern.format(name)

    @contextmanager
    def writing(self, name: str, mode: str = "wb") -> Iterator[IO[bytes]]:
        """Yield a stream for one of the output's files."""
        if self.lock.size() is None:
            raise DistgraphError(
                f"a worker cannot see the draft in {self.folder}; write to storage that all share, "
                "and under a name that no other job is writing"
            )
        with self.place(name).writing(mode) as stream:
            yield stream


@contextmanager
def whole_file(place: Place) -> Iterator[IO[bytes]]:
    """Yield a stream whose content replaces a file if the block ends without an error."""
    with place.replacing(None) as draft, draft.writing(SINGLE_FILE) as stream:
        yield stream


def tagged(name: str, tag: str) -> str:
    """Return a file's name with a draft's tag before its extension."""
    return name.replace(".", f".{tag}.", 1) if tag else name


def draft_prefix(name: str) -> str:
    """Return how the hidden name of an output's draft begins. It is short, but stands for it."""
    return f".{name[:40]}.{zlib.crc32(os.fsencode(name)):08x}"


def discard_drafts() -> None:
    """Remove this process's drafts. Call it before exiting without unwinding the writers."""
    for discard in [*open_drafts]:
        discard()
