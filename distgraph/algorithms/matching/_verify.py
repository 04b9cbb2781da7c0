"""The verifier of maximal matchings, which shares no code with the algorithm."""

import numpy as np

from distgraph._types import HostArray
from distgraph.api._verifier import NO_VIOLATION, PAIR_COLUMNS, Checker, Verifier, Violation
from distgraph.devices._jit import inline, kernel, signed, unsigned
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
    has_room = np.empty(0, np.bool_)
    if (tails := arrays.get("tail")) is None:
        partners = checker.with_ghosts(mates)
    else:
        counts = np.bincount(rows := tails - first, minlength=shard.n_owned)
        starts = np.append(0, np.cumsum(counts))
        if capacities is None:  # A vertex's second arc is refused, so no sort is needed.
            order = np.zeros(len(rows), np.int64)
            order[starts[rows]] = np.arange(len(rows))
        else:
            order = np.lexsort((mates, rows))
        mates, claimed = mates[order], None if claimed is None else claimed[order]
    if capacities is not None or tails is not None:
        room = (1 if capacities is None else capacities) - (mates >= 0 if tails is None else counts)
        checker.refuse(_IN_TWO if capacities is None else _OVERFULL, room < 0)
        has_room = checker.with_ghosts(room > 0)
    pairs = starts, mates, np.empty(0) if claimed is None else claimed
    not_maximal = _BOTH_FREE if capacities is None else _BOTH_HAVE_ROOM
    rules = first, shard.n_vertices, checker.options.minimize, not_maximal
    checker.run(_check_pairs, [partners, has_room], *pairs, *rules)


VERIFIER = Verifier("a valid, maximal matching", PAIR_COLUMNS, _check, _MESSAGES)


@inline
def _is_open(partners: HostArray, has_room: HostArray, v: int) -> bool:
    return has_room[v] if len(has_room) else partners[v] < 0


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
    and ``partners`` is the local array of those. Without ``has_room``, every capacity is 1.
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
        begin, stop = block.indptr[row], block.indptr[row + 1]
        for pair in range(at, end):
            mate = mates[pair]
            for arc in range(unsigned(begin), unsigned(stop)):
                if block.indices[block.neighbors[arc]] == mate:
                    break
            else:
                return _NO_EDGE, vertex, mate
            begin = signed(arc)
            weight = block.weights[arc] if len(block.weights) else 1.0
            if len(partners) and partners[block.neighbors[arc]] != vertex:
                return _ONE_SIDED, vertex, mate
            if pair + 1 < end and mates[pair + 1] == mate:
                return _TWICE, vertex, mate
            if weight < 0 and not minimizes:
                return _NEGATIVE, vertex, mate
            if len(claimed) and np.abs(claimed[pair] - weight) > _WEIGHT_TOLERANCE * abs(weight):
                return _OTHER_WEIGHT, vertex, mate
        if _is_open(partners, has_room, v) and not free_edge[0]:
            for arc in range(unsigned(block.indptr[row]), unsigned(stop)):
                neighbor, is_usable = block.neighbors[arc], is_any_usable or block.weights[arc] >= 0
                if at < end and block.indices[neighbor] == mates[at]:
                    at += 1
                elif is_usable and _is_open(partners, has_room, neighbor):
                    free_edge = not_maximal, vertex, block.indices[neighbor]
                    break
    return free_edge
