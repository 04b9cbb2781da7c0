"""Doubts: reasons to think that the input was not read as it was meant."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

Concern = Literal["graph", "weights", "scores", "match", "maximize", "minimize"]
"""Who must heed a doubt, from the most jobs to the fewest.

``graph`` is the load itself, and ``weights`` is whatever reads them. ``scores`` is what depends on
their being the right ones: a matching or a threshold. The last two are the senses of a matching.
"""
NEGATIVE = "negative"
"""The code of the one doubt that is only a warning, since the result is right all the same."""
TWO_TABLES = "two tables"
"""The code of the doubts that stating ``bipartite`` settles."""


class Doubt(NamedTuple):
    code: str
    concerns: Concern
    message: "str | Lazy"
    """It names the likely cause, and the option that settles it."""
    subject: Any = None
    """What the load must look for, if only the whole input can confirm the doubt."""


class Lazy:
    """A message that is built only if it is shown, since finding a line's number can be slow.

    It is pickled as text, so the data that it refers to is not sent along.
    """

    def __init__(self, build: Callable[..., str], *args: Any) -> None:
        self._build, self._args = build, args

    def __str__(self) -> str:
        return self._build(*self._args)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def first_of_each(doubts: Iterable[Doubt]) -> list[Doubt]:
    """Return the first doubt with each code. A thousand parts of a table would share theirs."""
    firsts: dict[str, Doubt] = {}
    for doubt in doubts:
        firsts.setdefault(doubt.code, doubt)
    return [*firsts.values()]
