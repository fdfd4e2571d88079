/* A profile from a file of any format that we know. Errors name the file. */
#ifndef HEAPPROF_FORMATS_READ_H
#define HEAPPROF_FORMATS_READ_H

#include "model/profile.h"

/* Returns NULL on failure. */
struct profile *read_profile(const char *path);
/* Like read_profile, but reads from memory. It frees `bytes`. */
struct profile *read_profile_from(byte_vector *bytes, const char *title);

#endif
