/* Turns a snapshot's modules into mappings, and its frames into locations.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_PROFILE_LOCATIONS_H
#define HEAPPROF_PROFILE_LOCATIONS_H

#include "profile/sink.h"
#include "profile/snapshot.h"

struct locations {
    struct snapshot *snapshot;
    struct profile_sink *sink;
    uint32_t count;                       /* that the sink has been given */
    uint32_t indexes[READER_MOST_FRAMES]; /* the latest stack is at the end */
};

void locations_add_mappings(const struct locations *locations);
/* Gives the sink the frame's location, and notes its index in the frame. */
void locations_add(struct locations *locations, struct snapshot_frame *known);

/* Changes the sample's stack, which at first is empty. The sink gets each location when it is first
 * used. */
void locations_of_stack(struct locations *locations, const struct listed_stack *stack,
                        struct sink_sample *sample);

#endif
