"""The store's format: a folder with a manifest and one little-endian CSR matrix of the whole graph.

It says nothing of blocks, so it opens on any workers, and its arrays do not depend on who wrote it.
"""

import json
import re
import zlib
from collections.abc import Collection
from dataclasses import asdict, dataclass
from io import FileIO
from typing import Any

import numpy as np
import pyarrow as pa

from distgraph._errors import InputError
from distgraph._secrets import without_secrets
from distgraph.devices._files import ArrayFile, FileArray
from distgraph.graph._doubts import NEGATIVE, TWO_TABLES, Doubt
from distgraph.graph._ids import IS_SOURCE, WEIGHT, IdScheme
from distgraph.graph._partition import index_dtype
from distgraph.graph._summary import Notes
from distgraph.io.places._place import FOLDER, FolderKind, Place, tagged

VERSION = 2
MANIFEST = "distgraph.json"
CHECKED_BYTES = 1 << 24
"""The length of a segment of a file. Each has a CRC-32, so that workers can share the checking."""
VERTEX_ARRAYS = {"masses": np.int64, IS_SOURCE: np.bool_, WEIGHT: np.float64}
"""The type of each array that a store may have beside its graph, with an entry for each vertex."""
_TELLTALE = re.compile(r"distgraph\.json|indptr\.bin|\w+\.\d+-[0-9a-f]{8}\.bin")


