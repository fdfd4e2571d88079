/* Reads a family of processes again and again, without pausing any, and keeps what the live view
 * shows of them. */
#ifndef HEAPPROF_WATCH_LOOKOUT_H
#define HEAPPROF_WATCH_LOOKOUT_H

#include "watch/tally.h"

/* Of all the processes together. */
struct reading {
    double seconds; /* since the first reading */
    double resident, live;
};

/* Set the first two fields, and leave the rest zeroed. */
struct lookout {
    struct family *family;
    const struct dataset *model;     /* has only options, which each sighting borrows */
    VECTOR(struct reading) readings; /* they are thinned out as they grow old */
    struct sighting *sighting;       /* the latest, or NULL */
    struct tally tally;
    uint64_t first_time, next_sighting; /* on the monotonic clock */
    uint64_t cost, rest;                /* of the latest sighting, and from it to the next */
    bool has_ended;
    char trouble[512]; /* why the last update failed, or empty; it is printable */
};

/* Takes a reading, and counts what the sites hold. It takes a new sighting too if `is_urgent` is
 * set, or if there has been time to rest since the last. That releases all temporary strings. */
void lookout_update(struct lookout *lookout, bool is_urgent);
void lookout_free(struct lookout *lookout);

#endif
