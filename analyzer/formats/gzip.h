/* Inflating, within FILE_LARGEST. */
#ifndef HEAPPROF_FORMATS_GZIP_H
#define HEAPPROF_FORMATS_GZIP_H

#include "support/file.h"

bool gzip_is_present(const byte_vector *bytes);
/* Replaces the bytes with what they inflate to. `extra` gets the header's field of that name. */
bool gzip_inflate(byte_vector *bytes, byte_vector *extra, const char *title);

#endif
