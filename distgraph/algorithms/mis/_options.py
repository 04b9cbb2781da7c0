"""The options of `mis`."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from distgraph._errors import InputError
from distgraph.api._options import Rule, SweepOptions, per_vertex, switch

_VALUE = Rule(
    lambda values: (values[0] > 0) & (values[0] < np.inf),
    "has a value that is empty, or not a positive, finite number",
    elsewhere=1,
)


@dataclass(frozen=True)
class SetOptions(SweepOptions):
    """The checked keywords of one call of `mis`."""

    assign: bool = switch("also write each vertex's representative")
    value: Any = per_vertex(_VALUE, "of the --vertices table; aim at a high total")

    exclusions = ("effort", "side"), ("effort", "distance"), ("value", "priority")
    remarks: ClassVar = {"side": " for a set", "distance": " for a set"}

    @property
    def names_others(self) -> bool:
        return self.assign

    def require_groups(self) -> None:
        if not self.assign:
            raise InputError("--labels numbers a set's groups, so it needs --assign")
