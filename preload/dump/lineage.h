/* Which run a process belongs to. A run is a profiled process and its descendants.
 *
 * We may not mark the environment or keep a descriptor, so a process lists its profiled ancestors
 * from /proc while they are still there. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_DUMP_LINEAGE_H
#define HEAPPROF_DUMP_LINEAGE_H

#include <stdbool.h>
#include <stdint.h>

#define LINEAGE_LENGTH 12

/* Ids of the process itself and then of ancestors; 0 where there is none. An id lasts through an
 * exec, and no other process has it, in this boot or another. */
struct lineage {
    uint64_t ids[LINEAGE_LENGTH];
};

void lineage_start(void);
/* Returns the pids of the profiled ancestors, nearest first, and then a 0. Only start-up may call
 * it, and it needs no lineage_start. */
const uint32_t *lineage_ancestor_pids(void);
bool lineage_has_profiled_ancestor(void);
/* Returns an id for this process that also differs between containers. It needs no
 * lineage_start. */
uint64_t lineage_unique_id(void);
struct lineage lineage_of_this_process(void);

#endif
