// Visiting rows with one lane each, a warp where they are long, and a group for a hub. See _rows.py.

constexpr int LONG_ROW = 32, HUB_ROW = 2048;
constexpr uint32 HUBS_PER_GROUP = 64;
__shared__ uint32 waiting_hubs[HUBS_PER_GROUP], n_waiting_hubs;
__shared__ uint64 lent_words[GROUP_THREADS];

#define ROW_PARAMETERS BLOCK_PARAMETERS, const double *weights, bool weighted, const int64 *indices

// The COUNT lanes that share a row. All of them must make each call, and all get its result.
template <uint32 COUNT>
struct Lanes {
    static constexpr uint32 count = COUNT;

    DEVICE uint32 own() const { return threadIdx.x % COUNT; }
    DEVICE bool leads() const { return own() == 0; }

    DEVICE void sync() const {
        if (COUNT > WARP) __syncthreads();
        else if (COUNT > 1) __syncwarp();
    }

    template <typename T>
    DEVICE T across(T value, uint32 distance) const {
        if constexpr (COUNT > WARP) {
            T* lent = reinterpret_cast<T*>(lent_words);
            if (distance >= WARP) {
                lent[own()] = value;
                sync();
                value = lent[own() ^ distance];
                sync();
                return value;
            }
        }
        return __shfl_xor_sync(ALL_LANES, value, distance);
    }

    template <typename T, typename Combine>
    DEVICE T reduce(T value, Combine combine) const {
        for (uint32 distance = COUNT / 2; distance; distance /= 2) value = combine(value, across(value, distance));
        return value;
    }

    template <typename T> DEVICE T sum(T value) const { return reduce(value, [](T a, T b) { return T(a + b); }); }
    template <typename T> DEVICE T least(T value) const { return reduce(value, [](T a, T b) { return b < a ? b : a; }); }
    template <typename T> DEVICE T most(T value) const { return reduce(value, [](T a, T b) { return b > a ? b : a; }); }
    DEVICE uint64 bits(uint64 value) const { return reduce(value, [](uint64 a, uint64 b) { return a | b; }); }
    DEVICE bool any(bool value) const {
        return COUNT > WARP ? most(int(value)) : COUNT > 1 ? __any_sync(ALL_LANES, value) : value;
    }
};

// Loop over this lane's share of a row. It needs `block` and `lanes` in scope.
#define EACH_ARC(arc, v) \
    for (uint32 arc = block.row_begin(v) + lanes.own(), end = block.row_end(v); arc < end; arc += lanes.count)

// Call visit(lanes, item) for each item whose length is not negative. Every thread must call this.
// Hubs wait until the end, so that the warps of a group need not keep in step before then.
template <typename Length, typename Visit>
DEVICE void each_of(uint32 begin, uint32 end, Length length_of, Visit visit) {
    if (threadIdx.x == 0) n_waiting_hubs = 0;
    __syncthreads();
    for (uint32 base = begin + warp_number() * WARP; base < end; base += thread_count()) {
        int length = base + lane_number() < end ? length_of(base + lane_number()) : -1;
        if (length >= 0 && length <= LONG_ROW) visit(Lanes<1>{}, base + lane_number());
        if (length > HUB_ROW)
            if (const uint32 at = atomicAdd(&n_waiting_hubs, 1u); at < HUBS_PER_GROUP) waiting_hubs[at] = base + lane_number(), length = 0;
        for (uint32 waiting = __ballot_sync(ALL_LANES, length > LONG_ROW); waiting; waiting &= waiting - 1)
            visit(Lanes<WARP>{}, base + __ffs(waiting) - 1);
    }
    __syncthreads();
    for (uint32 at = 0; at < min(n_waiting_hubs, HUBS_PER_GROUP); ++at) visit(Lanes<GROUP_THREADS>{}, waiting_hubs[at]);
    __syncthreads();
}

// Call visit(lanes, v) for each owned vertex that is wanted.
template <typename Wanted, typename Visit>
DEVICE void each_row(const Block& block, Wanted wanted, Visit visit) {
    const auto length = [&](uint32 v) { return wanted(v) ? int(block.row_end(v) - block.row_begin(v)) : -1; };
    each_of(block.first, block.stop, length, visit);
}

template <typename Visit>
DEVICE void each_row(const Block& block, Visit visit) {
    each_row(block, [](uint32) { return true; }, visit);
}

// Return a word whose bit i says whether color_of gives `lowest + i` for any neighbour.
template <typename Team, typename ColorOf>
DEVICE uint64 colors_around(const Block& block, Team lanes, uint32 v, uint32 lowest, ColorOf color_of) {
    uint64 seen = 0;
    EACH_ARC(arc, v) {
        const uint32 bit = color_of(block.neighbor(arc)) - lowest;
        if (bit < 64) seen |= 1ull << bit;
    }
    return lanes.bits(seen);
}
