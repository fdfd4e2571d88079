#include "analysis/dropped_frames.h"

#include "base/text.h"
#include "support/error.h"

#include <string.h>

/* A file's expression could cost regcomp and regexec any time and memory. So it must have the form
 * that profilers write: names, each with up to two optional parts and perhaps an open end. */
#define LONGEST_EXPRESSION 4096
#define MOST_NAMES 256
#define MOST_OPEN_ENDS 32
#define LETTER "([-A-Za-z0-9_:~<>,/&=! ]|\\\\[].()*+?$[])"
#define NAME LETTER "*(\\(" LETTER "+\\)\\?" LETTER "*){0,2}((\\.|\\[0-9])[*+])?"
#define LIST_OF_NAMES "^" NAME "(\\|" NAME ")*$"

static size_t count_of_any(const char *text, const char *letters) {
    size_t count = 0;
    for (; (text = strpbrk(text, letters)); text++) {
        count++;
    }
    return count;
}

static bool compile(struct pattern *pattern, const char *expression, const char *field) {
    static struct pattern form;
    if (!*expression) {
        return true;
    }
    if (strlen(expression) > LONGEST_EXPRESSION || count_of_any(expression, "|") >= MOST_NAMES ||
        count_of_any(expression, "*+") > MOST_OPEN_ENDS ||
        !pattern_matches_constant(&form, LIST_OF_NAMES, expression)) {
        return FAIL("no frames are dropped: its %s is more than a short list of names. "
                    "go tool pprof -proto FILE writes a copy without those frames.",
                    field);
    }
    return pattern_add(pattern, temp_format("^(%s)$", expression));
}

bool dropped_frames_read(struct dropped_frames *dropped, const struct profile *profile) {
    *dropped = (struct dropped_frames){0};
    return !*profile->header.drop_frames ||
           (compile(&dropped->keep, profile->header.keep_frames, "keep_frames") &&
            compile(&dropped->drop, profile->header.drop_frames, "drop_frames"));
}

/* Returns the part of a name that pprof matches: up to the parameters, or to a Go method's
 * receiver. */
static const char *without_parameters(const char *function) {
    const char *end = function;
    while (*end) {
        const char *after = text_after_prefix(end, "(anonymous namespace)");
        after = after ? after : text_after_prefix(end, "operator()");
        if (!after && *end == '(') {
            break;
        }
        end = after ? after : end + 1;
    }
    return temp_copy_bytes(function, (size_t)(end - function));
}

bool dropped_frames_include(const struct dropped_frames *dropped, const char *function) {
    if (dropped->drop.alternatives.count == 0) {
        return false;
    }
    const char *name = without_parameters(function);
    return pattern_matches(&dropped->drop, name) && !pattern_matches(&dropped->keep, name);
}

void dropped_frames_free(struct dropped_frames *dropped) {
    pattern_free(&dropped->drop);
    pattern_free(&dropped->keep);
}
