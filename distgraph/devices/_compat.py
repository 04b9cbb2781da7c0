"""Numba's private interfaces: its disk cache.

Numba's own cache numbers a function's files through an index. Two ranks that compile different
signatures together can take the same number, and the index then names the wrong machine code for
good. It also misses an edit to a helper or a constant in another module. Here a file is named for
what it holds, so there is no index and nothing to lock.
"""

import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

from distgraph._digest import code_digest
from distgraph._errors import warn


class _NamedByContent(FunctionCache):
    """A kernel's cache. Any failure in it, such as a full disk or a damaged file, is a miss."""

    def __init__(self, dispatcher: Any) -> None:
        super().__init__(function := dispatcher.py_func)
        self._dispatcher = dispatcher
        module = function.__module__.rpartition(".")[2]
        self._prefix = f"{module}.{function.__name__}.{sys.implementation.cache_tag}."

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with suppress(Exception):
            stored = self._cache_file._load_data(self._name_for(signature, context.codegen()))
            return self._impl.rebuild(context, stored)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            if self._impl.check_cachable(compiled):
                name = self._name_for(signature, compiled.codegen)
                # Without this, every upgrade would leave its predecessor's machine code behind.
                for path in Path(self.cache_path).glob(f"{self._prefix}*.nbc"):
                    if path.name.partition("+")[0] != name.partition("+")[0]:
                        path.unlink(missing_ok=True)
                self._impl.locator.ensure_cache_path()
                self._cache_file._save_data(name, self._impl.reduce(compiled))

    def _name_for(self, signature: Any, codegen: Any) -> str:
        use = repr(signature), _fields_in(signature), codegen.magic_tuple(), numba.__version__
        return f"{self._prefix}{code_digest(self._dispatcher)}+{code_digest(use)}.nbc"


def _fields_in(types: Any) -> tuple[Any, ...]:
    """Return the field names of the named tuples among some types, which a signature omits."""
    tuples = (one for one in types if isinstance(one, numba.types.BaseTuple))
    return tuple((getattr(one, "fields", ()), _fields_in(one)) for one in tuples)


def cache_on_disk(dispatcher: Any) -> None:
    """Keep a kernel's machine code on disk, or warn once that this is not possible.

    Numba tries NUMBA_CACHE_DIR, the package's own folders, and then the user's cache folder.
    """
    try:
        dispatcher._cache = _NamedByContent(dispatcher)
    except RuntimeError:
        _warn_once()


@cache
def _warn_once() -> None:
    warn(
        "no folder can be written to keep compiled kernels in, so every run compiles them; "
        "set NUMBA_CACHE_DIR to one"
    )
