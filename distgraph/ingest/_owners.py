"""Looking up ids and indices that any worker may own, and sending rows to their owners.

Every worker must call these functions together. Each id or row goes to one worker only.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from distgraph._types import HostArray
from distgraph.engine._exchange import Exchange
from distgraph.graph._arrow import own_copy, to_arrow, to_numpy
from distgraph.graph._ids import NOT_HERE, Ids, count_up_to, held_type, integer_ids


def ids_of(exchange: Exchange, ids: Ids, indices: HostArray) -> tuple[pa.Array, HostArray]:
    """Return some ids, and for each index the position of its id among them.

    A long id that many rows share is thus held once.
    """
    if ids.listed is None:
        return ids.take(indices), np.arange(len(indices))
    if exchange.n_workers == 1:
        return ids.listed, indices
    distinct, positions = np.unique(indices, return_inverse=True)
    owners = _owners_of(exchange, ids, distinct)
    return _ask(exchange, owners, to_arrow(distinct), lambda at: ids.take(to_numpy(at))), positions


def labels_of(
    exchange: Exchange, ids: Ids, heads: HostArray, span: range | None = None
) -> tuple[HostArray, int]:
    """Return each owned vertex's label, and the number of labels, given who heads its group.

    Groups are numbered in the order of their heads. With ``span``, only heads in it count.
    """
    is_head = heads == np.arange(ids.start, ids.stop)
    is_head &= True if span is None else (span.start <= heads) & (heads < span.stop)
    counts = exchange.allgather(int(np.count_nonzero(is_head)))
    numbers = np.cumsum(is_head) + (sum(counts[: exchange.worker]) - 1)
    if exchange.n_workers == 1:
        return numbers[heads], sum(counts)
    owners = _owners_of(exchange, ids, heads)
    labels = _ask(
        exchange, owners, to_arrow(heads), lambda at: to_arrow(numbers[to_numpy(at) - ids.start])
    )
    return to_numpy(labels), sum(counts)


def indices_of(exchange: Exchange, ids: Ids, wanted: pa.Array, side: int = 0) -> HostArray:
    """Return the index of each id on that side, or `NOT_HERE` if the graph has no such vertex.

    The ids may be of any type, even text where the side's are integers.
    """
    known = ids.on_side(side)[1]
    kind = pa.int64() if known is None else known.type
    if pa.types.is_integer(kind) and held_type(wanted.type) != kind:
        integers, is_integer = integer_ids(wanted.cast(pa.large_string()), kind)
        return np.where(is_integer, indices_of(exchange, ids, integers, side), NOT_HERE)
    wanted = wanted.cast(kind)
    if known is None:
        return replace(ids, start=0, stop=ids.scheme.n_vertices).find(wanted, side)
    if exchange.n_workers == 1:
        return ids.find(wanted, side)
    # Ids are sorted across the workers, so each worker's first one marks its range.
    firsts = exchange.allgather(own_copy(known[:1]))
    holders = np.flatnonzero([*map(len, firsts)])
    if not len(holders):
        return np.full(len(wanted), NOT_HERE)
    owners = holders[(count_up_to(pa.concat_arrays(firsts), wanted) - 1).clip(0)]
    return to_numpy(_ask(exchange, owners, wanted, lambda some: to_arrow(ids.find(some, side))))


def to_owners(
    exchange: Exchange, ids: Ids, indices: HostArray, *columns: HostArray
) -> list[HostArray]:
    """Send each row to the owner of its index, and return the indices and columns that came."""
    if exchange.n_workers == 1:
        return [indices, *columns]
    parts = by_worker(exchange, _owners_of(exchange, ids, indices))
    received = exchange.all_to_all([[one[at] for one in (indices, *columns)] for at in parts])
    return [np.concatenate(pieces) for pieces in zip(*received, strict=True)]


def moved_to_ranges(
    exchange: Exchange, values: HostArray, start: int, bounds: Sequence[int]
) -> HostArray:
    """Return this worker's range in ``bounds`` of an array whose last axis is spread over all.

    ``values`` is the part that is here now, from index ``start``. The parts must be in order.
    """
    cuts = (np.array(bounds) - start).clip(0, values.shape[-1]).tolist()
    parts = [np.ascontiguousarray(values[..., low:high]) for low, high in pairwise(cuts)]
    return np.concatenate(exchange.all_to_all(parts), axis=-1)


def _owners_of(exchange: Exchange, ids: Ids, indices: HostArray) -> HostArray:
    return np.searchsorted(exchange.allgather(ids.stop), indices, "right")


def by_worker(exchange: Exchange, owners: HostArray) -> list[HostArray]:
    """Return, for each worker, the positions at which it is the owner."""
    order = np.argsort(owners.astype(np.uint16), kind="stable")
    return np.split(order, np.searchsorted(owners[order], np.arange(1, exchange.n_workers)))


def _ask(
    exchange: Exchange,
    owners: HostArray,
    questions: pa.Array,
    answer: Callable[[pa.Array], pa.Array],
) -> pa.Array:
    """Return, for each question, what ``answer`` gives for it on its owner."""
    parts = by_worker(exchange, owners)
    asked = exchange.all_to_all([questions.take(to_arrow(at)) for at in parts])
    answers = pa.concat_arrays(exchange.all_to_all([*map(answer, asked)]))
    positions = np.empty(len(owners), np.int64)
    positions[np.concatenate(parts)] = np.arange(len(owners))
    return answers.take(to_arrow(positions))
