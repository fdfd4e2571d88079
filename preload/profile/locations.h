/* Turns a snapshot's modules into mappings, and its frames into locations.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_PROFILE_LOCATIONS_H
#define HEAPPROF_PROFILE_LOCATIONS_H

#include "profile/sink.h"
#include "profile/snapshot.h"

struct locations {
    struct snapshot *snapshot;
    struct profile_sink *sink;
    uint32_t count; /* that the sink has been given */
};

void locations_add_mappings(const struct locations *locations);

/* Writes the indexes of the site's locations, and returns how many there are. The sink gets each
 * location when it is first used. */
uint32_t locations_of_stack(struct locations *locations, const struct site_reading *site,
                            uint32_t *indexes);

#endif
