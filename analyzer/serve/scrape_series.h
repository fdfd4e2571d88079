/* Keeps each of a series of profiles within the scrapers' limits, by adding its smallest rows up
 * in one, which is called the rest. All four totals stay as they are.
 *
 * A scraper subtracts each row's allocations from those that it saw last, so no allocation may
 * ever move from one row to another. Hence a row that has shown allocations is listed for good, and
 * one that gets listed late shows only what it allocates from then on. Nobody subtracts what is
 * live, so other rows come and go by that, with their allocations left in the rest. */
#ifndef HEAPPROF_SERVE_SCRAPE_SERIES_H
#define HEAPPROF_SERVE_SCRAPE_SERIES_H

#include "model/profile.h"

/* A zeroed struct is a series that has not begun. */
struct scrape_series {
    struct keyed row_ids;
    VECTOR(struct row_record) records; /* by the number of the id */
};

/* Takes a sum of profiles, frees it, and returns the profile to serve. `series` is NULL for a
 * profile that will not be subtracted, which simply keeps its largest rows. Such a profile may have
 * fewer types, as one of time does. */
struct profile *scrape_series_next(struct scrape_series *series, struct profile *profile);
void scrape_series_free(struct scrape_series *series);

#endif
