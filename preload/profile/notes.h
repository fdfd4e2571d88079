/* The notes of a site's row: its history, and how its sizes moved. Safe anywhere. */
#ifndef HEAPPROF_PROFILE_NOTES_H
#define HEAPPROF_PROFILE_NOTES_H

#include "profile/snapshot.h"

/* There are two kinds of note for each moment, and three more for the row. */
#define NOTES_MOST (2 * BINS_KEPT + 3)

/* Returns how many notes it wrote. */
uint32_t notes_of_site(const struct listed_site *site, const struct moments *moments,
                       struct note *notes);

#endif
