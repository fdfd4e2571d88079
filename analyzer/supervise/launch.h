/* Getting the library into a program that we start. */
#ifndef HEAPPROF_SUPERVISE_LAUNCH_H
#define HEAPPROF_SUPERVISE_LAUNCH_H

#include <stdbool.h>

/* Returns the path of one of our libraries as a temporary string, or NULL on failure. */
const char *launch_find_library(const char *name);

/* Returns the value for LD_PRELOAD: the library that suits the program, and then what was there
 * before. It is a temporary string, or NULL on failure. Warns if the program cannot be preloaded
 * into. */
const char *launch_preload_for(const char *program);

#endif
