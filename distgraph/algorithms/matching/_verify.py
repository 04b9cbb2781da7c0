"""The verifier of maximal matchings, which shares no code with the algorithm."""

import numpy as np

from distgraph._types import HostArray
from distgraph.api._verifier import NO_VIOLATION, PAIR_COLUMNS, Checker, Verifier, Violation
from distgraph.devices._jit import kernel
from distgraph.graph._block import Block

# A wrong pair comes before the free edge that it may leave, so it is what gets reported.
_MESSAGES = (
    "vertex {0} is in two pairs",
    "the pair {0} - {1} is not an edge",
    "vertex {0} is paired with {1}, but {1} not with {0}",
    "the pair {0} - {1} is listed twice",
    "vertex {0} is in more pairs than its capacity allows",
    "the pair {0} - {1} has a negative weight",
    "the pair {0} - {1} does not have the weight given for it",
    "the matching is not maximal: both ends of the edge {0} - {1} are free",
    "the matching is not maximal: both ends of the edge {0} - {1} have room",
    "vertex {0} has a mate that is no vertex",
)
_IN_TWO, _NO_EDGE, _ONE_SIDED, _TWICE, _OVERFULL, _NEGATIVE, _OTHER_WEIGHT = range(1, 8)
_BOTH_FREE, _BOTH_HAVE_ROOM, _NO_VERTEX = range(8, 11)
_WEIGHT_TOLERANCE = 1e-9
"""The relative error that a weight may have, since a spreadsheet drops some digits."""


def _check(checker: Checker, arrays: dict[str, HostArray]) -> None:
    shard, capacities = checker.shard, checker.values.get("capacity")
    first, mates, claimed = int(shard.block_bounds[0]), arrays["mate"], arrays.get("weight")
    starts = partners = np.empty(0, np.int64)
    if (tails := arrays.get("tail")) is None:
        counts: HostArray = mates >= 0
        partners = checker.with_ghosts(mates)
    else:
        order = np.argsort(tails) if capacities is None else np.lexsort((mates, tails))
        mates, claimed = mates[order], None if claimed is None else claimed[order]
        counts = np.bincount(tails - first, minlength=shard.n_owned)
        starts = np.append(0, np.cumsum(counts))
    most = np.int8(1) if capacities is None else capacities
    checker.refuse(_IN_TWO if capacities is None else _OVERFULL, counts > most)
    has_room = _BOTH_FREE if capacities is None else _BOTH_HAVE_ROOM
    pairs = starts, mates, np.empty(0) if claimed is None else claimed
    rules = first, shard.n_vertices, checker.options.minimize, has_room
    checker.run(_check_pairs, [partners, checker.with_ghosts(counts < most)], *pairs, *rules)


VERIFIER = Verifier("a valid, maximal matching", PAIR_COLUMNS, _check, _MESSAGES)


@kernel
def _check_pairs(
    block: Block,
    partners: HostArray,
    has_room: HostArray,
    starts: HostArray,
    mates: HostArray,
    claimed: HostArray,
    first: int,
    n_vertices: int,
    minimizes: bool,
    not_maximal: int,
) -> Violation:
    """Check each pair, and its ``claimed`` weight unless that is NaN or there are none.

    Either ``starts`` says where each owned vertex's sorted ``mates`` begin, or each has one entry,
    and ``partners`` is the local array of those.
    """
    free_edge, is_any_usable = NO_VIOLATION, minimizes or len(block.weights) == 0
    for v in range(block.first, block.stop):
        vertex, row = block.indices[v], v - block.first
        at = vertex - first
        if len(starts):
            at, end = starts[at], starts[at + 1]
        elif -1 <= mates[at] < n_vertices:
            end = at + (mates[at] >= 0)
        else:
            return _NO_VERTEX, vertex, vertex
        is_open, mate = has_room[v] and not free_edge[0], mates[at] if at < end else -1
        for arc in range(block.indptr[row], block.indptr[row + 1]):
            if at == end and not is_open:
                break
            neighbor = block.neighbors[arc]
            if at < end and block.indices[neighbor] == mate:
                weight = block.weights[arc] if len(block.weights) else 1.0
                if len(partners) and partners[neighbor] != vertex:
                    return _ONE_SIDED, vertex, mate
                if at + 1 < end and mates[at + 1] == mate:
                    return _TWICE, vertex, mate
                if weight < 0 and not minimizes:
                    return _NEGATIVE, vertex, mate
                if len(claimed) and np.abs(claimed[at] - weight) > _WEIGHT_TOLERANCE * abs(weight):
                    return _OTHER_WEIGHT, vertex, mate
                at += 1
                mate = mates[at] if at < end else -1
            elif is_open and has_room[neighbor] and (is_any_usable or block.weights[arc] >= 0):
                free_edge, is_open = (not_maximal, vertex, block.indices[neighbor]), False
        if at < end:
            return _NO_EDGE, vertex, mate
    return free_edge