@dataclass(frozen=True)
class Manifest:
    """The description of a stored graph. The field names are its keys in the JSON file."""

    n_vertices: int
    n_arcs: int
    n_rows: int | None
    base: int | None
    id_types: list[str]
    """One for each side."""
    id_text_bytes: int
    weighted: bool
    loops: int
    repeats: int
    filtered: int
    duplicates: str | None
    """How repeats were merged, if that is known."""
    doubts: list[dict[str, Any]]
    """Each has a code, the jobs that it concerns, and a message."""
    vertex_arrays: list[str]
    tag: str
    """The arrays' files have this in their names, unless it is empty."""
    checksums: dict[str, list[int]]
    """For each array, the CRC-32 of each of its segments."""

    @property
    def scheme(self) -> IdScheme:
        types = [*map(pa.type_for_alias, self.id_types)]
        is_text = self.id_text_bytes > 0 or pa.large_string() in types
        return IdScheme.of(self.n_vertices, self.n_rows, self.base, types, is_text)

    @property
    def notes(self) -> Notes:
        """The notes from reading the original input."""
        found = (Doubt(**one) if one["code"] else _doubt_in(one["message"]) for one in self.doubts)
        doubts = [*filter(None, found)]
        return Notes(self.loops, self.repeats, self.filtered, self.duplicates, doubts)

    @property
    def arrays(self) -> dict[str, tuple[np.dtype[Any], int]]:
        """The type and length of each array."""
        arrays: dict[str, tuple[Any, int]] = {
            "indptr": (np.int64, self.n_vertices + 1),
            "neighbors": (index_dtype(self.n_vertices), self.n_arcs),
        }
        if self.weighted:
            arrays["weights"] = (np.float64, self.n_arcs)
        if self.scheme.is_text:
            arrays["id_offsets"] = (np.int64, self.n_vertices + 1)
            arrays["id_text"] = (np.uint8, self.id_text_bytes)
        elif self.base is None:
            arrays["ids"] = (np.uint64 if "uint64" in self.id_types else np.int64, self.n_vertices)
        arrays |= {name: (VERTEX_ARRAYS[name], self.n_vertices) for name in self.vertex_arrays}
        return {
            name: (np.dtype(kind).newbyteorder("<"), length)
            for name, (kind, length) in arrays.items()
        }

    @property
    def file_sizes(self) -> dict[str, int]:
        return {name: dtype.itemsize * length for name, (dtype, length) in self.arrays.items()}

    @property
    def segments(self) -> list[tuple[str, int]]:
        """Every segment of every array, as the array's name and the segment's number in it."""
        return [
            (name, number)
            for name, size in self.file_sizes.items()
            for number in range(-(-size // CHECKED_BYTES))
        ]

    def file_of(self, array: str) -> str:
        """Return the name of an array's file."""
        return tagged(f"{array}.bin", self.tag)

    def read_segment(self, folder: Place, array: str, number: int) -> bytes:
        start = number * CHECKED_BYTES
        stop = min(start + CHECKED_BYTES, self.file_sizes[array])
        return (folder / self.file_of(array)).read(start, stop)

    def on_disk(self, folder: Place, name: str, low: int = 0, high: int | None = None) -> FileArray:
        """Return ``low:high`` of an array of a store on a disk, without reading it."""
        (dtype, length), path = self.arrays[name], str((folder / self.file_of(name)).path)
        return FileArray(ArrayFile(FileIO(path), path), dtype, 0, length)[low:high]

    def encoded(self) -> bytes:
        """Return the content of the manifest file, with the version and a checksum."""
        graph = asdict(self)
        return json.dumps(
            {"version": VERSION, "crc32": _crc_of(graph), "graph": graph}, indent=1
        ).encode()


def stored_doubts(doubts: list[Doubt]) -> list[dict[str, Any]]:
    """Return the doubts as a manifest holds them."""
    return [
        {"code": one.code, "concerns": one.concerns, "message": str(one.message)} for one in doubts
    ]


def is_store(folder: Place) -> bool:
    """Return whether a place is a store's folder, even one that has lost its manifest."""
    return folder.size() == FOLDER and any(map(_TELLTALE.fullmatch, folder.entries()))


def read_manifest(folder: Place) -> Manifest:
    """Return a store's manifest, having checked it and the length of every array's file.

    Raise `InputError` if the store is damaged or from a later release.
    """
    try:
        if MANIFEST not in (sizes := folder.entries()):
            raise FileNotFoundError(f"it has no {MANIFEST}")
        content = json.loads((folder / MANIFEST).read())
        if content["version"] not in range(1, VERSION + 1):
            raise _too_new(folder, f"is of version {content['version']!r:.20}")
        if content["crc32"] != _crc_of(graph := content["graph"]):
            raise damaged(folder, f"{MANIFEST} fails its checksum")
        manifest = Manifest(**(_from_version_1(graph) if content["version"] == 1 else graph))
        if {*manifest.vertex_arrays} - VERTEX_ARRAYS.keys():
            raise _too_new(folder, "holds a kind of data")
        for array, size in manifest.file_sizes.items():
            if (found := sizes.get(name := manifest.file_of(array))) != size:
                problem = "is missing" if found is None else f"has {found:,} bytes, not {size:,}"
                raise damaged(folder, f"{name} {problem}")
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise damaged(folder, str(error)) from error
    return manifest


def damaged(folder: Place, cause: str) -> InputError:
    """Return the error for a store that is damaged or cut short."""
    return InputError(
        f"the store {folder} is damaged or cut short ({cause}); remove it, and convert again"
    )


def _too_new(folder: Place, why: str) -> InputError:
    return InputError(
        f"the store {folder} {why}, which this release cannot read; upgrade distgraph"
    )


def _from_version_1(graph: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of a manifest of version 1 as those of the current version."""
    id_types = [graph.pop("id_type")] * (1 if graph["n_rows"] is None else 2)
    doubts = [
        {"code": "", "concerns": "match", "message": without_secrets(message)}
        for message in graph.pop("match_warnings")
    ]
    return dict(graph, id_types=id_types, doubts=doubts, duplicates=None, vertex_arrays=[], tag="")


def _doubt_in(warning: str) -> Doubt | None:
    """Return the doubt that a warning of version 1 stands for, unless the result was right."""
    if warning.startswith("edges of negative weight"):
        return Doubt(NEGATIVE, "maximize", warning)
    if "the weights are column" in warning:
        return None
    if "look like two tables" in warning:
        return Doubt(TWO_TABLES, "match", warning)
    return Doubt("unused numbers", "scores", warning)


def _own_files(folder: Place, names: Collection[str]) -> set[str]:
    """Return the files that a manifest of ours lists, and that manifest."""
    if (folder / MANIFEST).size() is None:
        return set()
    content = (folder / MANIFEST).read()
    try:
        graph = json.loads(content)["graph"]
        tag = graph.get("tag", "")
        return {MANIFEST, *(tagged(f"{array}.bin", tag) for array in graph["checksums"])}
    except (ValueError, KeyError, TypeError, AttributeError):
        return set()


def _crc_of(graph: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(graph, sort_keys=True).encode())


STORE_FOLDER = FolderKind(MANIFEST, _own_files)
