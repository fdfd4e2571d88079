/* A set of POSIX extended regular expressions, which matches if any of them does. */
#ifndef HEAPPROF_SUPPORT_PATTERN_H
#define HEAPPROF_SUPPORT_PATTERN_H

#include "support/memory.h"

#include <regex.h>
#include <stdbool.h>

/* A zeroed pattern matches nothing. */
struct pattern {
    VECTOR(regex_t) alternatives;
};

bool pattern_add(struct pattern *pattern, const char *expression);
bool pattern_matches(const struct pattern *pattern, const char *text);
/* Matches one of our own expressions. `pattern` is a static variable that keeps the compiled
 * form. */
bool pattern_matches_constant(struct pattern *pattern, const char *expression, const char *text);
void pattern_free(struct pattern *pattern);

#endif
