"""Hashes of code: of the whole package, and of one kernel with all that it refers to."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


def _digest_of(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.suffix in (".py", ".cu", ".cuh") and not path.name.startswith("."):
            digest.update(path.relative_to(folder).as_posix().encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()[:12]


DIGEST = _digest_of(Path(__file__).parent)
"""It is taken on import, since a worker may outlive the files that it was started from."""


def code_digest(value: object) -> str:
    """Return a hash of a function and of the helpers and constants that it reaches.

    Comments, line numbers and the rest of its module do not count.
    """
    return hashlib.sha256(repr([*_described(value, set())]).encode()).hexdigest()[:16]


def _described(value: Any, seen: set[Any], names: tuple[str, ...] = ()) -> Iterator[object]:
    """Yield what a compiler takes from a value. Of a module, it takes only the ``names``."""
    parts: list[Any] = []
    if isinstance(value, ModuleType):
        is_ours = value.__name__.startswith("distgraph.")
        yield value.__name__
        parts = [vars(value)[name] for name in names if is_ours and name in vars(value)]
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames
        parts = [*value.co_consts]
    elif hasattr(value, "__wrapped__"):  # Numba's dispatchers and intrinsics.
        yield getattr(value, "targetoptions", None)
        parts = [value.__wrapped__]
    elif isinstance(value, FunctionType):
        yield value.__qualname__
        if value not in seen:
            seen.add(value)
            names, scope = _names_in(value.__code__), value.__globals__
            parts = [value.__code__, value.__defaults__]
            parts += [cell.cell_contents for cell in value.__closure__ or ()]
            parts += [scope[name] for name in names if name in scope]
    elif isinstance(value, tuple):
        parts = [type(value), len(value), *value]
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.tolist()
    else:
        yield value, getattr(value, "_fields", None)
    for part in parts:
        yield from _described(part, seen, names)


def _names_in(code: CodeType) -> tuple[str, ...]:
    inner = (_names_in(one) for one in code.co_consts if isinstance(one, CodeType))
    return sum(inner, code.co_names)
