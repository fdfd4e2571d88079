/* LeakSanitizer's suppression files: a line "leak:PATTERN" for each leak that is known. */
#ifndef HEAPPROF_FORMATS_SUPPRESSIONS_H
#define HEAPPROF_FORMATS_SUPPRESSIONS_H

#include "support/file.h"

/* All zeros is none. Free `patterns.items`. */
struct suppressions {
    VECTOR(const char *) patterns;
};

/* Both add to those that are there. The first names the file in its errors. */
bool suppressions_read(struct suppressions *suppressions, const char *path);
bool suppressions_parse(struct suppressions *suppressions, byte_vector *bytes);

/* A pattern matches anywhere in the text, unless ^ or $ ties it to an end. * matches anything. */
bool suppressions_match(const struct suppressions *suppressions, const char *text);

#endif
