/* Where marking starts: all that a process can reach without going through its heap. */
#ifndef HEAPPROF_SCAN_ROOTS_H
#define HEAPPROF_SCAN_ROOTS_H

#include "scan/marker.h"
#include "scan/modules.h"

/* A zeroed struct has no roots. */
struct roots {
    VECTOR(const char *) facts; /* by number: a kind, a space and a name */
    struct keyed numbers;
};

/* Hands every root to the marker, and has it mark from them. */
void roots_mark(struct roots *roots, struct marker *marker, const module_vector *modules);
void roots_free(struct roots *roots);

#endif
