/* Reads a pprof message from any profiler, and trusts nothing in it. */
#ifndef HEAPPROF_FORMATS_PPROF_READER_H
#define HEAPPROF_FORMATS_PPROF_READER_H

#include "model/profile.h"

/* Fills a fresh profile. After a failure the profile can only be freed. */
bool pprof_read(struct profile *profile, const byte_vector *bytes);

#endif
