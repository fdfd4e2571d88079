/* LeakSanitizer's suppression files: a line "leak:PATTERN" for each leak that is known. */
#ifndef HEAPPROF_FORMATS_SUPPRESSIONS_H
#define HEAPPROF_FORMATS_SUPPRESSIONS_H

#include "support/file.h"
#include "support/string_pool.h"

/* A zeroed struct is an empty set. */
struct suppressions {
    VECTOR(const char *) patterns;
    struct string_pool strings;
};

/* Both add to the patterns that the set has. suppressions_read names the file in its errors. */
bool suppressions_read(struct suppressions *suppressions, const char *path);
bool suppressions_parse(struct suppressions *suppressions, byte_vector *bytes);
void suppressions_free(struct suppressions *suppressions);

/* A pattern matches anywhere in the text, unless ^ or $ ties it to an end. * matches anything. */
bool suppressions_match(const struct suppressions *suppressions, const char *text);

#endif
