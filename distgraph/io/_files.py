"""Finding input files, and opening them through compression and archives."""

import bz2
import glob
import gzip
import lzma
import os
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import IO, Any

import pyarrow as pa

from distgraph._errors import InputError

_COMPRESSIONS: dict[str, tuple[bytes, Callable[[Any], Any]]] = {
    "gz": (rb"\x1f\x8b", gzip.open),
    "bz2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
    "zst": (rb"\x28\xb5\x2f\xfd", lambda raw: pa.CompressedInputStream(raw, "zstd")),
}
_READ_ERRORS = (
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    NotImplementedError,
)
_NOT_GRAPHS = re.compile(r"(?i)^([._]|readme|licen[cs]e|meta\.|ent\.|rel\.)")
_SAMPLE_BYTES = 1 << 20


@dataclass(frozen=True)
class File:
    name: str
    """As the user gave it."""
    location: str
    """An absolute path or a URL: the same for every worker."""
    size: int
    compression: str | None = None
    archive: str | None = None
    member: str | None = None

    @property
    def seekable(self) -> bool:
        return not (self.compression or self.archive)

    @property
    def suffix(self) -> str:
        """The extension that names the format."""
        suffixes = PurePosixPath((self.member or self.location).lower()).suffixes
        return next((suffix for suffix in suffixes[::-1] if suffix[1:] not in _COMPRESSIONS), "")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content. A failure to read it, inside the block too, becomes an ``InputError``."""
        try:
            with ExitStack() as stack:
                stream = stack.enter_context(_open_raw(self.location))
                if self.compression:
                    stream = stack.enter_context(_COMPRESSIONS[self.compression][1](stream))
                if self.archive == "zip":
                    archive = stack.enter_context(zipfile.ZipFile(stream))
                    stream = stack.enter_context(archive.open(self.member or ""))
                elif self.archive == "tar":
                    tar = stack.enter_context(tarfile.open(fileobj=stream, mode="r|"))
                    stream = tar.extractfile(next(one for one in tar if one.name == self.member))
                yield stream
        except FileNotFoundError as error:
            raise InputError(
                f"{self.name}: no such file. On a cluster, every worker must see it"
            ) from error
        except PermissionError as error:
            raise InputError(f"{self.name}: no permission to read it") from error
        except _READ_ERRORS as error:
            raise InputError(f"{self.name} is damaged or cut short: {error}") from error

    @contextmanager
    def open_seekable(self) -> Iterator[IO[bytes]]:
        with self.open() as stream:
            if self.seekable:
                yield stream
            else:
                with tempfile.TemporaryFile() as unpacked:
                    shutil.copyfileobj(stream, unpacked)
                    unpacked.seek(0)
                    yield unpacked

    def head(self, count: int) -> bytes:
        with self.open() as stream:
            return stream.read(count)

    def estimated_content_size(self) -> int:
        """For compressed content, by how well its beginning compresses."""
        if self.seekable:
            return self.size
        sample = self.head(_SAMPLE_BYTES)
        if len(sample) < _SAMPLE_BYTES:
            return len(sample)
        return self.size * len(sample) // len(zlib.compress(sample, 1))


def is_url(path: str) -> bool:
    return "://" in path


def find_files(pattern: str) -> list[File]:
    """The files that a path, folder, glob or URL names, in order of name."""
    found = _find_remote(pattern) if is_url(pattern) else _find_local(pattern)
    if not found:
        raise InputError(f"{pattern}: no such file, or no data file in that folder")
    return [_unwrapped(file) for file in found]


def _find_local(pattern: str) -> list[File]:
    pattern = os.path.expanduser(pattern)
    matches = [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern, recursive=True))
    paths = []
    for match in matches:
        if os.path.isdir(match):
            inside = sorted(glob.glob("**", root_dir=match, recursive=True))
            paths += [
                path
                for name in inside
                if _is_data(name) and os.path.isfile(path := os.path.join(match, name))
            ]
        elif not os.path.isfile(match):
            raise InputError(f"{match} is not a regular file; save the stream to a file first")
        elif match == pattern or not os.path.basename(match).startswith("_"):
            paths.append(match)
    return [
        File(path, os.path.abspath(path), os.path.getsize(path)) for path in dict.fromkeys(paths)
    ]


def _find_remote(url: str) -> list[File]:
    import fsspec

    try:
        system, path = fsspec.url_to_fs(url)
        if system.isfile(path):
            return [File(url, url, system.size(path))]
        if system.isdir(path):
            inside = system.find(path, detail=True)
            entries = {name: inside[name] for name in inside if _is_data(name[len(path) :])}
        else:
            entries = system.glob(path, detail=True)
    except (ImportError, ValueError, OSError) as error:
        raise InputError(f"{url}: {error}") from error
    return [
        File(system.unstrip_protocol(name), system.unstrip_protocol(name), entry["size"])
        for name, entry in sorted(entries.items())
        if entry["type"] == "file"
    ]


def _open_raw(location: str) -> Any:
    if not is_url(location):
        return open(location, "rb")
    import fsspec

    system, path = fsspec.url_to_fs(location)
    return system.open(path, "rb")


def _is_data(path: str) -> bool:
    """Not a marker such as ``_SUCCESS``, a hidden file or a read-me."""
    return not any(_NOT_GRAPHS.match(part) for part in PurePosixPath(path).parts)


def _unwrapped(file: File) -> File:
    head = file.head(512)
    for compression, (magic, _) in _COMPRESSIONS.items():
        if re.match(magic, head):
            file = replace(file, compression=compression)
            head = file.head(512)
            break
    if head.startswith(b"PK\x03\x04"):
        with file.open_seekable() as stream, zipfile.ZipFile(stream) as archive:
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        names = [entry.filename for entry in entries]
        if "[Content_Types].xml" in names or "mimetype" in names:
            raise InputError(f"{file.name} is a workbook; save the sheet as CSV")
        if any(entry.flag_bits & 1 for entry in entries):
            raise InputError(f"{file.name} is encrypted; unpack it first")
        if all(name.endswith(".npy") for name in names):
            return file
        return replace(file, archive="zip", member=_the_graph(file, names))
    if head[257:263] in (b"ustar\0", b"ustar "):
        with file.open() as stream:
            with tarfile.open(fileobj=stream, mode="r|") as tar:
                names = [entry.name for entry in tar if entry.isfile()]
            while stream.read(_SAMPLE_BYTES):  # The checksum is at the very end.
                pass
        return replace(file, archive="tar", member=_the_graph(file, names))
    return file


def _the_graph(file: File, names: list[str]) -> str:
    """KONECT ships its graph as ``out.NAME``, SuiteSparse as ``NAME/NAME.mtx``."""
    paths = {name: PurePosixPath(name) for name in names if _is_data(name)}
    for candidates in (
        list(paths),
        [name for name, path in paths.items() if path.name.startswith("out.")],
        [name for name, path in paths.items() if path.name == f"{path.parent.name}.mtx"],
        [name for name, path in paths.items() if path.suffix in (".mtx", ".edges")],
    ):
        if len(candidates) == 1:
            return candidates[0]
    raise InputError(
        f"{file.name} does not hold exactly one graph, but {sorted(paths)[:10]}; "
        "unpack it and name the file"
    )
