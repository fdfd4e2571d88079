/* Anyone's pprof message, of which nothing is trusted. */
#ifndef HEAPPROF_FORMATS_PPROF_READER_H
#define HEAPPROF_FORMATS_PPROF_READER_H

#include "model/profile.h"

/* Fills a fresh profile. After a failure it is good only for freeing. */
bool pprof_read(struct profile *profile, const byte_vector *bytes);

#endif
