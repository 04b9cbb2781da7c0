"""The direct way in: the sorted rows of a symmetric CSR or CSC matrix are already a graph's rows.

One pass copies the rows without the diagonal, and checks them. For symmetry, it takes the exclusive
or of a hash of every arc, which an arc shares with its reverse. That is 0 if all arcs pair up, and
otherwise only by a chance near 2^-64, since the hash's key is drawn at random.
"""

import secrets
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from functools import partial, reduce
from itertools import pairwise
from operator import xor
from typing import NamedTuple

import numpy as np

from distgraph._types import HostArray
from distgraph.devices._cpu import on_huge_pages
from distgraph.devices._jit import folded_product, kernel, read_only, signed, unsigned
from distgraph.devices._segments import offsets_of
from distgraph.devices._threads import Threads
from distgraph.engine._exchange import Exchange
from distgraph.engine._team import Each, LocalTeam, WorkerLocal
from distgraph.graph._ids import Ids, IdScheme
from distgraph.graph._partition import Rows, blocks_per_worker, work_bounds
from distgraph.graph._shard import Limits
from distgraph.graph._summary import Notes, Summary
from distgraph.ingest._build import Destination, Loaded, Loading, doubts_of_signs
from distgraph.ingest._memory import Budget
from distgraph.ingest._sharing import collect
from distgraph.io._options import ReadOptions
from distgraph.io._source import Compressed, Source

WORK_PER_PART = 1 << 20
_PROBES = 4
_SIGN, _EXPONENT = np.uint64(1 << 63), np.uint64(0x7FF << 52)


class _Copied(NamedTuple):
    """What the pass over one part of the rows found."""

    n_arcs: int
    """It is -1 if the rows are unsorted or damaged, or if a weight is not finite."""
    n_negative: int
    arc_hashes: int


def load_symmetric(to: Destination, source: Source, options: ReadOptions) -> Summary | None:
    """Load the client's matrix directly and return its summary, or None if that is not possible."""
    matrix, team = source.compressed, to.team
    if not (matrix and suits(source, options)):
        return None
    if not (can_be_cut(matrix, source.scheme(False).n_vertices) and _may_be_symmetric(matrix)):
        return None
    shares = blocks_per_worker(to.placement.n_blocks, team.n_workers)
    bounds, sent = work_bounds(matrix.indptr, shares), team.hold()
    # A worker in another process holds what it is sent beside its copy.
    n_bytes = copied_bytes(matrix) * (1 if isinstance(team, LocalTeam) else 2) / sum(shares)
    needs = Each([n_bytes * share for share in shares])
    if not team.run(_prepare, source.name, to.placement.limits, needs, sent)[0]:
        return None
    for worker, (low, high) in enumerate(pairwise(bounds.tolist())):
        for part in parts_of(matrix, low, high):
            team.ask(worker, collect, sent, [part])
    return load_parts(to, source, options, sent, bounds)


def suits(source: Source, options: ReadOptions) -> bool:
    """Return whether a matrix would be a graph's rows as it stands, if it were symmetric."""
    n_rows, n_columns, _ = source.shape or (0, 0, 0)
    is_plain = not (options.filters or options.induced or options.bipartite or source.bipartite)
    return is_plain and 0 < n_rows == n_columns < 2**32


def can_be_cut(matrix: Compressed, n_rows: int) -> bool:
    """Return whether the arrays of a matrix fit each other and its number of rows."""
    indptr, indices, values = matrix
    if len(indptr) != n_rows + 1 or indptr[0] != 0:
        return False
    return 0 <= indptr[-1] <= len(indices if values is None else values) <= len(indices)


def copied_bytes(matrix: Compressed) -> int:
    """Return what a matrix takes as a graph's rows."""
    return len(matrix.indices) * (4 if matrix.values is None else 12) + 16 * len(matrix.indptr)


def parts_of(matrix: Compressed, low: int, high: int, first_row: int = 0) -> Iterator[Rows]:
    """Yield views, of about equal work, of the rows ``low:high`` of a matrix from ``first_row``."""
    indptr = matrix.indptr[low : high + 1]
    n_parts = max(int(indptr[-1]) - int(indptr[0]) + high - low, 0) // WORK_PER_PART + 1
    for begin, end in pairwise(work_bounds(indptr, [1] * n_parts).tolist()):
        arcs = slice(indptr[begin], indptr[end])
        values = np.empty(0) if matrix.values is None else matrix.values[arcs]
        yield Rows(first_row + low + begin, indptr[begin : end + 1], matrix.indices[arcs], values)


def load_parts(
    to: Destination,
    source: Source,
    options: ReadOptions,
    sent: WorkerLocal[deque[Rows]],
    bounds: HostArray,
) -> Summary | None:
    """Load the parts in ``sent``, and return the summary if they make a symmetric matrix."""
    key = np.frombuffer(to.team.on_client(lambda: secrets.token_bytes(32)), np.uint64)
    scheme = source.scheme(bipartite=False)
    return to.fill(source.name, _load, sent, key | np.uint64(1), scheme, options.absolute, bounds)


