/* Marking, as a conservative collector does it: any word that looks like a pointer holds a block.
 * It goes breadth first, so each block is put down to the root that is nearest. */
#ifndef HEAPPROF_SCAN_MARKER_H
#define HEAPPROF_SCAN_MARKER_H

#include "scan/samples.h"
#include "support/keyed.h"

#define MARKER_SIZE_CLASSES 48

struct block_tally {
    uint64_t objects, bytes;
};

/* Tallies by the power of two that a block's size rounds up to. */
struct size_tallies {
    struct block_tally classes[MARKER_SIZE_CLASSES];
};

/* Set the first four, and leave the rest zeroed. */
struct marker {
    struct block_map *map;
    struct samples *samples;
    bool trusts_sample_sizes; /* a sampled block counts with the size that was asked for */
    bool tallies_sizes;

    struct block_tally held, lost;
    VECTOR(struct size_tallies *) held_by_root; /* each may be NULL */
    struct size_tallies lost_directly, lost_indirectly;

    VECTOR(struct marker_range) frontier; /* what is left to look through, from `head` on */
    size_t head;
    VECTOR(struct marker_range) doubtful; /* each start is a word that was not aligned */
    VECTOR(struct marker_path) paths;
    struct keyed path_numbers;
    uint64_t leader; /* the lost block whose holdings are being marked, or 0 */
};

/* Returns whether the word points to a block that is not marked yet. */
bool marker_wants(struct marker *marker, uint64_t word);
/* These two add a root, which the caller has given a number. The range lies within one region. */
void marker_add_word(struct marker *marker, uint64_t word, uint32_t root);
void marker_add_range(struct marker *marker, uint64_t start, uint64_t end, uint32_t root);
/* Marks all that the roots so far lead to. */
void marker_drain(struct marker *marker);

/* Call this after the last root. It judges every block that is left. */
void marker_finish(struct marker *marker);
void marker_free(struct marker *marker);

#endif
