"""Files and folders behind an fsspec URL.

Only those of fsspec's calls are used that neither expand a glob nor take a refusal for an absence.
That rules out ``exists``, ``isfile``, ``isdir``, ``glob``, ``cat``, ``copy`` and ``rm``.
"""

import glob
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import IO, Any

import fsspec
from fsspec.implementations.cached import CachingFileSystem

from distgraph._errors import DistgraphError, InputError
from distgraph._secrets import secrets_in, shown_url, without_secrets
from distgraph.io.places._place import FOLDER, Draft, FolderKind, Place
from distgraph.io.places._read_ahead import ReadAhead
from distgraph.io.places._replacement import Replacement


@dataclass(frozen=True, repr=False)
class RemotePlace(Place):
    """A URL, or a place that is reached from it on the same file system."""

    url: str
    options: Mapping[str, Any] = field(compare=False)
    key: str | None = None
    """Its path on the file system, if that is not the URL's own."""

    def __str__(self) -> str:
        if self.key is None or "://" in self.key:
            return shown_url(self.key or self.url)
        protocol = self.url.partition("://")[0]
        chain = re.search(r"://.*?(::.*)", shown_url(self.url))
        return f"{protocol}://{self.key.lstrip('/')}{chain[1] if chain else ''}"

    def __repr__(self) -> str:
        return f"<{self}>"

    @property
    def name(self) -> str:
        return posixpath.basename(shown_url(self._key).removesuffix("?***"))

    @property
    def identity(self) -> tuple[object, str]:
        with self._reporting(InputError):
            kind = fsspec.get_filesystem_class(self.url.partition("://")[0])
            host = str(kind._get_kwargs_from_urls(self.url).get("host")).lower()
            path = fsspec.core.strip_protocol(self.url)
        return (kind, host), posixpath.normpath(f"/{path.lstrip('/')}")

    def __truediv__(self, name: str) -> "RemotePlace":
        return replace(self, key=posixpath.join(self._key, name))

    def parent(self) -> "RemotePlace":
        return replace(self, key=posixpath.dirname(self._key))

    def size(self) -> int | None:
        with self._system() as (system, key), suppress(FileNotFoundError):
            size = _size_in(system.info(key))
            # Some tools leave an empty object under a folder's own key.
            may_hide = self.key is None and (size == 0 or self.url.endswith("/"))
            if size is None:
                raise InputError(f"{self} does not tell its size; download it first")
            return FOLDER if may_hide and self.entries() else size
        return None

    def entries(self) -> dict[str, int]:
        with self._system() as (system, key), suppress(FileNotFoundError, NotADirectoryError):
            found = {one["name"].rstrip("/"): one for one in system.ls(key, detail=True)}
            return {
                posixpath.basename(name): _size_in(one) or 0
                for name, one in sorted(found.items())
                if name.strip("/") != key.strip("/")
            }
        return {}

    def files_below(self) -> dict[str, int | None]:
        with self._system() as (system, key):
            if system.async_impl:  # An object store lists them all at once.
                found = system.find(key, detail=True).items()
                sizes = {name[len(key) + 1 :]: _size_in(one) for name, one in found}
                return {
                    name: n for name, n in sizes.items() if name[-1:] not in "/" and n != FOLDER
                }
        sizes = {}
        for name, size in self.entries().items():
            below = (self / name).files_below().items() if size == FOLDER else [("", size)]
            sizes |= {f"{name}/{rest}".rstrip("/"): size for rest, size in below}
        return sizes

    def matches(self) -> dict["RemotePlace", int]:
        parts, has_query = self._key.split("/"), shown_url(self._key).endswith("?***")
        for at, part in enumerate(parts):
            if glob.has_magic(part) and not has_query:
                return dict(replace(self, key="/".join(parts[:at]))._matching(parts[at:]))
        return {}

    def read(self, start: int = 0, stop: int | None = None) -> bytes:
        with self._system() as (system, key):
            return system.cat_file(key, start=start or None, end=stop)

    @contextmanager
    def open(self, head: bytes = b"") -> Iterator[IO[bytes]]:
        with self._system(cached=True) as (system, key):
            frugally = {"cache_type": ReadAhead.name, "cache_options": {"head": head}}
            # A web server need not serve ranges, and a cache has its own ways.
            is_plain = "://" in key or isinstance(system, CachingFileSystem)
            with system.open(key, "rb", **({} if is_plain else frugally)) as stream:
                yield stream

    @contextmanager
    def writing(self, mode: str = "wb") -> Iterator[IO[bytes]]:
        with self._system(DistgraphError) as (system, key), system.open(key, mode) as stream:
            yield stream

    def obstacle(self, kind: FolderKind | None) -> str | None:
        if layer := re.match(r"(?:\w*cached?(?:://)?::)*+(\w+)(://.*?)?::", self.url):
            return f"cannot be written through {layer[1]}; name the file or folder itself"
        if "/" not in self._key.strip("/") and not self._key.startswith("/"):
            return "is a whole bucket or host; name a file or folder inside it"
        return Replacement(self, kind).obstacle()

    def replacing(self, kind: FolderKind | None) -> AbstractContextManager[Draft]:
        return Replacement(self, kind).run()

    def write(self, content: bytes) -> None:
        """Make this a file with the content."""
        with self._system(DistgraphError) as (system, key):
            system.pipe_file(key, content)

    def copy_to(self, target: "RemotePlace") -> None:
        """Copy this file on the server, or move it where the file system can only do that."""
        with target._system(DistgraphError) as (system, key):
            try:
                system.cp_file(self._key, key)
            except NotImplementedError:
                system.mv(self._key, key)

    def make_folder(self) -> None:
        """Make this a folder, where the file system has such things. It never makes a bucket."""
        if self.size() is None:
            with self._system(DistgraphError) as (system, key), suppress(FileExistsError):
                system.mkdir(key, create_parents=False)

    def remove(self) -> None:
        """Remove this file, if it is there."""
        with self._system(DistgraphError) as (system, key), suppress(FileNotFoundError):
            system.rm_file(key)

    def remove_if_empty(self) -> None:
        """Remove this folder, if it exists and holds nothing."""
        if not self.entries() and self.size() == FOLDER:
            with self._system(DistgraphError) as (system, key):
                system.rmdir(key)

    @property
    def _key(self) -> str:
        if self.key is not None:
            return self.key
        with self._system() as (_, key):
            return key

    def _matching(self, parts: list[str]) -> Iterator[tuple["RemotePlace", int]]:
        """Yield what the parts of a glob match below this folder. As in a shell, * skips dots."""
        part, *rest = parts
        if rest and not glob.has_magic(part):
            yield from (self / part)._matching(rest)
            return
        if part == "**" and rest:
            yield from self._matching(rest)
        for name, size in self.entries().items():
            if fnmatchcase(name, part) and (part[0] == "." or name[0] != "."):
                if not rest:
                    yield self / name, size or (self / name).size() or 0
                elif size == FOLDER:
                    yield from (self / name)._matching(parts if part == "**" else rest)

    @contextmanager
    def _system(
        self, kind: type[DistgraphError] = InputError, cached: bool = False
    ) -> Iterator[tuple[Any, str]]:
        """Yield the file system, which has forgotten its listings, and the path there."""
        with self._reporting(kind):
            system, key = fsspec.url_to_fs(self.url, **self.options)
            while isinstance(system, CachingFileSystem) and not cached:
                system = system.fs
            system.invalidate_cache()
            yield system, key if self.key is None else self.key

    @contextmanager
    def _reporting(self, kind: type[DistgraphError]) -> Iterator[None]:
        """Turn a file system's own errors in the block into ``kind``, without any secret."""
        try:
            yield
        except (DistgraphError, MemoryError):
            raise
        except Exception as error:
            cause = without_secrets(f"{type(error).__name__}: {error}")
            secrets = {*_texts_in(self.options), *secrets_in(self.url)}
            for secret in sorted(secrets, key=len, reverse=True):
                cause = cause.replace(secret, "***")
            raise kind(f"{self}: {cause}") from None


def _size_in(details: Mapping[str, Any]) -> int | None:
    return FOLDER if details["type"] == "directory" else details["size"]


def _texts_in(value: Any) -> list[str]:
    if isinstance(value, Mapping | list | tuple):
        parts = value.values() if isinstance(value, Mapping) else value
        return [text for part in parts for text in _texts_in(part)]
    text = value.decode(errors="replace") if isinstance(value, bytes) else value
    return [text] if isinstance(text, str) and text else []
