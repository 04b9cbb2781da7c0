"""The verifier of colourings, which shares no code with the algorithm."""

import numpy as np

from distgraph._types import HostArray
from distgraph.api._verifier import NO_VIOLATION, Checker, Verifier, Violation
from distgraph.devices._jit import allocating_kernel, kernel
from distgraph.graph._block import Block

_MESSAGES = (
    "vertex {0} has no colour",
    "the edge {0} - {1} has one colour at both ends",
    "the vertices {0} and {1} have one colour, and are within two edges",
    "the vertices {0} and {1} have one colour, which is below that of a common neighbour",
)
_UNCOLORED, _SAME_COLOR, _SAME_COLOR_NEARBY, _NO_STAR = range(1, 5)


def _check(checker: Checker, arrays: dict[str, HostArray]) -> None:
    colors, options = checker.with_ghosts(arrays["color"]), checker.options
    if options.star or not options.is_far:
        checker.run(_check_colors, [colors])
    if options.is_far:
        checker.run(_check_around, [colors], checker.span.start, checker.span.stop, options.star)


VERIFIER = Verifier("a valid colouring", ("vertex", "color"), _check, _MESSAGES)


@kernel
def _check_colors(block: Block, colors: HostArray) -> Violation:
    for v in range(block.first, block.stop):
        vertex, row = block.indices[v], v - block.first
        if colors[v] < 0:
            return _UNCOLORED, vertex, vertex
        for neighbor in block.neighbors[block.indptr[row] : block.indptr[row + 1]]:
            if colors[neighbor] == colors[v]:
                return _SAME_COLOR, vertex, block.indices[neighbor]
    return NO_VIOLATION


@allocating_kernel
def _check_around(block: Block, colors: HostArray, start: int, stop: int, star: bool) -> Violation:
    """Check that ``start:stop`` have colours, and that no neighbourhood has a colour twice.

    In a star colouring, only the colours below that of its centre count.
    """
    for v in range(block.first, block.stop):
        vertex, row = block.indices[v], v - block.first
        if colors[v] < 0 and start <= vertex < stop:
            return _UNCOLORED, vertex, vertex
        around = block.neighbors[block.indptr[row] : block.indptr[row + 1]]
        around = around[np.argsort(colors[around], kind="mergesort")]
        for at, one in enumerate(around):
            is_repeated = at + 1 < len(around) and colors[around[at + 1]] == colors[one]
            other = np.int64(around[at + 1]) if is_repeated else v
            if colors[one] == colors[other] >= 0 and (not star or colors[one] < colors[v]):
                number = _NO_STAR if star else _SAME_COLOR_NEARBY
                return number, block.indices[one], block.indices[other]
    return NO_VIOLATION
