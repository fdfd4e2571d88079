/* Debug files from the servers that DEBUGINFOD_URLS names. Once one has stalled, none is asked
 * again. */
#ifndef HEAPPROF_SYMBOLS_DOWNLOAD_H
#define HEAPPROF_SYMBOLS_DOWNLOAD_H

#include <stdbool.h>
#include <stddef.h>

/* Returns the path of the file with this build id as a temporary string, or "". `subject` is what
 * the user is told that we wait for. */
const char *download_debug_file(const char *id, const char *subject);

/* From here on nobody waits: a file is fetched by a thread of its own, and is returned by the calls
 * that come after it has arrived. That thread may be inside curl at any time, so the process must
 * then end by _exit. */
void download_in_background(void);
bool download_is_under_way(void);
/* Returns how many files that thread has fetched. */
size_t download_count(void);

#endif
