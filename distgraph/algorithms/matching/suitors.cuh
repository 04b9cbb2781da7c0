// The state of a matching on one block; _block.py explains weights, ties and offers.

constexpr int64 NOBODY = -1;
constexpr uint64 NO_SUITOR = ~0ull;
constexpr uint32 NO_SLOT = ~0u;  // The bottom half of NO_SUITOR. No block owns it.
constexpr int NO_ARC = -1;
constexpr int64 CLOSED = 0x7fffffffffffffffll;
constexpr int64 UNIT_WEIGHT = 0x3ff0000000000000ll;

struct Suitors {
    Block block;
    const int64* weights;
    bool weighted;
    const int64* indices;
    const uint32* hashes;
    int64* targets;
    int64* offer_weights;
    uint64* offer_ties;
    int* choices;

    DEVICE int64 weight(uint32 arc) const { return weighted ? __ldg(weights + arc) : UNIT_WEIGHT; }
    DEVICE int& choice(uint32 slot) const { return choices[slot - block.first]; }
    DEVICE bool is_open(uint32 slot) const { return offer_weights[slot] != CLOSED; }

    DEVICE uint64 tie(uint32 holder, uint32 suitor) const {
        return uint64(edge_hash(__ldg(hashes + holder), __ldg(hashes + suitor))) << 32 | suitor;
    }

    // Whether the holder's offer beats the edge from the suitor. An offer is two words, so this
    // is for launches in which no offer changes.
    DEVICE bool refuses(uint32 holder, uint32 suitor, int64 weight) const {
        if (offer_weights[holder] != weight) return offer_weights[holder] > weight;
        // A ghost's offer names a slot of another block. On equal hashes its owner decides.
        return (offer_ties[holder] | (block.owns(holder) ? 0 : NO_SLOT)) < tie(holder, suitor);
    }
};

#define SUITOR_PARAMETERS                                                                  \
    BLOCK_PARAMETERS, const int64 *weights, bool weighted, const int64 *indices,           \
        const uint32 *hashes, int64 *targets, int64 *offer_weights, uint64 *offer_ties,    \
        int *choices
#define SUITORS \
    Suitors{BLOCK, weights, weighted, indices, hashes, targets, offer_weights, offer_ties, choices}
