/* A profile as a gzipped pprof file. */
#ifndef HEAPPROF_FORMATS_PPROF_WRITER_H
#define HEAPPROF_FORMATS_PPROF_WRITER_H

#include "model/profile.h"

/* The caller frees `file`. */
bool pprof_write(const struct profile *profile, byte_vector *file);
/* Errors name the file. */
bool pprof_write_file(const struct profile *profile, const char *path);

#endif
