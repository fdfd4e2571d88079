/* Names for generated code, from the file that a runtime writes for perf. Each line of it has a
 * start, a size and a name. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_PROFILE_PERF_MAP_H
#define HEAPPROF_PROFILE_PERF_MAP_H

#include "profile/snapshot.h"

/* `root` goes before the file's path. Anyone may have written the file, or none may be there. */
void perf_map_name_frames(struct snapshot *snapshot, const char *root);

#endif
