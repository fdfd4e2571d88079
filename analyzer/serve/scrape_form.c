#include "serve/scrape_form.h"

#include "base/text.h"
#include "model/merge.h"
#include "profile/aliases.h"
#include "serve/scrape_limits.h"
#include "symbols/demangle.h"

#include <string.h>

/* A comment gives the count for a folded function by its name. Overloads and instances of a
 * template now share a name, and a reader takes the last comment for them all. */
static void rename_in_comments(struct profile *profile) {
    struct keyed names = {0};
    size_t *places = NEW(size_t, profile->comments.count); /* by the number of the name */
    size_t kept = 0;
    FOR_EACH (comment, profile->comments) {
        const char *symbol = text_after_prefix(*comment, ALIASES_FOLDED_COMMENT);
        const char *count = symbol ? strrchr(symbol, '=') : NULL;
        if (!count) {
            profile->comments.items[kept++] = *comment;
            continue;
        }
        const char *name = demangle_short(temp_copy_bytes(symbol, (size_t)(count - symbol)));
        uint32_t known = names.count;
        uint32_t number = keyed_add(&names, name, strlen(name));
        places[number] = number == known ? kept++ : places[number];
        profile->comments.items[places[number]] =
            profile_own_string(profile, temp_format(ALIASES_FOLDED_COMMENT "%s%s", name, count));
    }
    profile->comments.count = kept;
    free(places);
    keyed_free(&names);
}

void scrape_form_demangle(struct profile *profile) {
    struct keyed symbols = {0};
    const char **names = NEW(const char *, profile->lines.count); /* by the number of the symbol */
    FOR_EACH (line, profile->lines) {
        const char **name = &names[keyed_add(&symbols, &line->function, sizeof line->function)];
        *name = *name ? *name : profile_own_string(profile, demangle_short(line->function));
        line->function = *name;
    }
    free(names);
    keyed_free(&symbols);
    rename_in_comments(profile);
}

uint32_t scrape_form_add_marker(struct profile *profile, const char *name) {
    VECTOR_PUSH(profile->locations, {0, PROFILE_NONE, (uint32_t)profile->lines.count, 1});
    VECTOR_PUSH(profile->lines, profile_own_line(profile, (struct line){name, name, ""}));
    return (uint32_t)profile->locations.count - 1;
}

struct profile *scrape_form_compact(struct profile *profile) {
    struct merge merge = {0};
    merge_add(&merge, profile, (const int[]){1, 1, 1, 1}, profile->types.count);
    profile_free(profile);
    return merge_finish(&merge);
}

struct profile *scrape_form_cut_stacks(struct profile *profile) {
    uint32_t marker = PROFILE_NONE;
    FOR_EACH (row, profile->samples) {
        if (row->depth > SCRAPE_DEEPEST_STACK) {
            marker =
                marker == PROFILE_NONE ? scrape_form_add_marker(profile, "[truncated]") : marker;
            row->depth = SCRAPE_DEEPEST_STACK;
            profile->stacks.items[row->first_location + row->depth - 1] = marker;
        }
    }
    return marker == PROFILE_NONE ? profile : scrape_form_compact(profile);
}
