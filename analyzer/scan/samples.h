/* The ledger's live blocks, matched with those of the heap. */
#ifndef HEAPPROF_SCAN_SAMPLES_H
#define HEAPPROF_SCAN_SAMPLES_H

#include "scan/block_map.h"

enum sample_fate {
    SAMPLE_UNJUDGED, /* it lies where the walk did not get */
    SAMPLE_FREED,    /* behind our back */
    SAMPLE_HELD,
    SAMPLE_LOST_DIRECTLY,
    SAMPLE_LOST_INDIRECTLY,
};

struct sampled_block {
    struct ledger_block entry;
    uint64_t address; /* of the heap's block, or 0 */
    uint32_t row;     /* among those of the profile that have no `born` label */
    uint32_t fate;
    uint32_t root, by_way_of; /* the second is a row, or PROFILE_NONE */
};

/* A zeroed struct has no samples. */
struct samples {
    VECTOR(struct sampled_block) blocks;
    VECTOR(struct sampled_block) ranges; /* mappings and threads; only `entry` and `row` are set */
    /* These are set in the same way: Python's arenas, and the blocks of pools. */
    VECTOR(struct sampled_block) arenas, objects;
    uint32_t row_count;
    uint32_t *slots; /* a hash table of indexes plus 1, by address */
    unsigned slot_bits;
};

/* Fills in `entry` and `row`, and matches nothing. */
void samples_read(struct samples *samples, const struct ledger *ledger);
/* Reads the samples, and takes those that the heap does not have out of the ledger. */
void samples_match(struct samples *samples, struct ledger_copy *ledger, struct block_map *map);
/* Returns the sample of the block that starts there, or NULL. */
struct sampled_block *samples_find(const struct samples *samples, uint64_t address);
void samples_free(struct samples *samples);

#endif
