"""The options of `color`."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from distgraph._arguments import one_of
from distgraph._errors import InputError, option
from distgraph._types import HostArray
from distgraph.algorithms.coloring._speculative import HEURISTICS
from distgraph.api._options import Rule, SweepOptions, choice, keyword, per_vertex, side_of, switch
from distgraph.graph._ids import IdScheme

_MOST_FIXED_COLORS = 1 << 16


def _fixed_rule(n_vertices: int) -> Rule:
    most = min(max(n_vertices, _MOST_FIXED_COLORS), 2**30)

    def allows(values: HostArray) -> HostArray:
        colors = values[0]
        is_color = (colors >= -1) & (colors < most) & (colors == np.floor(colors))
        return is_color | (np.isnan(colors) & np.isfinite(values[1]))

    problem = f"has a fixed colour that is not a whole number from -1 to {most - 1:,}"
    return Rule(allows, problem, lambda values: np.nan_to_num(values[0], nan=-1), -1, True)


@dataclass(frozen=True)
class ColoringOptions(SweepOptions):
    """The checked keywords of one call of `color`."""

    side: str | None = side_of("colour one side of a bipartite graph, for a Jacobian")
    method: str = choice(("greedy", "speculative"), "(default: %(default)s)")
    heuristic: str | None = keyword(
        None,
        type=lambda name: name.replace("-", "_"),
        choices=HEURISTICS,
        metavar="NAME",
        help="of --method speculative: first-fit (the default), sdo, max-out or min-out",
    )
    """Once it is checked, it is None for the greedy method alone."""
    balance: bool = switch("even out the sizes of the classes")
    fixed: Any = per_vertex(_fixed_rule, "of the --vertices table, with colours to keep")
    star: bool = switch("colour a symmetric pattern, for a Hessian", is_claim=True)

    exclusions = (
        ("method", "side"),
        ("method", "distance"),
        ("effort", "priority"),
        *((name, "fixed") for name in ("balance", "method", "effort")),
        *((name, "star") for name in ("balance", "method", "side", "distance", "fixed")),
    )
    remarks: ClassVar = {"effort": ", which reorders,"}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.method == "speculative":
            heuristic = "first_fit" if self.heuristic is None else self.heuristic
            vars(self)["heuristic"] = one_of("heuristic", heuristic, HEURISTICS)
        elif self.heuristic is not None:
            raise InputError(f"{option('heuristic')} belongs to {option('method', 'speculative')}")

    @property
    def is_far(self) -> bool:
        return super().is_far or self.star

    def on(self, scheme: IdScheme) -> Self:
        if self.star and scheme.n_rows is not None:
            raise InputError(
                f"{option('star', True)} needs a square, symmetric pattern; for a Jacobian, pass "
                f"{option('side', 'columns')}"
            )
        return self
