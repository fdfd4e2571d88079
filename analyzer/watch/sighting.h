/* One look at the sites of some running processes: their profiles, and what `leaks` finds in them.
 */
#ifndef HEAPPROF_WATCH_SIGHTING_H
#define HEAPPROF_WATCH_SIGHTING_H

#include "analysis/dataset.h"
#include "analysis/heap_sites.h"
#include "analysis/remarks.h"
#include "target/family.h"

struct watched_site {
    const struct leak *leak; /* NULL if it held nothing */
    struct frame where;
    struct example example;
    holding_set holdings;
    double bytes, allocations_per_second; /* tally.h keeps these up to date */
};

struct sighting {
    struct dataset dataset; /* the position of a dump is that of its member */
    struct leaks leaks;
    struct remarks remarks;
    heap_site_vector heap_sites;
    VECTOR(struct watched_site) sites;
    VECTOR(const struct watched_site *) order; /* in which they are shown */
};

/* The family must have members, which were read with their blocks. The sighting borrows the filters
 * of `model`, and lasts no longer than the temporary strings. Returns NULL on failure. */
struct sighting *sighting_take(struct family *family, const struct dataset *model);
/* Writes a new file for each process. Returns a sentence on how that went. */
const char *sighting_save(const struct sighting *sighting);
void sighting_free(struct sighting *sighting);

#endif
