/* The moments at which a profile tells how much each row held: the starts of the bins that are
 * kept, each stretch of time on the finest scale that covers it. Safe anywhere. */
#ifndef HEAPPROF_PROFILE_MOMENTS_H
#define HEAPPROF_PROFILE_MOMENTS_H

#include "ledger/bins.h"

struct moments {
    uint32_t count;
    int64_t times[BINS_KEPT]; /* milliseconds since the process began, rising */
    /* The moments of one scale are those of `count` bins in a row, from `first_bin`. */
    struct moments_of_scale {
        uint32_t first_index, first_bin, count;
    } scales[BIN_SCALES];
};

void moments_choose(struct moments *moments, uint64_t now);

/* Returns the index of the first moment after this time, which is `count` if there is none. */
uint32_t moments_after(const struct moments *moments, uint64_t time);

/* A cell counts at the moments from `*first` up to, but not including, the index that is returned.
 */
uint32_t moments_of_bin(const struct moments *moments, uint32_t bin, uint32_t *first);

/* Writers go on while a ledger is read, and may reuse the cells of old bins. This sets the time of
 * each moment to -1 whose bin was no longer kept at `now`. Do it last. */
void moments_drop_expired(struct moments *moments, uint64_t now);

#endif
