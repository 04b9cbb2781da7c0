"""From users' options to a job. A mistake in them shows here, before any graph is loaded."""

from distgraph._arguments import checked_seed, one_of
from distgraph._errors import InputError
from distgraph.algorithms._order import ORDERS
from distgraph.algorithms.coloring._job import ColoringJob
from distgraph.algorithms.coloring._speculative import HEURISTICS
from distgraph.algorithms.matching._job import MatchingJob
from distgraph.algorithms.matching._variants import VARIANTS as CUDA_VARIANTS
from distgraph.algorithms.mis._job import SetJob

EFFORTS = ("fast", "best")
METHODS = ("greedy", "speculative")
VARIANTS = ("auto", *CUDA_VARIANTS)


def coloring_job(
    order: str, seed: int, effort: str, method: str, heuristic: str | None
) -> ColoringJob:
    if one_of("method", method, METHODS) == "speculative":
        heuristic = one_of("heuristic", "first_fit" if heuristic is None else heuristic, HEURISTICS)
    elif heuristic is not None:
        raise InputError("--heuristic belongs to --method speculative")
    return ColoringJob(
        one_of("order", order, ORDERS), checked_seed(seed), _refines(effort), heuristic
    )


def matching_job(seed: int, effort: str, variant: str) -> MatchingJob:
    return MatchingJob(checked_seed(seed), _refines(effort), one_of("variant", variant, VARIANTS))


def set_job(order: str, seed: int, effort: str) -> SetJob:
    return SetJob(one_of("order", order, ORDERS), checked_seed(seed), _refines(effort))


def _refines(effort: str) -> bool:
    return one_of("effort", effort, EFFORTS) == "best"
