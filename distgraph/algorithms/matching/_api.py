"""`match`: its options, its result and its command."""

import math
import re
from fractions import Fraction
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np

from distgraph._arguments import checked_seed, flag, one_of, refusal
from distgraph._errors import InputError, option, warn
from distgraph._text import counted
from distgraph._types import HostArray
from distgraph.algorithms.matching import _cuda, _variants, _weights
from distgraph.algorithms.matching._bound import BoundJob
from distgraph.algorithms.matching._job import MatchingJob
from distgraph.algorithms.matching._normalize import NormalizedJob
from distgraph.algorithms.matching._verify import VERIFIER
from distgraph.algorithms.matching.capacities import _rows
from distgraph.algorithms.matching.capacities._job import CapacityJob
from distgraph.algorithms.matching.capacities._verify import VERIFIER as CAPACITY_VERIFIER
from distgraph.api._algorithm import Algorithm
from distgraph.api._contract import Grouping
from distgraph.api._dispatch import run_job
from distgraph.api._load import algorithm_function, graph_of
from distgraph.api._options import SIDES, is_best, refuse_together
from distgraph.api._plot import Bars, Drawing
from distgraph.api._result import Result
from distgraph.api._verifier import ResultSpec
from distgraph.api._vertex_values import Given
from distgraph.devices._floats import exact_sum, nearest_float
from distgraph.ingest._vertex_values import Rule

VARIANTS = ("auto", *_variants.VARIANTS)
ORDERS = ("random", "natural")
_CAPACITY = Rule(
    "capacity",
    lambda values: (values[0] >= 0) & (values[0] == np.floor(values[0])),
    "has a capacity that is empty, negative or not a whole number",
    lambda values: values[0].clip(max=2**31 - 1),
)


