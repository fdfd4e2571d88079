#include "symbols/folded_code.h"

#include "profile/aliases.h"

#include <string.h>

void folded_code_read_counts(struct folded_counts *counts, const struct profile *profile) {
    struct keyed seen = {0};
    /* A later comment is the symbolizer's, which knows better. */
    for (size_t i = profile->comments.count; i-- > 0;) {
        const char *comment = profile->comments.items[i];
        uint32_t distinct = seen.count;
        if (strncmp(comment, ALIASES_FOLDED_COMMENT, strlen(ALIASES_FOLDED_COMMENT)) != 0 ||
            keyed_add(&seen, &comment, sizeof comment) < distinct) {
            continue;
        }
        const char *name = comment + strlen(ALIASES_FOLDED_COMMENT);
        const char *equals = strrchr(name, '=');
        const char *function =
            equals ? string_pool_find(&profile->strings,
                                      temp_copy_bytes(name, (size_t)(equals - name)))
                   : NULL;
        if (function &&
            keyed_add(&counts->functions, &function, sizeof function) == counts->others.count) {
            VECTOR_PUSH(counts->others, strtoul(equals + 1, NULL, 10));
        }
    }
    keyed_free(&seen);
}

void folded_code_free_counts(struct folded_counts *counts) {
    keyed_free(&counts->functions);
    free(counts->others.items);
}

static const char *outermost_function(const struct profile *profile,
                                      const struct location *location) {
    return location->line_count > 0
               ? profile->lines.items[location->first_line + location->line_count - 1].function
               : EMPTY_STRING;
}

void folded_code_record(struct profile *profile, struct location *location, uint32_t others) {
    location->folded = others > 0;
    if (location->folded) {
        const char *comment = temp_format(ALIASES_FOLDED_COMMENT "%s=%u",
                                          outermost_function(profile, location), others);
        VECTOR_PUSH(profile->comments, profile_own_string(profile, comment));
    }
}

const char *folded_code_name(const struct folded_counts *counts, const struct profile *profile,
                             const struct location *location, const char *name) {
    if (!location->folded) {
        return name;
    }
    const char *function = outermost_function(profile, location);
    uint32_t number = keyed_find(&counts->functions, &function, sizeof function);
    unsigned long others = number == KEYED_ABSENT ? 0 : counts->others.items[number];
    return others == 0 ? temp_format("%s (or others with the same code)", name)
                       : temp_format("%s (or %lu other%s with the same code)", name, others,
                                     others == 1 ? "" : "s");
}
