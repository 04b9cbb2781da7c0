"""From the user's name for a file or folder, and ``storage_options``, to a `Place`."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from distgraph._errors import InputError
from distgraph.io.places._local import LocalPlace
from distgraph.io.places._place import Place

_CACHES = r"((simplecache|filecache|blockcache|cached)(://)?::)*"


@dataclass(frozen=True)
class Storage:
    """The user's ``storage_options``. They may hold secrets, so nothing shows their values."""

    options: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, options: object) -> "Storage":
        """Return the checked argument."""
        if options is None:
            return cls()
        if not isinstance(options, Mapping) or not all(isinstance(key, str) for key in options):
            raise InputError("storage_options must be a dict of fsspec's keywords")
        return cls(dict(options))


NO_OPTIONS = Storage()


def place_of(name: str, storage: Storage = NO_OPTIONS) -> Place:
    """Return the place that a path or URL names, without looking at it."""
    name = re.sub(f"^{_CACHES}(file|local)://", "", name)
    if "://" not in name:
        name = os.path.expanduser(name)
        return LocalPlace(name, "" if os.path.isabs(name) else os.getcwd())
    # Importing fsspec would take a good part of a small job's time.
    from distgraph.io.places._remote import RemotePlace

    return RemotePlace(name, storage.options)


def holder_of(name: str) -> Place:
    """Return the place that holds a name's bytes. In a chain of URLs, that is the last one."""
    return place_of(re.sub(r"^.*::(?=[\w+.-]+://)|^[\w+.-]+://[^:]*::(?=[/.~])", "", name))
