"""Deciding, before any work, whether an output may be written under a name."""

import os
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from distgraph._errors import DistgraphError, InputError, warn
from distgraph.io._listing import is_data, list_files
from distgraph.io.places._names import NO_OPTIONS, Storage, holder_of, place_of
from distgraph.io.places._place import FolderKind, Place


def checked_destination(
    name: str, kind: FolderKind | None = None, storage: Storage = NO_OPTIONS
) -> Place:
    """Return the place at which a file is to be written, or with ``kind`` a folder.

    A file may replace any writable file. A folder replaces only an empty one, or one of ours.
    """
    place = place_of(name, storage)
    try:
        problem = place.obstacle(kind)
    except DistgraphError as error:
        problem = f"cannot be written: {error}"
    except (OSError, RuntimeError, ValueError) as error:
        problem = f"cannot be written: {getattr(error, 'strerror', None) or error}"
    if problem:
        raise InputError(f"{place!s:.200} {problem}")
    return place


def refuse_replacing_input(name: str, inputs: Iterable[Place]) -> None:
    """Raise if an output is one of the input files or holds one, however either is spelt.

    ``inputs`` are what `holder_of` gives for them.
    """
    output = holder_of(name)
    system, path = output.identity
    for source in inputs:
        other_system, pattern = source.identity
        if system != other_system:
            continue
        if output.path:
            _refuse_replacing_files(output, output.path, source)
        elif fnmatch(path, pattern) or _holds(pattern, path) or pattern.startswith(f"{path}/"):
            raise InputError(
                f"{output} would replace or join the input {source}; choose another name"
            )


def warn_if_among_inputs(name: str, inputs: Iterable[Place]) -> None:
    """Warn if the next job on these inputs would read an output on a disk as part of the graph."""
    target = holder_of(name).path
    for source in inputs:
        if target and source.path and _would_list(*map(os.path.realpath, (source.path, target))):
            advice = "so the next job on that input would read it too; write it elsewhere"
            warn(f"{name} lies within the input {source}, {advice}")
            return


def _holds(folder: str, path: str) -> bool:
    """Return whether a path is in a folder, which may be a glob, or is that folder."""
    holders = map(str, (path, *PurePosixPath(path).parents))
    return any(one == folder or PurePosixPath(one).match(folder) for one in holders)


def _refuse_replacing_files(output: Place, target: Path, source: Place) -> None:
    files = []
    with suppress(InputError):  # They may be gone since loading.
        files = [*list_files(source, [])] if os.path.exists(target) else []
    paths = {file.path: file for file in files if file.path}
    holders = {one: file for path, file in paths.items() for one in (path, *path.resolve().parents)}
    for holder, file in holders.items():
        # Comparing files, not names, sees through links and file systems that ignore case.
        if holder.samefile(target):
            raise InputError(f"{output} would replace the input {file}; choose another name")


def _would_list(pattern: str, name: str) -> bool:
    """Return whether a folder or glob matches a path or a folder above it."""
    for holder in (path := Path(name), *path.parents):
        is_deep_match = "**" in pattern and fnmatch(str(holder), pattern.replace("**/", "*"))
        if str(holder) == pattern or holder.match(pattern) or is_deep_match:
            return holder == path or is_data(str(path.relative_to(holder)))
    return False
