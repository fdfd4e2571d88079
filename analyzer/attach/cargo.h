/* The attached library and those that it needs, as a process gets them: in descriptors, since it
 * may not see our files.
 *
 * Wherever a file names another, the name is replaced by the number of that one's descriptor. The
 * library has the directory of descriptors as its search path, so the loader finds them there. And
 * no library of the host's is taken for one of these, nor the other way round. */
#ifndef HEAPPROF_ATTACH_CARGO_H
#define HEAPPROF_ATTACH_CARGO_H

#include "support/file.h"

#define CARGO_MOST_FILES 6

struct cargo_file {
    char name[64];
    byte_vector bytes;             /* only what gets loaded */
    size_t names_start, names_end; /* of the loader's table of strings */
};

/* The attached library comes first. */
struct cargo {
    struct cargo_file files[CARGO_MOST_FILES];
    size_t count;
    unsigned glibc_minor; /* they need glibc 2 of at least this version */
};

/* Free the cargo after a failure too. */
bool cargo_load(struct cargo *cargo);
/* Writes each file to the thread's descriptor of the same index. Errors call the process "it". */
bool cargo_deliver(const struct cargo *cargo, pid_t thread, const int *descriptors);
void cargo_free(struct cargo *cargo);

#endif
