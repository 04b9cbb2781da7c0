"""The Parquet parts of a folder of results, and how such a folder is told from anyone else's."""

import json
import re
from collections.abc import Collection

import pyarrow as pa

from distgraph.io.places._part_list import (
    NEEDS_MARKER,
    PART_LIST,
    PART_NAME,
    SUCCESS,
    listed_parts,
    part_list,
)
from distgraph.io.places._place import FolderKind, Place

MARK = "distgraph.part"
"""The key in a part's metadata that holds its `mark_of`."""

_FIRST_PAGE = re.compile(rb"PAR1\x15[\x00\x06](\x15[\x80-\xff]*[\x00-\x7f]){3}")
"""The header of a plain data page with two sizes and a checksum.

By default, other writers start with a dictionary page and write no checksum.
"""


def part_name(worker: int) -> str:
    """Return the name of the file that holds one worker's rows."""
    return f"part-{worker:05}.parquet"


def mark_of(name: str, columns: list[str], n_rows: int) -> str:
    """Return a part's mark. It describes the part, since a table made from one may inherit it."""
    return json.dumps([name, columns, n_rows])


def _own_files(folder: Place, names: Collection[str]) -> set[str]:
    if not all(PART_NAME.fullmatch(name) or name in (PART_LIST, SUCCESS) for name in names):
        return set()
    own = {name for name in names if PART_NAME.fullmatch(name) and _metadata_of(folder / name)}
    if listed_parts(folder) is not None:
        own.add(PART_LIST)
    return own | {SUCCESS} if own and not (folder / SUCCESS).size() else own


def _adopt(folder: Place, names: Collection[str]) -> bytes | None:
    """Return a marker for a whole result that has none, such as one that was made on a disk."""
    parts = [name for name in names if PART_NAME.fullmatch(name)]
    if SUCCESS not in names:
        parts = [name for name in parts if NEEDS_MARKER not in _metadata_of(folder / name)]
    return part_list(parts) if parts else None


def _metadata_of(part: Place) -> dict[bytes, bytes]:
    """Return a file's metadata if it is a part as distgraph wrote it, and otherwise nothing."""
    import pyarrow.parquet as pq

    with part.open() as stream:
        try:
            start, found = stream.read(32), pq.read_metadata(stream)
        except pa.ArrowException:
            return {}
    keys, mark = found.metadata or {}, mark_of(part.name, found.schema.names, found.num_rows)
    is_ours = keys.get(MARK.encode()) == mark.encode()
    return keys if is_ours and (not found.num_rows or _FIRST_PAGE.match(start)) else {}


RESULT_FOLDER = FolderKind(PART_LIST, _own_files, _adopt)
