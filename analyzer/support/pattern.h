/* A set of POSIX extended regular expressions, which matches if any of them does. */
#ifndef HEAPPROF_SUPPORT_PATTERN_H
#define HEAPPROF_SUPPORT_PATTERN_H

#include "support/keyed.h"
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

/* Answers that were worked out before. A zeroed struct has none. */
struct pattern_memo {
    struct keyed numbers;
    VECTOR(bool) answers;
};

/* Like pattern_matches_constant, but tries each text only once. Texts are known by their addresses,
 * so they must outlive the memo. */
bool pattern_recall(struct pattern_memo *memo, struct pattern *pattern, const char *expression,
                    const char *text);
void pattern_free_memo(struct pattern_memo *memo);

#endif
