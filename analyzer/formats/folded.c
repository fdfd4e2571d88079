#include "formats/folded.h"

#include "base/text.h"
#include "support/error.h"
#include "support/keyed.h"

#include <string.h>

/* Cuts the count off the line. Some tools write fractions, which are rounded. */
static bool take_count(char *line, int64_t *count) {
    char *word = line + strlen(line);
    while (word > line && word[-1] != ' ' && word[-1] != '\t') {
        word--;
    }
    const char *next = word;
    uint64_t whole;
    if (!text_read_decimal(&next, &whole) || whole >= INT64_MAX) {
        return false;
    }
    if (*next == '.') {
        whole += *++next >= '5';
        next += strspn(next, "0123456789");
    }
    if (*next || word == line) {
        return false;
    }
    *count = (int64_t)whole;
    *word = '\0';
    return true;
}

static void add_frame(struct profile *profile, struct keyed *functions, const char *text) {
    const char *name = profile_own_string(profile, text);
    uint32_t index = keyed_add(functions, &name, sizeof name);
    if (index == profile->locations.count) {
        VECTOR_PUSH(profile->lines, {.function = name, .system_name = name, .file = EMPTY_STRING});
        VECTOR_PUSH(profile->locations,
                    {.mapping = PROFILE_NONE, .first_line = index, .line_count = 1});
    }
    VECTOR_PUSH(profile->stacks, index);
}

static bool add_stack(struct profile *profile, struct keyed *functions, char *line, int64_t count) {
    struct sample sample = {.first_location = (uint32_t)profile->stacks.count};
    for (size_t length = strlen(line); length > 0 && sample.depth <= PROFILE_DEEPEST_STACK;) {
        char *separator = memrchr(line, ';', length);
        line[length] = '\0';
        const char *frame = text_file_trim(separator ? separator + 1 : line);
        length = separator ? (size_t)(separator - line) : 0;
        if (*frame) {
            add_frame(profile, functions, frame);
            sample.depth++;
        }
    }
    VECTOR_PUSH(profile->samples, sample);
    VECTOR_PUSH(profile->values, count);
    if (sample.depth > PROFILE_DEEPEST_STACK) {
        return FAIL("has more frames in a stack than the limit of %d", PROFILE_DEEPEST_STACK);
    }
    return (profile->samples.count <= PROFILE_MOST_ENTRIES &&
            profile->locations.count <= PROFILE_MOST_ENTRIES &&
            profile->stacks.count <= PROFILE_MOST_FRAMES) ||
           FAIL("is over the limit of %d stacks or functions, or of %d frames",
                PROFILE_MOST_ENTRIES, PROFILE_MOST_FRAMES);
}

bool folded_read(struct profile *profile, struct text_file *file) {
    struct keyed functions = {0};
    VECTOR_PUSH(profile->types, profile_own_type(profile, (struct value_type){"samples", "count"}));
    bool valid = true;
    for (char *line; valid && (line = text_file_next_line(file));) {
        line = text_file_trim(line);
        int64_t count;
        if (!*line || (line[0] == '#' && !strchr(line, ';'))) {
            continue;
        }
        valid = take_count(line, &count)
                    ? add_stack(profile, &functions, line, count)
                    : FAIL("%sline %zu is not a folded stack such as 'main;parse 42': '%.60s'",
                           profile->samples.count == 0 ? "not a pprof profile, and " : "",
                           file->line_number, line);
    }
    keyed_free(&functions);
    return valid && (profile->samples.count > 0 || FAIL("holds no stacks"));
}