class Matching(Result):
    """Edges that share no vertex, or as many as its capacity, found by a greedy pass.

    `match` returns it. Its arrays are gathered from the workers when they are first used.

    Examples
    --------
    >>> match(([0, 1, 2], [1, 2, 3], [1.0, 3.0, 1.0])).mate.tolist()
    [-1, 2, 1, -1]
    """

    _is_heaviest_first = True

    @property
    def mate(self) -> HostArray:
        """The index of each vertex's partner, or -1."""
        self._require_one_mate()
        return self._values

    @property
    def local(self) -> HostArray:
        """The entries of `mate` for the rows that this rank passed to `load`, with ``comm``."""
        self._require_one_mate()
        return super().local

    @cached_property
    def pairs(self) -> HostArray:
        """The pairs as two columns of indices: each pair once, with its lower index first."""
        if self._spec.verifier.lists_arcs:
            tails, heads = (self._gather(array, whole=True) for array in (1, 2))
            return np.column_stack([tails, heads])[tails < heads]
        lower = np.flatnonzero(self.mate > np.arange(len(self.mate)))
        return np.column_stack([lower, self.mate[lower]])

    @cached_property
    def labels(self) -> HostArray:
        """Each vertex's group, a pair or a lone vertex, numbered from 0 by its lower index."""
        indices = np.arange(len(self.mate))
        lower = _lower_ends([self.mate], indices)
        return (np.cumsum(lower == indices) - 1)[lower]

    @cached_property
    def n_pairs(self) -> int:
        """The number of pairs."""
        return sum(self._on_workers(_count_matched, array=-2)) // 2

    @cached_property
    def weight(self) -> float:
        """The exact sum of the pairs' weights, rounded once."""
        return nearest_float(sum(self._on_workers(exact_sum, array=-1), Fraction()) / 2)

    @cached_property
    def upper_bound(self) -> float | None:
        """A weight that no matching of the graph exceeds, or None if the weights are costs.

        The fast effort finds it on first use.
        """
        graph, before = self._graph, self.stats.before_refinement
        if self._spec.minimizes:
            return None
        twice = 2 * (self.weight if before is None else before)
        twice = twice if self._is_heaviest_first else math.inf
        if graph._closed:
            warn(
                "the graph is closed, so the bound is only twice the weight; "
                "read upper_bound before closing it",
            )
            return twice
        job = BoundJob(graph._summary.scheme.n_rows, bool(self._placers))
        stats = graph._with_retries(partial(run_job, graph, job, None, self._placers))[1]
        return min(stats["bound"], twice)

    def _grouping(self) -> Grouping:
        self._require_one_mate()
        return _lower_ends

    def _require_one_mate(self) -> None:
        if self._facts.get("several"):
            raise InputError(
                "with a capacity above 1, a vertex has no one mate or label; use pairs"
            )

    def _arrays(self) -> list[HostArray]:
        if not self._spec.verifier.lists_arcs:
            return super()._arrays()
        if 0 not in self._gathered:
            return [self.pairs]
        ends = np.column_stack([np.arange(len(self.mate)), self.mate])[self.mate >= 0]
        return [np.unique(np.sort(ends), axis=0)]

    def _json(self) -> dict[str, Any]:
        return {"pairs": self.n_pairs, "weight": self.weight, "upper_bound": self.upper_bound}

    def _headline(self) -> str:
        headline = f"{counted(self.n_pairs, 'pair')}, weight {self.weight:.10g}"
        if 0 < (bound := vars(self).get("upper_bound") or 0) < math.inf:
            share = math.floor(Fraction(self.weight) / Fraction(bound) * 1000) / 1000
            headline += f", at least {share:.1%} of the optimum"
        return headline

    def _bars(self) -> Bars:
        # Matplotlib cannot scale an axis to the very ends of the floats.
        lows, tops = zip(*self._on_workers(_extremes, array=-1), strict=True)
        low, top = max(min(lows), -1e300), np.clip(max(tops) or 1, 1e-280, 1e300)
        bounds = np.linspace(low, top, 31)
        counts = np.sum(self._on_workers(_histogram, bounds, array=-1), axis=0)
        if not self._spec.verifier.lists_arcs:  # A free vertex has weight 0.
            counts[0] -= self._graph.n_vertices - 2 * self.n_pairs
        return Bars("Pairs", "weight", counts // 2, bounds)

    def _drawing(self) -> Drawing:
        is_paired = np.isin(np.arange(self._graph.n_vertices), self.pairs)
        return Drawing(self._graph.ids, is_paired - 1, self.pairs)


@algorithm_function
def match(
    g: Any,
    *,
    seed: int = 0,
    effort: str = "fast",
    variant: str = "auto",
    capacity: Any = None,
    minimize: bool = False,
    order: str = "random",
    normalize: bool = False,
) -> Matching:
    """Pair up vertices, heaviest edge first, for at least half the largest possible weight.

    Edges of negative weight are never matched, unless the weights are costs.

    Parameters
    ----------
    g : Graph, or anything that `load` takes
        The graph. Other data is loaded with the default options.
    seed : int
        Breaks ties between equal weights.
    effort : {"fast", "best"}
        ``fast`` is one pass. ``best`` goes on to trade pairs for heavier ones.
    variant : {"auto", "thread", "warp", "queue", "sorted"}
        How a GPU shares out the work among its threads. It never changes the answer.
    capacity : int, str, array_like or a pair of these, optional
        How many pairs a vertex may be in: one number, a column of the graph's ``vertices`` table,
        or an array in vertex order. A pair is for the rows and the columns of a bipartite graph,
        and data is then loaded as one.
    minimize : bool
        Take the weights as costs, of any sign, and the cheapest edge first. The best effort then
        raises the number of pairs, and after that lowers the cost.
    order : {"random", "natural"}
        How ties between equal weights are broken: by a hash of the ends and the seed, or by the
        lower indices, which suits structured meshes.
    normalize : bool
        Order the edges by their weight over the product of their ends' ``masses``, so that
        repeated coarsening keeps the groups even.

    Returns
    -------
    Matching
        The pairs, which are the same for any blocks, workers and device.

    Raises
    ------
    InputError
        If the data or an option cannot be used, or a weight is not a finite number.

    Examples
    --------
    >>> match(([0, 1, 2], [1, 2, 3], [1.0, 3.0, 1.0])).pairs
    array([[1, 2]])
    """
    job = _job(seed, effort, variant, capacity, minimize, order, normalize)
    # The graph stays open, since the bound needs it. It is freed with the result.
    graph = graph_of(g, True, isinstance(capacity, tuple), minimize)
    graph._require_weights()
    graph._summary.notes.require("scores", "match", "minimize" if minimize else "maximize")
    is_pair = (
        graph.bipartite
        and graph.n_vertices != 2
        and isinstance(capacity, list)
        and len(capacity) == 2
    )
    spec = _spec(tuple(capacity) if is_pair else capacity, minimize, graph.bipartite)
    matching = Matching(graph, job, spec, values=spec.capacities)
    matching._is_heaviest_first = not (normalize and graph._summary.has_masses)
    if job.refines:
        _ = matching.upper_bound
    return matching


def _job(
    seed: int, effort: str, variant: str, capacity: Any, minimize: bool, order: str, normalize: bool
) -> MatchingJob | CapacityJob | NormalizedJob:
    common = checked_seed(seed), is_best(effort), one_of("order", order, ORDERS) == "natural"
    job: MatchingJob | CapacityJob = MatchingJob(*common, one_of("variant", variant, VARIANTS))
    if _spec(capacity, flag("minimize", minimize)).verifier.lists_arcs:
        job = CapacityJob(*common, bool(minimize))
    best = f"{option('effort', 'best')}, which raises the plain weight,"
    refuse_together(flag("normalize", normalize) and job.refines, best, option("normalize", True))
    return NormalizedJob(job) if normalize else job


def _spec(capacity: Any, minimize: bool, bipartite: bool = True) -> ResultSpec:
    """Return what a matching with these options claims to be."""
    is_pair = isinstance(capacity, tuple) and len(capacity) == 2 and bipartite
    sides = zip(capacity, SIDES, strict=True) if is_pair else [(capacity, None)]
    given = [Given(_CAPACITY, 1 if one is None else one, side) for one, side in sides]
    numbers = [one.argument for one in given if isinstance(one.argument, Real)]
    for number in numbers:
        if not _CAPACITY.allows(np.array([[float(number)]]))[0]:
            raise refusal("capacity", "a whole number from 0", number)
    if not is_pair and numbers == [1]:
        return ResultSpec(CAPACITY_VERIFIER if minimize else VERIFIER, minimizes=bool(minimize))
    return ResultSpec(CAPACITY_VERIFIER, minimizes=bool(minimize), capacities=given)


def _capacity_flag(text: str) -> Any:
    """Return ``3``, ``seats`` or ``3,seats`` as `match` takes them."""
    parts = [
        float(part) if re.fullmatch(r"[-+]?(\d+\.?\d*|inf)", part) else part
        for part in map(str.strip, text.split(",", 1))
    ]
    return parts[0] if len(parts) == 1 else tuple(parts)


def _lower_ends(arrays: list[HostArray], indices: HostArray) -> HostArray:
    return np.where(arrays[0] < 0, indices, np.minimum(arrays[0], indices))


def _count_matched(mates: HostArray) -> int:
    return int(np.count_nonzero(mates >= 0))


def _extremes(weights: HostArray) -> tuple[float, float]:
    return weights.min(initial=0), weights.max(initial=0)


def _histogram(weights: HostArray, bounds: HostArray) -> HostArray:
    return np.histogram(weights.clip(bounds[0], bounds[-1]), bounds)[0]


MATCHING = Algorithm(
    match,
    _job,
    VERIFIER,
    summary="pair up vertices, heaviest edge first",
    examples=(
        "match edges.csv -o pairs.csv --verify",
        "match scores.parquet --bipartite --min-weight 0.9 --workers 4 -o links/",
    ),
    flags={
        "variant": {"choices": VARIANTS, "help": "of the GPU's kernels; keeps the answer"},
        "order": {"choices": ORDERS, "help": "of edges that weigh the same (default: random)"},
        "normalize": {"action": "store_true", "help": "divide weights by their ends' masses"},
        "capacity": {
            "type": _capacity_flag,
            "metavar": "N|COLUMN",
            "help": "pairs that a vertex may be in; ROWS,COLUMNS gives each side its own",
        },
        "minimize": {"action": "store_true", "help": "take weights as costs, the cheapest first"},
    },
    basic_cases=[{}],
    other_cases=[
        *({"variant": variant} for variant in VARIANTS),
        {"effort": "best"},
        {"capacity": 3, "effort": "best"},
        {"minimize": True},
        {"order": "natural"},
    ],
    programs=(_cuda.PROGRAM, _weights.PROGRAM, _rows.PROGRAM),
    spec=_spec,
    has_labels=True,
)
