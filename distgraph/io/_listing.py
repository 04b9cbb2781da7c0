"""Which files a path, folder, glob or URL names, and which of them are not read."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from distgraph._errors import InputError
from distgraph._text import counted
from distgraph.io.places._part_list import PART_LIST, PART_NAME, listed_parts
from distgraph.io.places._place import FOLDER, Place

_TABLE = re.compile(r"(?i)\.(csv|tsv|edges|parquet|pq)(\.(gz|bz2|xz|zst|zip))?$")
_HIDDEN = re.compile(r"(^|/)[._]")
_TABLE_LOG = re.compile(r"/((?P<delta>_delta_log)|\.hoodie)/")
_KONECT_METADATA = re.compile(r"(?i)(meta|ent|rel)\.")
_NEVER_DATA = re.compile(
    r"(?i)(^|/)(_success|_distgraph\.json|_(common_)?metadata|_(started|committed)_\d+|\.ds_store|\.git\w*|\._.*"
    r"|\..*\.(crc|partial)|__macosx|(readme|licen[cs]e)\b(?!.*\.(csv|tsv|parquet)\b)[^/]*$)(/|$)"
)
"""This matches the files that tools leave beside data, which are skipped without a warning."""


def list_files(pattern: Place, warnings: list[str]) -> dict[Place, int]:
    """Return the size of each data file that a pattern names, in order of name.

    A name that exists is no glob. If a file that might hold data is skipped, this adds a message to
    ``warnings``.
    """
    try:
        if (size := pattern.size()) is not None and size != FOLDER:
            return {pattern: size}
        matches = pattern.matches() if size is None else {pattern: FOLDER}
        sizes: dict[Place, int] = {}
        unread: list[Place] = []
        for match, size in matches.items():
            folder, found = match.parent(), dict[str, int | None]({match.name: size})
            if match is not pattern and match.name.startswith("_"):
                below = match.files_below() if size == FOLDER else {".": size}
                found = {str(PurePosixPath(match.name, name)): n for name, n in below.items()}
            elif size == FOLDER:
                folder, found = match, match.files_below()
            else:
                sizes[match] = size
                continue
            kept, others = split_data(sorted(found))
            sizes |= {folder / name: _readable(folder / name, found[name]) for name in kept}
            unread += [folder / name for name in others if found[name]]
        sizes = _without_stale_parts(sizes, is_whole_folder=pattern in matches)
    except (OSError, ValueError) as error:
        raise (
            error if isinstance(error, InputError) else InputError(f"{pattern}: {error}")
        ) from None
    skipped = [str(place) for place in dict.fromkeys(unread) if place not in sizes]
    if log := next(filter(None, map(_TABLE_LOG.search, skipped)), None):
        kind = "Delta" if log["delta"] else "Hudi"
        raise InputError(
            f"{pattern} holds a {kind} table, whose files also have the rows that it has deleted "
            "or replaced; pass what its own library reads, or export that"
        )
    if doubtful := [
        name for name in skipped if not _HIDDEN.search(name.removeprefix(str(pattern)))
    ]:
        raise InputError(
            f"{pattern}: {doubtful[0]} could be data or a note; name the files of edges as inputs"
        )
    if skipped:
        warnings.append(f"{passed_over(str(pattern), skipped)}; to read one, name it as an input")
    return sizes


def split_data(names: Collection[str]) -> tuple[list[str], list[str]]:
    """Return those of a folder's files that are read, and the others that might hold data."""
    paths = {name: PurePosixPath(name) for name in names}
    graphs = (path for path in paths.values() if path.name.startswith("out."))
    konect = {path.parent for path in graphs if not _TABLE.search(path.name)}
    kept, unread = [], []
    for name, path in paths.items():
        if _KONECT_METADATA.match(path.name) and path.parent in konect:
            continue
        if is_data(str(path)):
            kept.append(name)
        elif not _NEVER_DATA.search(name):
            unread.append(name)
    return kept, unread


def is_data(path: str) -> bool:
    """Return whether a file at this path within a folder is read."""
    name = PurePosixPath(path).name
    if _HIDDEN.search(path) or name.lower().startswith("readme"):
        return False
    is_note = re.match(r"(?i)licen[cs]e", name) or _KONECT_METADATA.match(name)
    return not is_note or bool(_TABLE.search(name))


def may_hold_edges(name: str) -> bool:
    """Return whether a file that is not hidden has the extension of a table or a matrix."""
    return not _HIDDEN.search(name) and bool(_TABLE.search(name) or name.endswith((".txt", ".mtx")))


def passed_over(holder: str, names: list[str]) -> str:
    """Return the start of a warning that names the first few skipped files."""
    shown = ", ".join(names[:3]) + ", ..." * (len(names) > 3)
    return f"{holder}: passed over {counted(len(names), 'file')} ({shown})"


def _readable(file: Place, size: int | None) -> int:
    if size is None:
        raise InputError(
            f"{file} cannot be read: it is forbidden, a broken link or no regular file"
        )
    return size


def _without_stale_parts(sizes: dict[Place, int], is_whole_folder: bool) -> dict[Place, int]:
    """Return the files, less any parts of a result that its folder's marker does not name."""
    folders = {file.parent() for file in sizes if PART_NAME.fullmatch(file.name)}
    lists = {folder: parts for folder in folders if (parts := listed_parts(folder)) is not None}
    named = {folder / name for folder, parts in lists.items() for name in parts}
    if is_whole_folder and (missing := named - sizes.keys()):
        name = min(map(str, missing))
        raise InputError(
            f"{name} is missing, though {PART_LIST} lists it, so its folder is not whole"
        )
    return {
        file: size
        for file, size in sizes.items()
        if not lists
        or file in named
        or not (PART_NAME.fullmatch(file.name) and file.parent() in lists)
    }
