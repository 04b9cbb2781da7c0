// The steps of _refine.py.

constexpr uint32 FREE = 1u << 31, AGE_SHIFT = 24;

KERNEL nominate(ROW_PARAMETERS, const uint8* holds, const uint8* left_at, const uint64* keys, uint64 salt,
                uint8 most_held, uint32* tickets) {
    const Block block = BLOCK;
    each_row(block, [&](auto lanes, uint32 slot) {
        uint32 held = holds[slot] ? 2 : 0;
        EACH_ARC(arc, slot) {
            if (held > most_held) break;
            held += holds[block.neighbor(arc)];
        }
        held = lanes.sum(held);
        const uint32 luck = vertex_hash(keys[slot], salt) >> (32 - AGE_SHIFT) | 1;
        if (lanes.leads())
            tickets[slot] = held > most_held ? 0 : (held ? 0 : FREE) | (127u - left_at[slot]) << AGE_SHIFT | luck;
    });
}

// No two winners are neighbours, so all that write one entry write the same value.
KERNEL elect(ROW_PARAMETERS, const uint32* tickets, const uint8* stakes, uint8 now, uint8* holds, uint8* left_at) {
    const Block block = BLOCK;
    const auto standing = [&](uint32 slot) { return uint64(tickets[slot]) << 32 | slot; };
    each_row(block, [&](uint32 slot) { return tickets[slot] > 0; }, [&](auto lanes, uint32 slot) {
        bool beaten = false;
        EACH_ARC(arc, slot) {
            beaten = standing(block.neighbor(arc)) > standing(slot);
            if (beaten) break;
        }
        if (lanes.any(beaten)) return;
        if (lanes.leads()) holds[slot] = stakes[slot];
        EACH_ARC(arc, slot) {
            const uint32 neighbor = block.neighbor(arc);
            if (holds[neighbor]) holds[neighbor] = 0, left_at[neighbor] = now;
        }
    });
}

KERNEL yield_to_ghosts(ROW_PARAMETERS, const uint32* tickets, uint8 now, uint8* holds, uint8* left_at) {
    const Block block = BLOCK;
    each_row(block, [&](uint32 slot) { return holds[slot] && !tickets[slot]; }, [&](auto lanes, uint32 slot) {
        bool displaced = false;
        EACH_ARC(arc, slot) displaced |= !block.owns(block.neighbor(arc)) && holds[block.neighbor(arc)];
        if (lanes.any(displaced) && lanes.leads()) holds[slot] = 0, left_at[slot] = now;
    });
}

KERNEL mark_borders(ROW_PARAMETERS, const uint64* values, bool* borders) {
    const Block block = BLOCK;
    each_row(block, [&](auto lanes, uint32 slot) {
        bool differs = false;
        EACH_ARC(arc, slot) differs |= values[block.neighbor(arc)] != values[slot];
        if (lanes.any(differs) && lanes.leads()) borders[slot] = true;
    });
}
