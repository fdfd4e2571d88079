/* Whose calls for memory are the program's. An allocator's are not, since its blocks are counted.
 * Nor are libunwind's, which holds a lock that a stack walk may need.
 * All but the first function are safe inside malloc and signal handlers. */
#ifndef HEAPPROF_RUNTIME_MAPPING_CALLERS_H
#define HEAPPROF_RUNTIME_MAPPING_CALLERS_H

#include <stdbool.h>

/* Returns false if no mapping or thread may be recorded in this process. Until this has returned
 * true, no caller is the program. */
bool mapping_callers_start(void);

/* Call this first where libc's calls of its own functions come to us too. */
void mapping_callers_leave_out_libc(void);

enum mapping_caller {
    CALLER_PROGRAM,
    CALLER_OTHER,
    CALLER_UNCLEAR, /* a program that has an allocator linked into it */
};

enum mapping_caller mapping_callers_identify(const void *return_address);

#endif
