// Speculative colouring. A tile writes only its own fresh colours, and reads no other tile's.

struct Tile {
    Block block;
    Lanes<1> lanes;  // One thread colours the whole tile.
    uint32 begin, size;
    const int* settled;
    int* fresh;
    int64* scores;

    DEVICE bool holds(uint32 v) const { return v - begin < size; }
    DEVICE int color_of(uint32 v) const { return holds(v) ? fresh[v] : settled[v]; }

    DEVICE uint64 colors_from(uint32 v, uint32 lowest) const {
        return colors_around(block, lanes, v, lowest, [&](uint32 other) { return color_of(other); });
    }

    DEVICE int64 saturation(uint32 v) const {
        int largest = OPEN, count = 0;
        EACH_ARC(arc, v) largest = max(largest, color_of(block.neighbor(arc)));
        for (int lowest = 0; lowest <= largest; lowest += 64) count += __popcll(colors_from(v, lowest));
        return count;
    }

    // Return the heuristic's count in the top half and the degree in the bottom. The highest goes
    // first.
    DEVICE int64 score(uint32 v, uint32 heuristic) const {
        if (heuristic == FIRST_FIT) return 0;
        const uint32 degree = block.row_end(v) - block.row_begin(v);
        if (heuristic == SDO) return saturation(v) << 32 | degree;
        uint32 outside = 0;
        EACH_ARC(arc, v) outside += !holds(block.neighbor(arc));
        return int64(heuristic == MAX_OUT ? outside : 0x7fffffffu - outside) << 32 | degree;
    }

    DEVICE void color(uint32 heuristic) const {
        for (uint32 v = begin; holds(v); ++v) fresh[v] = settled[v], scores[v] = OPEN;
        for (uint32 v = begin; holds(v); ++v)
            if (fresh[v] == OPEN) scores[v] = score(v, heuristic);
        while (true) {
            uint32 chosen = begin;
            for (uint32 v = begin; holds(v); ++v)
                if (scores[v] > scores[chosen]) chosen = v;
            if (scores[chosen] == OPEN) return;
            uint32 lowest = 0;
            uint64 free;
            while (!(free = ~colors_from(chosen, lowest))) lowest += 64;
            fresh[chosen] = lowest + __ffsll(free) - 1, scores[chosen] = OPEN;
            if (heuristic != SDO) continue;
            for (uint32 arc = block.first_arc_from(chosen, begin); arc < block.row_end(chosen); ++arc) {
                const uint32 neighbor = block.neighbor(arc);
                if (!holds(neighbor)) break;
                if (fresh[neighbor] == OPEN) scores[neighbor] = score(neighbor, SDO);
            }
        }
    }
};

KERNEL color_tiles(ROW_PARAMETERS, const int* settled, int* fresh, int64* scores, uint32 heuristic,
                   uint32 tile_size, uint32 most_colors) {
    const uint32 n_tiles = (stop - first + tile_size - 1) / tile_size;
    for (uint32 tile = thread_number(); tile < n_tiles; tile += thread_count()) {
        const uint32 begin = first + tile * tile_size;
        Tile{BLOCK, {}, begin, min(tile_size, stop - begin), settled, fresh, scores}.color(heuristic);
    }
}

KERNEL keep_winners(ROW_PARAMETERS, ORDER_PARAMETERS, const int* fresh, int* settled) {
    const Block block = BLOCK;
    const Order order = ORDER;
    each_row(block, [&](uint32 v) { return settled[v] == OPEN; }, [&](auto lanes, uint32 v) {
        const uint64 rank = order.rank(v);
        bool beaten = false;
        EACH_ARC(arc, v) {
            const uint32 neighbor = block.neighbor(arc);
            beaten = fresh[neighbor] == fresh[v] && order.precedes(neighbor, v, rank);
            if (beaten) break;
        }
        if (!lanes.any(beaten) && lanes.leads()) settled[v] = fresh[v];
    });
}
