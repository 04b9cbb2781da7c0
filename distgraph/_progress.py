"""How far a job has come, for whoever in this process wants to show it."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple


class Progress(NamedTuple):
    stage: str
    detail: str = ""
    share: float | None = None
    """How much of the stage is done, if that is known."""


listener: ContextVar[Callable[[Progress], None] | None] = ContextVar("listener", default=None)


def report(progress: Progress) -> None:
    if show := listener.get():
        show(progress)
