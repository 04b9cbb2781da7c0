// Greedy passes over the square of a graph. _block.py explains nets and their summaries.

// Call visit(member) for this lane's share of a net. The arc after its last stands for its centre.
template <typename Team, typename Visit>
DEVICE void each_member(const Block& block, const uint32* begins, const uint32* ends, Team lanes, uint32 net,
                        Visit visit) {
    const uint32 end = ends[net];
    for (uint32 arc = begins[net] + lanes.own(); arc <= end; arc += lanes.count)
        visit(arc < end ? block.neighbor(arc) : net);
}

#define NET_PARAMETERS                                                                                   \
    BLOCK_PARAMETERS, const uint32 *begins, const uint32 *ends, const uint32 *positions, int *states,   \
        uint32 *first_open, uint64 *masks, int *tops, int64 *sets, int ceiling, bool is_star

// A net's bit set, and its number of words.
#define SET(net) (reinterpret_cast<uint64*>(sets) + begins[net] / ARCS_PER_WORD)
#define N_WORDS(net) (ends[net] / ARCS_PER_WORD - begins[net] / ARCS_PER_WORD)

// The highest value that a net forbids, and those under 64 that it does.
#define HIGHEST(net) uint32(is_star ? peek(states + (net)) : OPEN)
#define MASK(net) (masks[net] & ~0ull >> (63 - min(HIGHEST(net), 63u)))
// What it forbids in a later word of its bit set, and how many leading words it forbids whole.
#define WORD(net, word) (SET(net)[word] & ~0ull >> (63 - min(HIGHEST(net) - 64 * (word), 63u)))
#define FULL_WORDS(net) \
    (tops[net] > FEW_VALUES && N_WORDS(net) ? min(uint32(SET(net)[0]), uint32((HIGHEST(net) + 1ull) / 64)) : 0u)
// The value of its centre in a star colouring, or OPEN if that has none yet.
#define CENTER(net) (is_star && states[net] != IGNORED ? states[net] : OPEN)
// Whether its values belong in the bit set of the item of v.
#define COUNTS(net, v) (!is_star || states[net] != OPEN || positions[net] > positions[v])

KERNEL summarize_nets(NET_PARAMETERS, uint32 n_local) {
    const Block block = BLOCK;
    // A net with no open member never changes again.
    const auto length = [&](uint32 net) {
        return first_open[net] == NO_OPEN_MEMBER ? -1 : int(ends[net] - begins[net]);
    };
    each_of(0, n_local, length, [&](auto lanes, uint32 net) {
        uint32 earliest = NO_OPEN_MEMBER;
        uint64 mask = 0;
        int top = 0;
        each_member(block, begins, ends, lanes, net, [&](uint32 member) {
            const int state = states[member];
            if (state == OPEN) earliest = min(earliest, positions[member]);
            if (state == OPEN || state >= ceiling) return;
            if (state < 64) mask |= 1ull << state;
            else if (uint32(state) / 64 < N_WORDS(net) && !(peek(SET(net) + state / 64) >> state % 64 & 1))
                atomicOr(SET(net) + state / 64, 1ull << state % 64);
            top = max(top, state + 1);
        });
        earliest = lanes.least(earliest), mask = lanes.bits(mask), top = lanes.most(top);
        lanes.sync();
        if (!lanes.leads()) return;
        first_open[net] = earliest, masks[net] = mask, tops[net] = top;
        if (top <= FEW_VALUES || ~mask || !N_WORDS(net)) return;
        uint32 full = max(uint32(SET(net)[0]), 1u);
        while (full < N_WORDS(net) && !~peek(SET(net) + full)) ++full;
        SET(net)[0] = full;
    });
}

