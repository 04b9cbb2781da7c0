"""Replacing an output behind a URL, where there is no rename and no lock.

A writer *stages* all its files in a hidden folder beside the output, under its own *tag*. It then
copies them in under names that hold the tag, copies the marker that names them, and only then
deletes the earlier files. So the marker names a whole output at every moment.

A dead writer cannot be told from a slow one. So the later of two writers *evicts* the earlier, by
deleting what that has staged. Since every change to the output is a copy of a staged file, an
evicted writer can change nothing more, however long it has been paused.

Before a writer copies anything in, it stages a *record* of the files that it will add and delete.
If it dies, that proves to the next writer that they are distgraph's.
"""

import json
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from distgraph._errors import DistgraphError, InputError
from distgraph.io.places._part_list import SUCCESS, listed_parts
from distgraph.io.places._place import (
    FOLDER,
    OTHER_DATA,
    SINGLE_FILE,
    Draft,
    FolderKind,
    draft_prefix,
    open_drafts,
)

if TYPE_CHECKING:
    from distgraph.io.places._remote import RemotePlace

_STAGED = re.compile(r"(\d{4,}-[0-9a-f]{8})\.(.+)\.staged")
"""The extension keeps a staged part from matching another program's ``**/*.parquet``."""
_LOCK, _RECORD, _ADOPTED = "lock", "record", "adopted"


