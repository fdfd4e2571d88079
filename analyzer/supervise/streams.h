/* The descriptors that `run` inherits. They are the program's, and we must not be why a pipe stays
 * open or a lock stays held. */
#ifndef HEAPPROF_SUPERVISE_STREAMS_H
#define HEAPPROF_SUPERVISE_STREAMS_H

#include <stdbool.h>

/* Call this before anything is opened. It keeps our own descriptors from taking the number of a
 * standard stream that is closed. The program still finds that stream closed. */
void streams_reserve(void);
/* Call this once the program has started. It keeps stderr, where all our words then go, and
 * standard output only if asked to. */
void streams_let_go(bool keeps_output);

/* Opens a file to add the program's output to. Returns -1 on failure. */
int streams_open_log(const char *path);
/* Call this in the program's process. It takes the terminal out of all three standard streams. */
void streams_divert(int log);

#endif
