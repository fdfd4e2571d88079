/* The source files that a profile names, where they are at hand. */
#ifndef HEAPPROF_RENDER_SOURCE_H
#define HEAPPROF_RENDER_SOURCE_H

#include "support/keyed.h"
#include "support/memory.h"

/* Its strings are temporary. */
struct source_file {
    const char *path; /* where it was found, or NULL */
    int64_t modified; /* nanoseconds on the calendar */
    VECTOR(const char *) lines;
};

/* Set the first two fields, and leave the rest zeroed. */
struct sources {
    VECTOR(const char *) directories; /* are not freed with it */
    const char *sysroot;              /* or NULL */
    struct keyed numbers;
    VECTOR(struct source_file) files;
};

/* Each file is read once. One that is not found has no lines. */
struct source_file source_find(struct sources *sources, const char *path);
/* Returns the line as printable text, or NULL if the file has no such line. The first is 1. */
const char *source_line(const struct source_file *file, int64_t number);
void source_free_all(struct sources *sources);

#endif