class Replacement:
    """One attempt to write a file, or a folder of some kind, behind a URL."""

    def __init__(self, place: "RemotePlace", kind: FolderKind | None) -> None:
        self._place, self._kind = place, kind
        self._drafts = place.parent() / f"{draft_prefix(place.name)}.partial"
        self._tag = f"0000-{uuid.uuid4().hex[:8]}"
        self._evicted: set[str] = set()
        self._added: list[str] = []
        self._earlier: list[str] = []
        self._marker: bytes | None = None
        """This is the new marker's content, once the folder may have been changed."""

    def obstacle(self) -> str | None:
        """Return why the output may not be written, or None."""
        size = self._place.size()
        if self._kind is None and size == FOLDER:
            return "exists and is not a regular file"
        if self._kind and ((size or 0) > 0 or self._own_entries(self._kind) is None):
            return OTHER_DATA
        # Only a write shows whether the bucket exists and may be written.
        self._drafts.make_folder()
        self._staged("probe").write(b"")
        self._staged("probe").remove()
        self._drafts.remove_if_empty()
        return None

    @contextmanager
    def run(self) -> Iterator[Draft]:
        """Yield the draft, and put it in the output's place if the block ends without an error."""
        number = max((_rank(tag)[0] for tag in self._list_drafts()), default=0) + 1
        self._tag = f"{number:04}-{uuid.uuid4().hex[:8]}"
        has_locked = False
        open_drafts.add(self._abandon)
        try:
            self._drafts.make_folder()
            (lock := self._staged(_LOCK)).write(b"lock")
            has_locked = True
            yield Draft(lock, self._drafts, f"{self._tag}.{{}}.staged", self._tag)
            staged = self._evict_earlier_writers()
            if self._kind is None:
                self._staged(SINGLE_FILE).copy_to(self._place)
            else:
                self._copy_in(self._kind, staged)
                self._settle(self._kind)
        except BaseException as error:
            is_evicted = has_locked and isinstance(error, DistgraphError) and self._is_evicted()
            self._abandon()
            if is_evicted:
                raise self._lost_to_another() from error
            raise
        else:
            with suppress(DistgraphError):  # The next write clears what is left.
                self._clear_drafts()
        finally:
            open_drafts.discard(self._abandon)

    def _evict_earlier_writers(self) -> set[str]:
        """Delete what earlier writers have staged, but their records. Return this one's files."""
        locked = [tag for tag, names in self._list_drafts().items() if _LOCK in names]
        if max(locked, key=_rank, default=None) != self._tag:
            raise self._lost_to_another()
        # A writer checks its lock after it has staged everything, so the locks go first.
        for tag in {*locked} - {self._tag}:
            self._staged(_LOCK, tag).remove()
        drafts = self._list_drafts()
        self._evicted = {tag for tag, names in drafts.items() if _LOCK not in names} - {self._tag}
        for tag in self._evicted:
            for name in drafts[tag] - {_RECORD}:
                self._staged(name, tag).remove()
        return drafts.get(self._tag, set()) - {_LOCK}

    def _copy_in(self, kind: FolderKind, staged: set[str]) -> None:
        """Copy the staged files into the folder, and then switch its marker to them."""
        place, entries = self._place, self._own_entries(kind)
        if entries is None:
            raise InputError(f"{place} {OTHER_DATA}")
        self._added = sorted(staged - {kind.marker})
        self._earlier = [name for name in entries if name not in (kind.marker, SUCCESS)]
        record = {**entries, **dict.fromkeys(self._added)}
        self._staged(_RECORD).write(json.dumps(record).encode())
        adopted = kind.adopt and kind.marker not in entries and kind.adopt(place, entries)
        if adopted:
            self._staged(_ADOPTED).write(adopted)
        marker = self._staged(kind.marker).read()
        if self._staged(_LOCK).size() is None:
            raise self._lost_to_another()
        self._marker = marker
        place.make_folder()
        if adopted:
            self._staged(_ADOPTED).copy_to(place / kind.marker)
        if kind.adopt:  # Other programs would read the old and the new parts together.
            (place / SUCCESS).remove()
        for name in (*self._added, kind.marker):
            self._staged(name).copy_to(place / name)

    def _settle(self, kind: FolderKind) -> None:
        """Delete the earlier files if the marker has been switched, and otherwise the new ones."""
        place = self._place
        self._staged(kind.marker).remove()  # So that no late copy of it can land.
        marker = place / kind.marker
        has_switched = marker.size() is not None and marker.read() == self._marker
        if has_switched:
            for name in self._earlier:
                (place / name).remove()
        else:
            self._evicted = set()  # Their records are still needed.
            for name in self._added:
                self._staged(name).remove()
                (place / name).remove()
            place.remove_if_empty()
        if kind.adopt:
            self._staged(SUCCESS).write(b"")
            locked = [tag for tag, names in self._list_drafts().items() if _LOCK in names]
            parts = listed_parts(place)
            is_pure = parts is not None and place.entries().keys() <= {kind.marker, *parts}
            if is_pure and (self._tag in locked or not locked):
                self._staged(SUCCESS).copy_to(place / SUCCESS)

    def _abandon(self) -> None:
        """Leave one whole output and no draft, as far as the storage allows."""
        with suppress(DistgraphError):
            if self._kind and self._marker:
                self._settle(self._kind)
            else:
                self._evicted = set()
            self._clear_drafts()

    def _clear_drafts(self) -> None:
        for tag, names in self._list_drafts().items():
            if tag == self._tag or tag in self._evicted:
                for name in names:
                    self._staged(name, tag).remove()
        self._drafts.remove_if_empty()

    def _own_entries(self, kind: FolderKind) -> dict[str, int] | None:
        """Return the folder's entries if distgraph provably wrote them all, and otherwise None."""
        entries, recorded = self._place.entries(), set()
        for tag, names in self._list_drafts().items():
            with suppress(json.JSONDecodeError):  # One that is cut short was never acted on.
                record = json.loads(self._staged(_RECORD, tag).read()) if _RECORD in names else {}
                recorded |= {name for name, size in record.items() if size is None}
                recorded |= {name for name, _ in record.items() & entries.items()}
        unproven = {name: size for name, size in entries.items() if name not in recorded}
        if kind.owns(self._place, unproven):
            return entries
        if self._place.entries() != entries:
            raise self._lost_to_another()
        return None

    def _is_evicted(self) -> bool:
        with suppress(DistgraphError):
            return self._staged(_LOCK).size() is None
        return False

    def _list_drafts(self) -> dict[str, set[str]]:
        """Return the names that each writer has staged, by its tag."""
        drafts: dict[str, set[str]] = {}
        for found in filter(None, map(_STAGED.fullmatch, self._drafts.entries())):
            drafts.setdefault(found[1], set()).add(found[2])
        return drafts

    def _staged(self, name: str, tag: str | None = None) -> "RemotePlace":
        return self._drafts / f"{tag or self._tag}.{name}.staged"

    def _lost_to_another(self) -> DistgraphError:
        return DistgraphError(f"another job is writing {self._place} too, and has taken it over")


def _rank(tag: str) -> tuple[int, str]:
    """Return a key by which a later writer's tag sorts after an earlier one's."""
    return int(tag.partition("-")[0]), tag