def _may_be_symmetric(matrix: Compressed) -> bool:
    """Return whether a few entries of a square matrix have their mirror images."""
    indptr, indices, _ = matrix
    for arc in range(0, int(indptr[-1]), int(indptr[-1]) // _PROBES + 1):
        row, column = bisect_left(indptr, arc + 1) - 1, int(indices[arc])
        if not 0 <= column < len(indptr) - 1:
            return False
        mirrors = indices[indptr[column] : indptr[column + 1]]
        if row not in mirrors[(at := bisect_left(mirrors, row)) : at + 1].tolist():
            return False
    return indptr[-1] > 0


def _prepare(
    exchange: Exchange, name: str, limits: Limits, needed: float, sent: WorkerLocal[deque[Rows]]
) -> bool:
    """Return whether every worker has room for its rows."""
    sent.set(deque())
    return not Budget(exchange, name, limits).check(needed, releases=False).is_any_short


def _load(
    loading: Loading,
    sent: WorkerLocal[deque[Rows]],
    key: HostArray,
    scheme: IdScheme,
    absolute: bool,
    bounds: HostArray,
) -> Loaded | None:
    exchange, parts = loading.exchange, sent.get()
    copy = partial(_copy, loading.threads, parts, scheme.n_vertices, absolute, key)
    # Most matrices have all of the diagonal or none of it. A wrong guess costs a second pass.
    is_full = parts[0].start in parts[0].columns[: np.diff(parts[0].indptr[:2]).sum()]
    guesses = [max(len(part.columns) - is_full * (len(part.indptr) - 1), 0) for part in parts]
    rows, found = copy(guesses)
    counts = [part.n_arcs for part in found]
    hashes = reduce(xor, (part.arc_hashes for part in found))
    verdicts = exchange.allgather((min(counts) >= 0, hashes))
    if not all(is_sorted for is_sorted, _ in verdicts) or reduce(xor, (one for _, one in verdicts)):
        return None
    if counts != guesses:
        del rows
        rows, _ = copy(counts)
    totals = (
        sum(counts),
        sum(len(one.columns) for one in parts),
        sum(one.n_negative for one in found),
    )
    parts.clear()
    n_arcs, n_entries, n_negative = exchange.allreduce_sum(np.array(totals)).tolist()
    notes = Notes(n_entries - n_arcs, n_arcs // 2, doubts=doubts_of_signs(n_negative, n_arcs))
    return Loaded(rows, bounds, Ids.of(scheme, bounds, exchange.worker), notes)


def _copy(
    threads: Threads,
    parts: deque[Rows],
    n_vertices: int,
    absolute: bool,
    key: HostArray,
    counts: list[int],
) -> tuple[Rows, list[_Copied]]:
    """Return the parts as rows, which are right only if each part has its count of arcs."""
    offsets, start = offsets_of(np.array(counts)).tolist(), parts[0].start
    indptr = on_huge_pages(sum(len(part.indptr) - 1 for part in parts) + 1, np.int64)
    columns = on_huge_pages(offsets[-1], np.uint32)
    weights = on_huge_pages(offsets[-1] * any(len(part.weights) for part in parts), np.uint64)
    indptr[0], kept_bits = 0, ~(_SIGN * np.uint64(absolute))

    def copy(at: int) -> _Copied:
        part, arcs = parts[at], slice(offsets[at], offsets[at + 1])
        bits = np.ascontiguousarray(part.weights, np.float64).view(np.uint64)
        arrays = map(np.ascontiguousarray, (part.indptr, part.columns, bits))
        source = Rows(part.start, *map(read_only, arrays))
        target = Rows(offsets[at], indptr[part.start - start + 1 :], columns[arcs], weights[arcs])
        return _Copied(*_copy_rows(source, n_vertices, kept_bits, key, target))

    found = threads.map(copy, range(len(parts)))
    return Rows(start, indptr, columns, weights.view(np.float64)), found


@kernel
def _copy_rows(
    source: Rows, n_vertices: int, kept_bits: np.uint64, key: HostArray, target: Rows
) -> tuple[int, int, int]:
    """Copy the arcs off the diagonal, as far as there is room, and return a `_Copied`'s fields.

    The weights are the floats' bits. ``target.start`` is the number of the first arc.
    """
    cursor = arc = hashes = unsigned(0)
    n_negative, is_bad = 0, False
    factor, addend, room = key[0], key[1], unsigned(len(target.columns))
    for at in range(len(source.indptr) - 1):
        row, previous = source.start + at, -1
        end = unsigned(signed(source.indptr[at + 1]) - source.indptr[0])
        if not arc <= end <= unsigned(len(source.columns)):
            return -1, 0, hashes
        mixed_row = unsigned(row) * factor + addend
        while arc < end:
            column = signed(source.columns[arc])
            is_bad |= column <= previous
            hashed = folded_product(mixed_row, unsigned(column) * factor + addend)
            if len(source.weights):
                bits = source.weights[arc] & kept_bits
                bits *= unsigned(bits != _SIGN)  # Equal weights must have equal bits.
                is_bad |= bits & _EXPONENT == _EXPONENT
                hashed = folded_product(hashed ^ key[2], bits ^ key[3])
                if column != row and cursor < room:
                    target.weights[cursor] = bits
                n_negative += (bits > _SIGN) & (column != row)
            if column != row:
                if cursor < room:
                    target.columns[cursor] = column
                hashes ^= hashed
                cursor += unsigned(1)
            previous, arc = column, arc + unsigned(1)
        is_bad |= previous >= n_vertices
        target.indptr[at] = target.start + signed(cursor)
    return -1 if is_bad or arc != len(source.columns) else signed(cursor), n_negative, hashes
