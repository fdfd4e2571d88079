#include "model/profile.h"

#include "base/quantity.h"

#include <string.h>

struct profile *profile_create(const char *title) {
    struct profile *profile = NEW(struct profile, 1);
    profile->title = names_printable(title);
    profile->period_type = (struct value_type){NO_NAME, NO_NAME};
    profile->default_type = profile->documentation = NO_NAME;
    profile->drop_frames = profile->keep_frames = NO_NAME;
    return profile;
}

void profile_free(struct profile *profile) {
    if (!profile) {
        return;
    }
    free(profile->types.items);
    free(profile->samples.items);
    free(profile->values.items);
    free(profile->stacks.items);
    free(profile->labels.items);
    free(profile->locations.items);
    free(profile->lines.items);
    free(profile->mappings.items);
    free(profile->comments.items);
    free(profile->gzip_extra.items);
    free(profile);
}

const char *profile_fact(const struct profile *profile, const char *key) {
    size_t length = strlen(key);
    FOR_EACH (comment, profile->comments) {
        const char *text = *comment;
        if (text[0] == '#' && strncmp(text + 1, key, length) == 0 && text[length + 1] == '=') {
            return text + length + 2;
        }
    }
    return NULL;
}

int64_t profile_number_fact(const struct profile *profile, const char *key) {
    const char *text = profile_fact(profile, key);
    uint64_t number;
    return text && quantity_parse_count(text, &number) && number <= INT64_MAX ? (int64_t)number
                                                                              : -1;
}

int profile_find_type(const struct profile *profile, const char *type) {
    for (size_t i = 0; i < profile->types.count; i++) {
        if (strcmp(profile->types.items[i].type, type) == 0) {
            return (int)i;
        }
    }
    return -1;
}

int64_t profile_rate(const struct profile *profile) {
    bool by_bytes = strcmp(profile->period_type.type, "space") == 0;
    return by_bytes && profile->period > 0 ? profile->period : 0;
}

bool profile_same_process(const struct profile *one, const struct profile *other) {
    int64_t started = profile_number_fact(one, "started_ns");
    return started >= 0 && started == profile_number_fact(other, "started_ns") &&
           profile_number_fact(one, "pid") == profile_number_fact(other, "pid");
}

bool profile_is_offset(const char *function) {
    const char *plus = strrchr(function, '+');
    return plus && strncmp(plus, "+0x", 3) == 0 &&
           plus[3 + strspn(plus + 3, "0123456789abcdef")] == '\0';
}
