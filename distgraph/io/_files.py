"""Opening input files through compression and archives."""

import bz2
import gzip
import lzma
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import IO, Any

import pyarrow as pa

from distgraph._errors import InputError
from distgraph.io._listing import list_files, may_hold_edges, passed_over, split_data
from distgraph.io.places._names import NO_OPTIONS, Storage, place_of
from distgraph.io.places._place import Place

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
_SAMPLE_BYTES = 1 << 20


@dataclass(frozen=True)
class File:
    """An input file. It keeps nothing open, so it can be sent to a worker."""

    place: Place
    size: int
    compression: str | None = None
    archive: str | None = None
    member: str | None = None
    kept: bytearray = field(default_factory=bytearray, repr=False, compare=False)
    """Its first bytes as they are stored, if `keep_start` has fetched them."""

    @property
    def name(self) -> str:
        return str(self.place)

    @property
    def seekable(self) -> bool:
        return not (self.compression or self.archive)

    @property
    def suffix(self) -> str:
        """The extension that names the format."""
        suffixes = PurePosixPath((self.member or self.place.name).lower()).suffixes
        return next((suffix for suffix in suffixes[::-1] if suffix[1:] not in _COMPRESSIONS), "")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Yield the content. A failure to read it, inside the block too, is an `InputError`."""
        try:
            with ExitStack() as stack:
                stream: Any = stack.enter_context(self.place.open(bytes(self.kept)))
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
        """Yield the content, unpacked into a temporary file if it is not seekable."""
        with self.open() as stream:
            if self.seekable:
                yield stream
            else:
                with tempfile.TemporaryFile() as unpacked:
                    shutil.copyfileobj(stream, unpacked)
                    unpacked.seek(0)
                    yield unpacked

    def keep_start(self, count: int) -> None:
        """Fetch so many first bytes from behind a URL once, for all who will look at them."""
        if self.size and not self.place.path:
            with self.place.open() as stream:
                self.kept[:] = stream.read(count)

    def head(self, count: int) -> bytes:
        with self.open() as stream:
            return stream.read(count)

    def estimated_content_size(self) -> int:
        """Return the content's size, judged if need be by how well its beginning compresses."""
        if self.seekable:
            return self.size
        sample = self.head(_SAMPLE_BYTES)
        if len(sample) < _SAMPLE_BYTES:
            return len(sample)
        return self.size * len(sample) // len(zlib.compress(sample, 1))


def find_files(
    pattern: str, warnings: list[str] | None = None, storage: Storage = NO_OPTIONS
) -> list[File]:
    """Return the files that a path, folder, glob or URL names, in order of name.

    If one that might hold data is passed over, this adds a message to ``warnings``.
    """
    warnings = [] if warnings is None else warnings
    if not (sizes := list_files(place := place_of(pattern, storage), warnings)):
        raise InputError(
            "".join(warnings[-1:]) or f"{place}: no such file, or no data file in that folder"
        )
    return [_unwrapped(File(place, size), warnings) for place, size in sizes.items()]


def _unwrapped(file: File, warnings: list[str]) -> File:
    """Return the file with its compression, and with the graph in it if it is an archive."""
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
        return replace(file, archive="zip", member=_the_graph(file, names, warnings))
    if head[257:263] in (b"ustar\0", b"ustar "):
        with file.open() as stream:
            with tarfile.open(fileobj=stream, mode="r|") as tar:
                names = [entry.name for entry in tar if entry.isfile()]
            while stream.read(_SAMPLE_BYTES):  # The checksum is at the very end.
                pass
        return replace(file, archive="tar", member=_the_graph(file, names, warnings))
    return file


def _the_graph(file: File, names: list[str], warnings: list[str]) -> str:
    """Return the member of an archive that holds the graph.

    KONECT ships it as ``out.NAME``. SuiteSparse ships it as ``NAME/NAME.mtx``, beside vectors and
    notes whose names start with ``NAME_``.
    """
    data, unread = split_data(names)
    paths = {name: PurePosixPath(name) for name in data}
    for candidates in (
        list(paths),
        [name for name, path in paths.items() if path.name.startswith("out.")],
        [name for name, path in paths.items() if path.name == f"{path.parent.name}.mtx"],
        [name for name, path in paths.items() if path.suffix in (".mtx", ".edges")],
    ):
        if len(candidates) == 1:
            graph = paths.pop(candidates[0])
            extra = f"{graph.stem}_" if graph.name == f"{graph.parent.name}.mtx" else "/"
            unread += [name for name, path in paths.items() if not path.name.startswith(extra)]
            if any(map(may_hold_edges, unread)):
                break
            if unread:
                warnings.append(f"{passed_over(file.name, unread)}, and read {graph}")
            return candidates[0]
    raise InputError(
        f"{file.name} does not hold exactly one graph, but {sorted(names)[:10]}; "
        "unpack it and name the file"
    )
