"""The options of `match`."""

import math
import re
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from distgraph._arguments import refusal
from distgraph.algorithms.matching import _variants
from distgraph.api._options import SIDES, Options, Rule, VertexInput, choice, keyword, switch
from distgraph.graph._ids import IdScheme

VARIANTS = ("auto", *_variants.VARIANTS)
_NO_LIMIT = 2**31 - 1
_CAPACITY = Rule(
    lambda values: (values[0] >= 0) & (values[0] == np.floor(values[0])),
    "has a capacity that is empty, negative or not a whole number",
    lambda values: values[0].clip(max=_NO_LIMIT),
    takes_number=True,
)


def _is_pair(capacity: Any) -> bool:
    return isinstance(capacity, tuple) and len(capacity) == 2


def _checked_capacity(name: str, capacity: Any) -> Any:
    """Return the capacity, which is a tuple only if it is a pair, and None if it is 1."""
    if _is_pair(capacity):
        return tuple(_NO_LIMIT if one is None else _capped(name, one) for one in capacity)
    if isinstance(capacity, Real) and capacity == 1:
        return None
    return list(capacity) if isinstance(capacity, tuple) else _capped(name, capacity)


def _capped(name: str, one: Any) -> Any:
    """Return a whole number as an int that a float can hold, and anything else as it is."""
    is_number = isinstance(one, Real)
    if is_number and not (one >= 0 and (one == math.inf or one == int(one))):
        raise refusal(name, "a whole number from 0", one)
    return min(int(one), _NO_LIMIT) if is_number and one != math.inf else one


def _capacity_flag(text: str) -> Any:
    """Return ``3``, ``seats`` or ``3,seats`` as `match` takes them."""
    parts = [
        float(part) if re.fullmatch(r"[-+]?(\d+\.?\d*|inf)", part) else part
        for part in map(str.strip, text.split(",", 1))
    ]
    return parts[0] if len(parts) == 1 else tuple(parts)


@dataclass(frozen=True)
class MatchingOptions(Options):
    """The checked keywords of one call of `match`."""

    variant: str = choice(VARIANTS, "of the GPU's kernels; keeps the answer")
    capacity: Any = keyword(
        None,
        _checked_capacity,
        is_claim=True,
        rule=_CAPACITY,
        type=_capacity_flag,
        metavar="N|COLUMN",
        help="pairs that a vertex may be in; ROWS,COLUMNS gives each side its own",
    )
    minimize: bool = switch("take weights as costs, the cheapest first", is_claim=True)
    order: str = choice(("random", "natural"), "of edges that weigh the same (default: random)")
    normalize: bool = switch("divide weights by their ends' masses")

    exclusions = (("effort", "normalize"),)
    remarks: ClassVar = {"effort": ", which raises the plain weight,"}
    reads_weights = names_others = True

    @property
    def is_plain(self) -> bool:
        """Whether every capacity is 1 and weights are gains, so that Suitor finds the pairs."""
        return self.capacity is None and not self.minimize

    @property
    def tie_seed(self) -> int | None:
        """The seed that breaks ties between edges, or None if their indices do."""
        return None if self.order == "natural" else self.seed

    def loading(self) -> dict[str, Any]:
        needs = {"bipartite": _is_pair(self.capacity), "costs": self.minimize}
        return {name: True for name, is_needed in needs.items() if is_needed}

    def on(self, scheme: IdScheme) -> Self:
        """Return the options with a capacity that is a tuple only if it has one for each side."""
        capacity = self.capacity
        if not isinstance(capacity, tuple | list):
            return self
        # A list of two may also be the capacities of a graph's two vertices.
        may_be_pair = isinstance(capacity, tuple) or scheme.n_vertices != 2
        is_pair = len(capacity) == 2 and scheme.n_rows is not None and may_be_pair
        return replace(self, capacity=tuple(capacity) if is_pair else list(capacity))

    def vertex_inputs(self, n_vertices: int) -> list[VertexInput]:
        if not _is_pair(self.capacity):
            return super().vertex_inputs(n_vertices)
        return [
            VertexInput("capacity", _CAPACITY, one, side)
            for one, side in zip(self.capacity, SIDES, strict=True)
        ]
