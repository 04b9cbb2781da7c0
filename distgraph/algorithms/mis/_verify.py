"""The verifier of maximal independent sets, which shares no code with the algorithm."""

import numpy as np

from distgraph._types import HostArray
from distgraph.api._verifier import NO_VIOLATION, Checker, Verifier, Violation
from distgraph.devices._jit import kernel, signed
from distgraph.graph._block import Block

_MESSAGES = (
    "the edge {0} - {1} has both ends in the set",
    "the set is not maximal: vertex {0} is outside it, and so are all its neighbours",
    "the vertices {0} and {1} are both in the set, and are within two edges",
    "the set is not maximal: vertex {0} is outside it, and so are all within two edges",
    "vertex {0} has a representative that is not a nearest member of the set",
)
_BOTH_INSIDE, _COULD_JOIN, _BOTH_INSIDE_NEARBY, _FAR_FROM_ALL, _WRONG_REPRESENTATIVE = range(1, 6)


def _check(checker: Checker, arrays: dict[str, HostArray]) -> None:
    inside = checker.with_ghosts(arrays["in_set"])
    beside, span = np.ones(len(inside), np.bool_), (checker.span.start, checker.span.stop)
    if not checker.options.is_far:
        checker.run(_check_set, [inside])
    else:
        members = np.full(len(inside), -1)
        checker.run(_find_members_beside, [inside, members])
        members = checker.with_ghosts(checker.shard.owned(members, np))
        checker.run(_check_reach, [beside := members >= 0], *span)
    if "representative" in arrays:
        chosen = checker.with_ghosts(arrays["representative"])
        if checker.options.side:  # The other side is not in the result, and has only one choice.
            chosen = np.where(
                checker.shard.device.get(checker.shard.within(checker.span)), chosen, members
            )
        checker.run(_check_representatives, [inside, beside, chosen], *span)


VERIFIER = Verifier(
    "a valid, maximal independent set",
    ("vertex", "in_set"),
    _check,
    _MESSAGES,
    is_mask=True,
    link="representative",
)


@kernel
def _check_set(block: Block, inside: HostArray) -> Violation:
    for v in range(block.first, block.stop):
        vertex, row = block.indices[v], v - block.first
        covered = inside[v]
        for neighbor in block.neighbors[block.indptr[row] : block.indptr[row + 1]]:
            if inside[neighbor]:
                if inside[v]:
                    return _BOTH_INSIDE, vertex, block.indices[neighbor]
                covered = True
                break
        if not covered:
            return _COULD_JOIN, vertex, vertex
    return NO_VIOLATION


@kernel
def _find_members_beside(block: Block, inside: HostArray, members: HostArray) -> Violation:
    """Note the member that each owned vertex is, or is beside. Two such members are too close."""
    for v in range(block.first, block.stop):
        member, row = v if inside[v] else -1, v - block.first
        for neighbor in block.neighbors[block.indptr[row] : block.indptr[row + 1]]:
            if inside[neighbor]:
                if member >= 0:
                    return _BOTH_INSIDE_NEARBY, block.indices[member], block.indices[neighbor]
                member = signed(neighbor)
        members[v] = block.indices[member] if member >= 0 else -1
    return NO_VIOLATION


@kernel
def _check_reach(block: Block, beside: HostArray, start: int, stop: int) -> Violation:
    for v in range(block.first, block.stop):
        reached, row = beside[v], v - block.first
        for neighbor in block.neighbors[block.indptr[row] : block.indptr[row + 1]]:
            reached |= beside[neighbor]
        if not reached and start <= block.indices[v] < stop:
            return _FAR_FROM_ALL, block.indices[v], block.indices[v]
    return NO_VIOLATION


@kernel
def _check_representatives(
    block: Block, inside: HostArray, beside: HostArray, chosen: HostArray, start: int, stop: int
) -> Violation:
    """Check each choice. A vertex two edges from the set chooses as one of its neighbours does."""
    for v in range(block.first, block.stop):
        vertex, row = block.indices[v], v - block.first
        right = inside[v] and chosen[v] == vertex
        for neighbor in block.neighbors[block.indptr[row] : block.indptr[row + 1]]:
            if not beside[v]:
                right |= beside[neighbor] and chosen[neighbor] == chosen[v]
            elif not inside[v]:
                right |= inside[neighbor] and block.indices[neighbor] == chosen[v]
        if not right and start <= vertex < stop:
            return _WRONG_REPRESENTATIVE, vertex, vertex
    return NO_VIOLATION