// Settle each vertex that is the earliest open member of all its nets, or whose value reaches the
// ceiling. It may read its nets' states, since no other member takes a value below the ceiling
// meanwhile.
KERNEL settle_earliest(NET_PARAMETERS, const uint32* pending, uint32 count) {
    const Block block = BLOCK;
    const auto length = [&](uint32 at) {
        return states[pending[at]] == OPEN ? int(block.row_end(pending[at]) - block.row_begin(pending[at])) : -1;
    };
    each_of(0, count, length, [&](auto lanes, uint32 at) {
        const uint32 v = pending[at];
        uint32 earliest = NO_OPEN_MEMBER;
        uint64 taken = 0;
        EACH_ARC(arc, v) {
            earliest = min(earliest, first_open[block.neighbor(arc)]);
            taken |= MASK(block.neighbor(arc));
        }
        earliest = lanes.least(earliest), taken = lanes.bits(taken);
        uint32 word = 0;
        if (earliest < positions[v] && (!~taken || __ffsll(~taken) <= ceiling)) return;
        if (!~taken) {
            EACH_ARC(arc, v) word = max(word, FULL_WORDS(block.neighbor(arc)));
            word = max(lanes.most(word), 1u) - 1;
        }
        while (!~taken) {
            ++word, taken = 0;
            for (uint32 arc = block.row_begin(v); arc < block.row_end(v); ++arc) {
                const uint32 net = block.neighbor(arc);
                if (uint32(tops[net]) <= 64 * word || HIGHEST(net) < 64 * word) continue;
                if (word < N_WORDS(net)) taken |= WORD(net, word);
                else each_member(block, begins, ends, lanes, net, [&](uint32 member) {
                    const uint32 bit = uint32(states[member]) - 64 * word;
                    if (bit < 64 && uint32(states[member]) <= HIGHEST(net)) taken |= 1ull << bit;
                });
            }
            taken = lanes.bits(taken);
        }
        if (lanes.leads()) states[v] = 64 * word + __ffsll(~taken) - 1;
    });
}

// Declare `skipped`, the number of leading words that the item of v leaves out.
#define FIND_SKIPPED(v)                                                                              \
    int skipped = 0;                                                                                 \
    EACH_ARC(arc, v)                                                                                 \
        if (COUNTS(block.neighbor(arc), v)) skipped = max(skipped, int(FULL_WORDS(block.neighbor(arc)))); \
    skipped = lanes.most(skipped)

KERNEL count_words(NET_PARAMETERS, const uint32* vertices, uint32 count, int64* words) {
    const Block block = BLOCK;
    const Lanes<WARP> lanes{};
    for (uint32 item = warp_number(); item < count; item += warp_count()) {
        FIND_SKIPPED(vertices[item]);
        int top = 0;
        EACH_ARC(arc, vertices[item]) {
            const uint32 net = block.neighbor(arc);
            top = max(top, max(tops[net] - 64 * skipped, CENTER(net) + 1));
        }
        top = lanes.most(top);
        if (lanes.leads()) words[item] = (int64(top) + 63) / 64;
    }
}

