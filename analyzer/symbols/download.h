/* Debug files from the servers that DEBUGINFOD_URLS names. A thread of its own fetches them, so
 * that others can go on without them. While that thread is at work, the process must not run exit
 * handlers, which would take curl from under it. */
#ifndef HEAPPROF_SYMBOLS_DOWNLOAD_H
#define HEAPPROF_SYMBOLS_DOWNLOAD_H

#include <stdbool.h>
#include <stddef.h>

/* Returns the path of the file with this build id as a temporary string, or "". It waits as long as
 * data comes, and never again after a server has been silent. `subject` is what the user is told
 * that we wait for. */
const char *download_debug_file(const char *id, const char *subject);

/* From here on nobody waits, and a file is returned by the calls that come after it has arrived. */
void download_stop_waiting(void);
bool download_is_under_way(void);
/* Returns how many files have arrived. */
size_t download_count(void);

#endif
