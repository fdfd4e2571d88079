/* Whole files. The path "-" is standard input or output. */
#ifndef HEAPPROF_SUPPORT_FILE_H
#define HEAPPROF_SUPPORT_FILE_H

#include "support/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* This limits the size of any input, before and after it is inflated. */
#define FILE_LARGEST_MEBIBYTES 512
#define FILE_LARGEST ((size_t)FILE_LARGEST_MEBIBYTES << 20)

typedef VECTOR(uint8_t) byte_vector;

/* The caller frees `contents`, also after a failure. The error does not name the file. */
bool file_read(const char *path, byte_vector *contents);
/* Returns the name that messages use for the path. */
const char *file_title(const char *path);

/* A file that takes its name only once it is whole. */
struct draft {
    const char *title; /* how errors name it */
    FILE *stream;
    char *temporary; /* NULL if we write straight to a device or pipe */
    char *path;
};

bool file_begin(struct draft *draft, const char *path);
/* After a failure, any file that was already at the path is untouched. */
bool file_finish(struct draft *draft);
/* Writes a whole file through a draft. */
bool file_write(const char *path, const byte_vector *contents);

#endif
