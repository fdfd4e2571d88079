/* Writing this process's profile, on the thread that asks. Other threads carry on.
 * Safe inside malloc and signal handlers, and on a small stack. errno is left alone. */
#ifndef HEAPPROF_DUMP_DUMP_H
#define HEAPPROF_DUMP_DUMP_H

#include "profile/schema.h"

#include <stdbool.h>
#include <stdint.h>

/* Writes a profile to `path`, or under the usual names if it is NULL. Returns 0 or a negative
 * errno. A failure is also logged and counted. */
int dump_profile(enum dump_reason reason, const char *path);

bool dump_is_running(void);
void dump_begin_process(uint32_t pid);

/* Returns the size of the address space that the library has mapped. */
uint64_t dump_own_bytes(void);

#endif
