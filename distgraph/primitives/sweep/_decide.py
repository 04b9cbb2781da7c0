"""The coordinator's first fit over the vertices of a window. ``_block.py`` describes an item."""

import numpy as np

from distgraph._types import HostArray
from distgraph.devices._jit import allocating_kernel, inline, lowest_free_bit, unsigned
from distgraph.devices._segments import offsets_of
from distgraph.engine._solver import Decisions, Items
from distgraph.graph._hashing import cell_of, table_size
from distgraph.primitives.sweep._block import OPEN


def decide_vertices(
    items: Items, in_order: HostArray, blocks: HostArray, ceiling: int
) -> Decisions:
    """Return for each item in turn its smallest free value, or ``ceiling`` if that is less."""
    vertices, values = items.minor.view(np.int64), np.full(len(blocks), OPEN)
    described = items.edges, offsets_of(items.lengths), items.data
    crossings = _first_fit(in_order, vertices, blocks, *described, ceiling, values)
    return Decisions(vertices[values != OPEN], values[values != OPEN], crossings)


@inline
def first_free(taken_by: HostArray, item: int, words: HostArray, lowest: int) -> int:
    """Return the first value from ``lowest`` on that neither the item's marks nor its bits have."""
    word, taken = lowest >> 6, unsigned((1 << (lowest & 63)) - 1)
    while True:
        taken |= unsigned(words[word]) if word < len(words) else unsigned(0)
        while ~taken:
            value = 64 * word + lowest_free_bit(taken)
            if taken_by[value] != item:
                return value
            taken |= taken + unsigned(1)
        word, taken = word + 1, unsigned(0)


@allocating_kernel
def _first_fit(
    in_order: HostArray,
    vertices: HostArray,
    blocks: HostArray,
    edges: HostArray,
    offsets: HostArray,
    data: HostArray,
    ceiling: int,
    values: HostArray,
) -> int:
    """Write the listed items' values, and return the number of dependencies between blocks."""
    table = np.full(table_size(len(in_order)), -1, np.int64)
    value_in, block_in = np.empty(len(table), np.int32), np.empty(len(table), np.int32)
    # No value can exceed the number of bits and neighbours that its item lists.
    bound = crossings = 0
    for item in range(len(edges)):
        bound = max(bound, 64 * (offsets[item + 1] - offsets[item]) - 63 * edges[item])
    taken_by = np.full(bound + 1, -1, np.int64)
    for item in in_order:
        bits_at = offsets[item] + edges[item]
        for at in range(offsets[item], bits_at):
            cell = cell_of(table, data[at])
            # A neighbour that is not an item was put outside a set in the last step.
            if table[cell] >= 0:
                taken_by[value_in[cell]] = item
                crossings += block_in[cell] != blocks[item]
        values[item] = min(
            first_free(taken_by, item, data[bits_at : offsets[item + 1]], 0), ceiling
        )
        cell = cell_of(table, vertices[item])
        table[cell], value_in[cell], block_in[cell] = vertices[item], values[item], blocks[item]
    return crossings
