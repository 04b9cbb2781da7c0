"""`load`'s keywords for reading and cleaning, with their checks."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import TypeAlias

from distgraph._arguments import flag, one_of, refusal
from distgraph._errors import InputError, option
from distgraph.io.places._names import NO_OPTIONS, Storage

Column: TypeAlias = str | int
Columns: TypeAlias = Column | Sequence[Column]
DUPLICATES = ("max", "sum", "min")
_SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t", "space": " ", "\\s+": " "}


@dataclass(frozen=True)
class ReadOptions:
    """How to read and clean an input. The fields up to ``storage`` are keywords of `load`."""

    format: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    comments: str | None = None
    source: Columns | None = None
    target: Columns | None = None
    weight: Column | bool | None = None
    vertex_id: Columns | None = None
    text_ids: bool = False
    bipartite: bool | None = None
    induced: bool = False
    costs: bool = False
    absolute: bool = False
    min_weight: float | None = None
    max_weight: float | None = None
    duplicates: str | None = None
    storage: Storage = field(default=NO_OPTIONS, compare=False)
    n_workers: int = 1
    """How many workers will share the pieces."""
    keeps_gpu_arrays: bool = False
    """Whether the graph will be built on this process's GPU, so that its arrays can stay there."""
    sizes_ids: bool = True
    """Whether to measure text ids. Of several files, only the first is sampled."""
    known_headers: tuple[list[str], ...] = ()
    """The headers of the input's other files, which tell a part that holds no more than one."""
    allows_nul: bool = False
    """A NUL in an edge list is a sign of the wrong encoding, but a result's ids may hold one."""
    thorough: bool = False
    """Whether a text table's dialect is judged from all its rows, by one worker that reads it."""

    def __post_init__(self) -> None:
        for name in ("source", "target", "weight", "vertex_id"):
            given, columns = getattr(self, name), self.columns(name)
            is_wrong = any(
                isinstance(one, bool) or not isinstance(one, str | Integral) for one in columns
            )
            if (
                is_wrong
                or (name == "weight" and columns[1:])
                or (given is not None and name != "weight" and not columns)
            ):
                several = "" if name == "weight" else ", or a list of them"
                raise refusal(name, f"a column's name or position{several}", given)
        for name in ("header", "bipartite", "text_ids", "induced", "costs", "absolute"):
            if (given := getattr(self, name)) is not None or name not in ("header", "bipartite"):
                object.__setattr__(self, name, flag(name, given))
        if not isinstance(self.comments, str | None) or not re.fullmatch("[!#-~]*", self.marks):
            raise refusal(
                "comments", "ASCII characters, other than blanks and quotes", self.comments
            )
        if self.decimal not in [None, ".", ","]:
            raise refusal("decimal", "a point or a comma", self.decimal)
        if self.duplicates is not None:
            one_of("duplicates", self.duplicates, DUPLICATES)
        if self.separator is not None:
            object.__setattr__(self, "separator", _checked_separator(self.separator))
        for name, bound in (("min_weight", self.min_weight), ("max_weight", self.max_weight)):
            is_float = isinstance(bound, Real) and (
                abs(bound) < 2**1023 or bound in (math.inf, -math.inf)
            )
            if bound is not None and not is_float:
                raise refusal(name, "a number", bound)
        lowest, highest = self.limits
        if lowest > highest:
            raise InputError(
                f"{option('min_weight', lowest)} is above {option('max_weight', highest)}"
            )

    def columns(self, role: str) -> Sequence[Column]:
        """Return the columns that the user has named for a role, if any."""
        given = getattr(self, role)
        if given is None or (role == "weight" and isinstance(given, bool)):
            return []
        return [*given] if isinstance(given, list | tuple) else [given]

    @property
    def marks(self) -> str:
        """The characters that start a comment line."""
        return "#%" if self.comments is None else self.comments

    @property
    def reads_weights(self) -> bool:
        return self.weight is not False

    @property
    def filters(self) -> bool:
        """Whether there is a threshold."""
        return self.min_weight is not None or self.max_weight is not None

    @property
    def limits(self) -> tuple[float, float]:
        """The lowest and the highest weight that is kept."""
        return (
            -math.inf if self.min_weight is None else self.min_weight,
            math.inf if self.max_weight is None else self.max_weight,
        )

    def refuse_columns(self, name: str) -> None:
        """Raise if the user chose a column or a header. Call it for an input that is no table."""
        given = {"source": self.source, "target": self.target, "header": self.header}
        if not isinstance(self.weight, bool):
            given["weight"] = self.weight
        for keyword, value in given.items():
            if value is not None:
                raise InputError(
                    f"{name} has no named columns, so {option(keyword)} does not apply"
                )


def _checked_separator(given: object) -> str:
    separator = _SEPARATOR_NAMES.get(given.lower(), given) if isinstance(given, str) else ""
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise refusal("separator", "one ASCII character that is no quote or line break", given)
    return separator


_NAMES = [one.name for one in fields(ReadOptions)]
READING = _NAMES[: _NAMES.index("storage")]
"""The keywords of `load` that say how to read."""
