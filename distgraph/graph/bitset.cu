// The CUDA forms of the kernels in _bitset.py.

KERNEL add_members(uint64* words, int64 lowest, const int64* values, int64 count) {
    for (int64 at = thread_number(); at < count; at += thread_count()) {
        const uint64 bit = values[at] - lowest;
        if (!(peek(words + bit / 64) >> bit % 64 & 1)) atomicOr(words + bit / 64, 1ull << bit % 64);
    }
}

KERNEL rank_members(const uint64* words, const int64* before, int64 lowest, const int64* values, int64 count,
                    int64* ranks) {
    for (int64 at = thread_number(); at < count; at += thread_count()) {
        const uint64 bit = values[at] - lowest, below = words[bit / 64] & ((1ull << bit % 64) - 1);
        ranks[at] = before[bit / 64] + __popc(uint32(below)) + __popc(uint32(below >> 32));
    }
}