KERNEL fill_net_items(NET_PARAMETERS, const int64* indices, const uint32* vertices, uint32 count,
                      const int64* offsets, int64* data) {
    const Block block = BLOCK;
    const Lanes<WARP> lanes{};
    for (uint32 item = warp_number(); item < count; item += warp_count()) {
        const uint32 v = vertices[item], begin = block.row_begin(v), degree = block.row_end(v) - begin;
        FIND_SKIPPED(v);
        int64* listed = data + offsets[item] + 1;
        uint64* words = reinterpret_cast<uint64*>(listed + degree);
        if (lanes.leads()) listed[-1] = degree | int64(skipped) << VALUE_SHIFT;
        uint64* around = words + (offsets[item + 1] - offsets[item] - 1 - degree) / 2;
        const auto is_past_the_mask = [&](uint32 net) { return tops[net] > 64 && HIGHEST(net) >= 64 && COUNTS(net, v); };
        bool past_the_mask = false;
        EACH_ARC(arc, v) {
            const uint32 net = block.neighbor(arc);
            const int center = CENTER(net);
            listed[arc - begin] = indices[net] | int64(center + 1) << VALUE_SHIFT;
            if (center != OPEN) atomicOr(around + center / 64, 1ull << center % 64);
            if (!skipped && MASK(net) && COUNTS(net, v)) atomicOr(words, MASK(net));
            past_the_mask |= is_past_the_mask(net);
        }
        if (!lanes.any(past_the_mask)) continue;
        for (uint32 arc = begin; arc < begin + degree; ++arc) {
            const uint32 net = block.neighbor(arc);
            if (!is_past_the_mask(net)) continue;
            const uint32 last = min(HIGHEST(net), uint32(tops[net] - 1)) / 64;
            if (last < N_WORDS(net))
                for (uint32 word = max(skipped, 1) + lanes.own(); word <= last; word += WARP)
                    atomicOr(words + (word - skipped), WORD(net, word));
            else each_member(block, begins, ends, lanes, net, [&](uint32 member) {
                const int state = states[member];
                if (state >= 64 * max(skipped, 1) && state < ceiling && uint32(state) <= HIGHEST(net))
                    atomicOr(words + (state / 64 - skipped), 1ull << state % 64);
            });
        }
    }
}

// Count each open vertex's neighbours in the square. Each working warp has a bitmap of all local
// indices, and leaves it clear. A hub's net is searched rather than read, and `sizes` keeps how many
// of its members take part. Warps that race for that write the same number.
KERNEL count_conflicts(ROW_PARAMETERS, const uint32* begins, const uint32* ends, const int* states,
                       uint32* bitmaps, uint32 n_words, uint32 n_bitmaps, uint32* sizes, uint32* counts) {
    const Block block = BLOCK;
    const Lanes<WARP> lanes{};
    const uint32 working = min(n_bitmaps, warp_count());
    if (warp_number() >= working) return;
    uint32* seen = bitmaps + uint64(warp_number()) * n_words;
    for (uint32 v = first + warp_number(); v < stop; v += working) {
        if (states[v] != OPEN) continue;
        uint64 total = 0, largest = 0;
        EACH_ARC(arc, v) {
            const uint64 net = block.neighbor(arc), length = ends[net] - begins[net];
            total += length, largest = max(largest, length << 32 | net);
        }
        total = lanes.sum(total), largest = lanes.most(largest);
        const bool has_hub = largest >> 32 > HUB_FACTOR * (total - (largest >> 32) + 1);
        const uint32 hub = has_hub ? uint32(largest) : ~0u;
        uint32 size = has_hub ? lanes.most(peek(sizes + hub)) : 1;
        if (!size) {
            each_member(block, begins, ends, lanes, hub, [&](uint32 member) { size += states[member] != IGNORED; });
            size = lanes.sum(size);
            if (lanes.leads()) poke(sizes + hub, size);
        }
        const auto is_in_hub = [&](uint32 member) {
            uint32 arc = begins[hub], end = ends[hub];
            while (end - arc > 1) {
                const uint32 middle = (arc + end) / 2;
                (block.neighbor(middle) > member ? end : arc) = middle;
            }
            return member == hub || block.neighbor(arc) == member;
        };
        const auto each_near = [&](auto visit) {
            for (uint32 arc = block.row_begin(v); arc < block.row_end(v); ++arc)
                if (block.neighbor(arc) != hub) each_member(block, begins, ends, lanes, block.neighbor(arc), visit);
            lanes.sync();
        };
        uint32 count = 0;
        each_near([&](uint32 member) {
            const uint32 bit = 1u << member % 32;
            if (member != v && states[member] != IGNORED && !(has_hub && is_in_hub(member)))
                count += !(atomicOr(seen + member / 32, bit) & bit);
        });
        each_near([&](uint32 member) { poke(seen + member / 32, 0u); });
        count = lanes.sum(count);
        if (lanes.leads()) counts[v] = count + size - 1;
    }
}
