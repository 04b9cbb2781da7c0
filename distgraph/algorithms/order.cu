// Hashes and ranks for every slot of a shard.

KERNEL hash_vertices(const uint64* keys, int64 count, uint64 seed, uint32* hashes) {
    for (int64 slot = thread_number(); slot < count; slot += thread_count())
        hashes[slot] = vertex_hash(keys[slot], seed);
}

KERNEL rank_vertices(const uint64* keys, const uint32* degrees, int64 count, uint64 seed,
                     uint32 keep, uint32 flip, uint64* ranks) {
    for (int64 slot = thread_number(); slot < count; slot += thread_count())
        ranks[slot] = uint64((degrees[slot] & keep) ^ flip) << 32 | vertex_hash(keys[slot], seed);
}
