"""Distance 2 on the CPU: one pass in order, which updates the nets' summaries as it goes."""

import numpy as np

from distgraph._types import HostArray
from distgraph.devices._jit import (
    allocating_kernel,
    inline,
    kernel,
    lowest_free_bit,
    prefetch,
    signed,
    unsigned,
)
from distgraph.graph._block import Block, arcs_of, fetch_row
from distgraph.primitives.distance2._block import (
    ARCS_PER_WORD,
    FEW_VALUES,
    HUB_FACTOR,
    IGNORED,
    NO_OPEN_MEMBER,
    VALUE_SHIFT,
    NetBlock,
    Nets,
)
from distgraph.primitives.sweep._block import OPEN
from distgraph.primitives.sweep._decide import first_free

STEPS_PER_CALL = 1 << 27
"""A kernel whose work is quadratic returns after this much, so that Python can heed Ctrl-C."""


class CpuNetBlock(NetBlock):
    """One block of a pass at distance 2 on the CPU."""

    def admit(self, end: int) -> None:
        pass

    def collect(self, end: int) -> int:
        is_open = self.states[self.pending] == OPEN
        settled, self.pending = self.pending[~is_open], self.pending[is_open]
        self.setup.outbox.count(len(settled), len(self.pending))
        self.setup.outbox.to_mirrors(self.setup.number, settled, self.states)
        return 0

    def _summarize(self, vertices: HostArray) -> None:
        _summarize(self.block, self.nets, vertices, np.zeros(self.block.n_local, np.bool_))

    def _settle(self, pending: HostArray) -> None:
        # Without ghosts there is only one pass, and only fixed values precede it.
        if self.block.n_local > self.block.n_owned or self.setup.extends:
            self._summarize(pending)
        marks = np.zeros(self.block.n_local + 65, np.uint32)
        scratch = marks, np.zeros(self.block.n_local // ARCS_PER_WORD + 2, np.int64)
        while len(pending):
            pending = pending[_settle(self.block, self.nets, pending, *scratch, STEPS_PER_CALL) :]

    def _count_words(self, vertices: HostArray, words: HostArray) -> None:
        _count_words(self.block, self.nets, vertices, words)

    def _fill_items(self, vertices: HostArray, offsets: HostArray, data: HostArray) -> None:
        _fill_items(self.block, self.nets, vertices, offsets, data)


@inline
def _member(block: Block, nets: Nets, net: int, arc: int) -> int:
    """Return the member of a net at an arc. The arc after the net's last stands for its centre."""
    return block.neighbors[arc] if arc < nets.ends[net] else np.uint32(net)  # type: ignore[return-value]


@inline
def _set_of(nets: Nets, net: int) -> tuple[int, int]:
    """Return where a net's bit set begins, and its number of words."""
    at = signed(nets.begins[net]) // ARCS_PER_WORD
    return at, signed(nets.ends[net]) // ARCS_PER_WORD - at


@inline
def _add_value(nets: Nets, net: int, value: int) -> None:
    """Add a member's new value to the summary of a net."""
    if value < 64:
        nets.masks[net] |= unsigned(1) << unsigned(value)
    else:
        at, n_words = _set_of(nets, net)
        if value >> 6 < n_words:
            nets.sets[at + (value >> 6)] |= 1 << (value & 63)
    nets.tops[net] = max(nets.tops[net], value + 1)


@inline
def _highest(nets: Nets, net: int) -> int:
    """Return the highest value that a net forbids, where it holds that value."""
    return np.uint32(nets.states[net] if nets.is_star else OPEN)  # type: ignore[return-value]


@inline
def _mask(nets: Nets, net: int) -> int:
    """Return the values under 64 that a net forbids."""
    return nets.masks[net] & ~unsigned(0) >> unsigned(63 - min(_highest(nets, net), 63))


@inline
def _is_past_the_mask(nets: Nets, net: int) -> bool:
    return nets.tops[net] > 64 and _highest(nets, net) >= 64


@inline
def _full_words(nets: Nets, net: int) -> int:
    """Return a number of leading words of which a net forbids every value."""
    if nets.tops[net] <= FEW_VALUES or ~nets.masks[net] or not _set_of(nets, net)[1]:
        return 0
    at, n_words = _set_of(nets, net)
    full = max(nets.sets[at], 1)
    while full < n_words and nets.sets[at + full] == -1:
        full += 1
    nets.sets[at] = full
    return min(full, signed(_highest(nets, net)) + 1 >> 6)


@inline
def _copy_set(nets: Nets, net: int, skipped: int, words: HostArray) -> bool:
    """Return whether a net's bit set has all that it forbids from 64 on, and if so add that.

    ``words`` leaves out the first ``skipped`` words.
    """
    (at, n_words), last = _set_of(nets, net), min(signed(_highest(nets, net)), nets.tops[net] - 1)
    if last >> 6 >= n_words:
        return False
    for word in range(max(skipped, 1), (last >> 6) + 1):
        words[word - skipped] |= nets.sets[at + word] & ~(-2 << min(last - 64 * word, 63))
    return True


@kernel
def _summarize(block: Block, nets: Nets, vertices: HostArray, wanted: HostArray) -> None:
    """Summarise the nets of these vertices.

    Only ghosts count as open members here. `_settle` adds each owned vertex that it leaves open.
    """
    for at, v in enumerate(vertices):
        fetch_row(block, vertices, at + 8, len(vertices))
        begin, end = arcs_of(block, v)
        for arc in range(begin, end):
            wanted[block.neighbors[arc]] = True
    for net in range(len(wanted)):
        if not wanted[net]:
            continue
        earliest, mask, top = NO_OPEN_MEMBER, unsigned(0), 0
        for arc in range(nets.begins[net], nets.ends[net] + 1):
            member = _member(block, nets, net, arc)
            state = nets.states[member]
            is_ghost = unsigned(member - block.first) >= unsigned(block.stop - block.first)
            earliest = min(
                earliest, nets.positions[member] if (state == OPEN) & is_ghost else NO_OPEN_MEMBER
            )
            state = state if state < nets.ceiling else OPEN
            mask |= unsigned(np.uint32(state) < 64) << unsigned(state & 63)
            top = max(top, state + 1)
        nets.first_open[net], nets.masks[net], nets.tops[net] = earliest, mask, top
        if top > 64 and _set_of(nets, net)[1] > 1:
            for arc in range(nets.begins[net], nets.ends[net] + 1):
                value = nets.states[_member(block, nets, net, arc)]
                if 64 <= value < nets.ceiling:
                    _add_value(nets, net, value)


@kernel
def _settle(
    block: Block,
    nets: Nets,
    pending: HostArray,
    marks: HostArray,
    words: HostArray,
    most_steps: int,
) -> int:
    """Try the pending vertices in order, and return how many were tried."""
    has_ghosts, steps = len(nets.states) > block.stop - block.first, 0
    for at in range(len(pending)):
        if steps > most_steps:
            return at
        if at + 16 < len(pending):
            prefetch(block.indptr, pending[at + 16] - block.first)
        fetch_row(block, pending, at + 8, len(pending))
        v = pending[at]
        begin, end = arcs_of(block, v)
        taken, earliest, position = unsigned(0), NO_OPEN_MEMBER, nets.positions[v]
        for arc in range(begin, end):
            taken |= _mask(nets, block.neighbors[arc])
            if has_ghosts:
                earliest = min(earliest, nets.first_open[block.neighbors[arc]])
        value = lowest_free_bit(taken)
        if value >= nets.ceiling:
            nets.states[v] = nets.ceiling
        elif earliest < position:
            nets.first_open[v] = min(nets.first_open[v], position)
            for arc in range(begin, end):
                nets.first_open[block.neighbors[arc]] = min(
                    nets.first_open[block.neighbors[arc]], position
                )
        else:
            if value == 64:
                value, more_steps = _first_fit_past_the_mask(block, nets, v, marks, words)
                steps += more_steps
            nets.states[v] = value
            _add_value(nets, v, value)
            for arc in range(begin, end):
                _add_value(nets, block.neighbors[arc], value)
    return len(pending)


@inline
def _first_fit_past_the_mask(
    block: Block, nets: Nets, v: int, marks: HostArray, words: HostArray
) -> tuple[int, int]:
    """Return the lowest free value from 64 on, and the number of arcs and words that were read.

    ``words`` is clear before and after.
    """
    begin, end = arcs_of(block, v)
    stamp, beyond, steps = np.uint32(v + 1), np.uint32(len(marks) - 1), 0
    skipped, n_words = 1, 0
    for net in block.neighbors[begin:end]:
        skipped = max(skipped, _full_words(nets, net))
    for net in block.neighbors[begin:end]:
        if not _is_past_the_mask(nets, net):
            continue
        if _copy_set(nets, net, skipped, words):
            n_words = max(
                n_words, (min(signed(_highest(nets, net)), nets.tops[net]) >> 6) + 1 - skipped
            )
            continue
        steps += signed(nets.ends[net]) - signed(nets.begins[net])
        marks[min(np.uint32(nets.states[net]), beyond)], highest = stamp, _highest(nets, net)
        for arc in range(nets.begins[net], nets.ends[net]):
            state = np.uint32(nets.states[block.neighbors[arc]])
            marks[min(state, beyond) if state <= highest else beyond] = stamp
    value = 64 * skipped + first_free(marks[64 * skipped :], signed(stamp), words[:n_words], 0)
    words[:n_words] = 0
    return value, steps + n_words * signed(end - begin)


@inline
def _center(nets: Nets, net: int) -> int:
    """Return the value of a net's centre in a star colouring, or OPEN if it has none yet."""
    return signed(nets.states[net]) if nets.is_star and nets.states[net] != IGNORED else OPEN


@inline
def _counts(nets: Nets, net: int, v: int) -> bool:
    """Return whether a net's values belong in the bit set of the item of ``v``."""
    return not nets.is_star or nets.states[net] != OPEN or nets.positions[net] > nets.positions[v]


@inline
def _skipped_words(block: Block, nets: Nets, v: int) -> int:
    begin, end = arcs_of(block, v)
    skipped = 0
    for net in block.neighbors[begin:end]:
        full = _full_words(nets, net)
        if full > skipped and _counts(nets, net, v):
            skipped = full
    return skipped


@kernel
def _count_words(block: Block, nets: Nets, vertices: HostArray, words: HostArray) -> None:
    for item in range(len(vertices)):
        begin, end = arcs_of(block, vertices[item])
        top = 0
        for net in block.neighbors[begin:end]:
            top = max(top, nets.tops[net])
        if top > FEW_VALUES:
            top -= 64 * _skipped_words(block, nets, vertices[item])
            for net in block.neighbors[begin : end if nets.is_star else begin]:
                top = max(top, _center(nets, net) + 1)
        words[item] = (top + 63) // 64


@kernel
def _fill_items(
    block: Block, nets: Nets, vertices: HostArray, offsets: HostArray, data: HostArray
) -> None:
    for item, v in enumerate(vertices):
        (begin, end), skipped = arcs_of(block, v), _skipped_words(block, nets, v)
        data[offsets[item]] = signed(end - begin) | skipped << VALUE_SHIFT
        words = offsets[item] + 1 + signed(end - begin)
        for at, net in enumerate(block.neighbors[begin:end]):
            data[offsets[item] + 1 + at], center = block.indices[net], _center(nets, net)
            if center != OPEN:
                data[offsets[item] + 1 + at] |= center + 1 << VALUE_SHIFT
                data[(words + offsets[item + 1]) // 2 + (center >> 6)] |= 1 << (center & 63)
            if not _counts(nets, net, v):
                continue
            if nets.tops[net] and not skipped:
                data[words] |= signed(_mask(nets, net))
            if _is_past_the_mask(nets, net) and not _copy_set(nets, net, skipped, data[words:]):
                for arc in range(nets.begins[net], nets.ends[net] + 1):
                    state = signed(nets.states[_member(block, nets, net, arc)])
                    if 64 * skipped <= state < nets.ceiling and state <= _highest(nets, net):
                        data[words + (state >> 6) - skipped] |= 1 << (state & 63)


@allocating_kernel
def count_conflicts(
    block: Block,
    low: int,
    high: int,
    begins: HostArray,
    ends: HostArray,
    states: HostArray,
    bitmaps: HostArray,
    n_words: int,
    n_bitmaps: int,
    sizes: HostArray,
    counts: HostArray,
) -> int:
    """Write open vertices' degrees in the square to ``counts``, and return the next vertex to do.

    Only a GPU uses the bitmaps. ``sizes`` keeps how many members of a hub's net take part, once
    that is known. Threads that race for it write the same number.
    """
    # Stamps only rise, so a vertex that takes no part is never counted.
    marks, steps = (states == IGNORED) * np.uint32(2**32 - 1), 0
    for v in range(low, high):
        if steps > max(STEPS_PER_CALL, len(marks)):
            return v
        if states[v] != OPEN:
            continue
        begin, end = arcs_of(block, v)
        stamp, count = np.uint32(v + 1), 0
        marks[v], total, longest = stamp, 0, 0
        for arc in range(begin, end):
            length = signed(ends[block.neighbors[arc]]) - signed(begins[block.neighbors[arc]])
            total, longest = total + length, max(longest, length)
        if longest > HUB_FACTOR * (total - longest + 1):
            own = block.neighbors[begin:end]
            counts[v] = _count_by_hub(
                block, begins, ends, states, sizes, marks, own, longest, stamp
            )
            steps += HUB_FACTOR * (total - longest)
            continue
        steps += total
        for net in block.neighbors[begin:end]:
            count += marks[net] < stamp
            marks[net] = max(marks[net], stamp)
            for arc in range(unsigned(begins[net]), unsigned(ends[net])):
                mark = marks[block.neighbors[arc]]
                count, marks[block.neighbors[arc]] = count + (mark < stamp), max(mark, stamp)
        counts[v] = count
    return high


@inline
def _count_by_hub(
    block: Block,
    begins: HostArray,
    ends: HostArray,
    states: HostArray,
    sizes: HostArray,
    marks: HostArray,
    own: HostArray,
    longest: int,
    stamp: np.uint32,
) -> int:
    """Return a vertex's conflicts: the rest of its longest net, and what its other nets add."""
    hub = own[0]
    for net in own:
        hub = net if ends[net] - begins[net] == longest else hub
    row, count = block.neighbors[begins[hub] : ends[hub]], signed(sizes[hub])
    if not count:
        count += states[hub] != IGNORED
        for member in row:
            count += states[member] != IGNORED
        sizes[hub] = count
    for net in own:
        for arc in range(begins[net], ends[net] + 1 if net != hub else 0):
            member = block.neighbors[arc] if arc < ends[net] else net
            if marks[member] < stamp and member != hub:
                marks[member], at, stop = stamp, 0, len(row)
                while stop - at > 1:
                    middle = (at + stop) >> 1
                    at, stop = (at, middle) if row[middle] > member else (middle, stop)
                count += row[at] != member
    return count - 1
