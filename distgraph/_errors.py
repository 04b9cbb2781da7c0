"""The errors and the warning that users see, and how their messages name an option.

A message does not know whether Python or the command line will show it, and it may be built on
a worker. So `option` puts both spellings in the text, between control characters, and the
exception keeps one of them.
"""

import re
import shlex
import sys
import warnings

_SPELLINGS = re.compile("\x02([^\x02]*?)\x1f([^\x02]*?)\x03")


def spelt(in_python: str, as_flag: str) -> str:
    """Return a part of a message that reads one way in Python and another on the command line."""
    return f"\x02{in_python}\x1f{as_flag}\x03"


def option(name: str, value: object = None) -> str:
    """Return the part of a message that shows as ``min_weight=`` or as ``--min-weight``."""
    flag = name.replace("_", "-")
    if value is None:
        return spelt(f"{name}=", f"--{flag}")
    if isinstance(value, bool):
        return spelt(f"{name}={value}", f"--{flag}" if value else f"--no-{flag}")
    return spelt(f"{name}={value!r}", f"--{flag} {shlex.quote(str(value))}")


def with_flags(message: str) -> str:
    """Return a message as the command line shows it."""
    return _SPELLINGS.sub(r"\2", message)


class _Message(Exception):
    def __init__(self, *args: object) -> None:
        super().__init__(*(_SPELLINGS.sub(r"\1", a) if isinstance(a, str) else a for a in args))
        self._with_flags = with_flags(str(Exception(*args)))


class DistgraphError(_Message):
    """The base class of every error that distgraph raises."""


class InputError(DistgraphError, ValueError):
    """The data or the arguments cannot be used. The message gives the cause and the place."""


class VerificationError(DistgraphError):
    """A result is not valid for its graph. The message names an offending edge or vertex."""


class DistgraphWarning(_Message, UserWarning):
    """The job goes on, but perhaps not as its author meant."""


def warn(message: str) -> None:
    """Give a `DistgraphWarning`, which points at the line that called into this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and _is_ours(frame.f_globals.get("__name__", "")):
        level, frame = level + 1, frame.f_back
    warnings.warn(DistgraphWarning(message), stacklevel=level)


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] in ("distgraph", "contextlib", "functools")
