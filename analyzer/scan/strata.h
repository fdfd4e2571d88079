/* Dividing a quantity that every block has, such as its resident bytes, among the sites.
 *
 * The walk gives the exact total for each stratum, which is the blocks of one size class that have
 * much of the quantity, or little. The samples say only whose those blocks are. So a few samples do
 * for a site that fills a stratum, and no sample speaks for blocks that are unlike it. */
#ifndef HEAPPROF_SCAN_STRATA_H
#define HEAPPROF_SCAN_STRATA_H

#include "scan/charges.h"
#include "scan/samples.h"

#define STRATA_SIZE_CLASSES 64

struct stratum {
    double objects, bytes;
    double sampled_objects, sampled_bytes; /* what the samples stand for */
    uint64_t samples;
};

struct stratum_sample {
    const struct stratum *stratum;
    uint32_t row;
    double bytes;
    bool is_estimate;
};

/* A zeroed struct is empty. It must not move. */
struct strata {
    struct stratum all[STRATA_SIZE_CLASSES][2];
    VECTOR(struct stratum_sample) samples;
    double total;
};

/* Returns how many blocks a sample stands for. */
static inline double strata_weight(const struct sampled_block *sample) {
    const struct ledger_block *entry = &sample->entry;
    return entry->size > 0 ? (double)entry->bytes / (double)entry->size : entry->objects;
}

/* A block that is sampled nearly every time is as good as counted. */
static inline bool strata_is_estimate(const struct sampled_block *sample) {
    return strata_weight(sample) > 1.01;
}

void strata_add_sample(struct strata *strata, struct stratum *stratum,
                       const struct sampled_block *sample, double bytes);

/* `size` is at least 2. `sample` is NULL unless the block is one. */
static inline void strata_add(struct strata *strata, uint64_t size, bool has_much, double bytes,
                              const struct sampled_block *sample) {
    if (bytes > 0) {
        struct stratum *stratum =
            &strata->all[(64 - __builtin_clzll(size - 1)) % STRATA_SIZE_CLASSES][has_much];
        stratum->objects++;
        stratum->bytes += bytes;
        strata->total += bytes;
        if (sample) {
            strata_add_sample(strata, stratum, sample, bytes);
        }
    }
}

/* What the samples cannot speak for is charged to its size. This frees the strata. */
void strata_finish(struct strata *strata, enum charge_kind kind, struct charges *charges);

#endif
