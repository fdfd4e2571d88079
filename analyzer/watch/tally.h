/* What each site holds and how often it allocates, straight from the counters in the ledgers. That
 * takes a tenth of the time that a profile does, so it can be done every second. */
#ifndef HEAPPROF_WATCH_TALLY_H
#define HEAPPROF_WATCH_TALLY_H

#include "target/family.h"
#include "watch/sighting.h"

/* A zeroed struct has counted nothing. */
struct tally {
    struct keyed numbers;
    VECTOR(struct tallied_row) rows;
    uint64_t assigned, time; /* of the last assigning and count, on the monotonic clock */
    double span;             /* the seconds that the rates cover, with older ones counting less */
};

/* Notes which site each row of each ledger belongs to. The sighting must have been made from the
 * members as they are now. */
void tally_assign(struct tally *tally, const member_vector *members,
                  const struct sighting *sighting);
/* Brings the figures of that sighting's sites up to date. Rows that are newer than it is are left
 * for the next. The first rates are the means since each process began. */
void tally_count(struct tally *tally, const member_vector *members, struct sighting *sighting,
                 uint64_t time);
void tally_free(struct tally *tally);

#endif
