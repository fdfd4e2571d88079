#include "model/profile.h"

#include "base/quantity.h"
#include "model/time_schema.h"

#include <string.h>

struct profile *profile_create(const char *title) {
    struct profile *profile = NEW(struct profile, 1);
    profile->title = profile_own_string(profile, temp_printable(title));
    struct profile_header *header = &profile->header;
    header->period_type = (struct value_type){EMPTY_STRING, EMPTY_STRING};
    header->default_type = header->documentation = EMPTY_STRING;
    header->drop_frames = header->keep_frames = EMPTY_STRING;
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
    free(profile->notes.items);
    free(profile->moments.items);
    free(profile->locations.items);
    free(profile->lines.items);
    free(profile->mappings.items);
    free(profile->comments.items);
    free(profile->gzip_extra.items);
    string_pool_free(&profile->strings);
    free(profile);
}

const char *profile_own_string(struct profile *profile, const char *text) {
    return string_pool_add(&profile->strings, text);
}

struct value_type profile_own_type(struct profile *profile, struct value_type type) {
    return (struct value_type){profile_own_string(profile, type.type),
                               profile_own_string(profile, type.unit)};
}

struct mapping profile_own_mapping(struct profile *profile, struct mapping mapping) {
    mapping.path = profile_own_string(profile, mapping.path);
    mapping.build_id = profile_own_string(profile, mapping.build_id);
    return mapping;
}

struct line profile_own_line(struct profile *profile, struct line line) {
    line.function = profile_own_string(profile, line.function);
    line.system_name = profile_own_string(profile, line.system_name);
    line.file = profile_own_string(profile, line.file);
    return line;
}

struct label profile_own_label(struct profile *profile, struct label label) {
    label.key = profile_own_string(profile, label.key);
    label.text = profile_own_string(profile, label.text);
    label.unit = profile_own_string(profile, label.unit);
    return label;
}

void profile_add_comment(struct profile *profile, const char *text) {
    const char *own = profile_own_string(profile, text);
    FOR_EACH (comment, profile->comments) {
        if (*comment == own) {
            return;
        }
    }
    VECTOR_PUSH(profile->comments, own);
}

void profile_remove_comment(struct profile *profile, const char *text) {
    size_t kept = 0;
    FOR_EACH (comment, profile->comments) {
        if (strcmp(*comment, text) != 0) {
            profile->comments.items[kept++] = *comment;
        }
    }
    profile->comments.count = kept;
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
    bool by_bytes = strcmp(profile->header.period_type.type, PERIOD_TYPE.type) == 0;
    return by_bytes && profile->header.period > 0 ? profile->header.period : 0;
}

int profile_find_sample_count(const struct profile *profile) {
    return profile->types.count > 1 && profile->header.period > 0 && profile_rate(profile) == 0
               ? profile_find_type(profile, TIME_SAMPLES)
               : -1;
}

bool profile_was_dumped_for(const struct profile *profile, enum dump_reason reason) {
    const char *text = profile_fact(profile, FACT_REASON);
    return text && strcmp(text, DUMP_REASONS[reason]) == 0;
}

static const char *key_of_lost_mappings(void) {
    return temp_format(FACT_LOSS_PREFIX "%s", LOSS_KINDS[LEDGER_LOST_MAPPINGS].name);
}

bool profile_knows_mappings(const struct profile *profile) {
    /* A scraped profile has the comments, but only the first few types. */
    return profile_find_type(profile, SAMPLE_MAPPED_SPACE) >= 0 ||
           (profile_find_type(profile, sample_type_name(SAMPLE_BORN_SPACE)) >= 0 &&
            profile_fact(profile, key_of_lost_mappings()));
}

enum site_kind profile_kind_of_sample(const struct profile *profile, const struct sample *sample) {
    for (uint32_t i = 0; i < sample->label_count; i++) {
        const struct label *label = &profile->labels.items[sample->first_label + i];
        for (enum site_kind kind = SITE_MAPPING; *label->text && kind < SITE_KINDS; kind++) {
            if (strcmp(label->text, SITE_KIND_NAMES[kind]) == 0 &&
                strcmp(label->key, LABEL_KIND) == 0) {
                return kind;
            }
        }
    }
    return SITE_HEAP;
}

void profile_drop_mapped(struct profile *profile) {
    const char *key = key_of_lost_mappings();
    if (profile_fact(profile, key)) {
        profile_remove_comment(profile, temp_format("#%s=%s", key, profile_fact(profile, key)));
    }
    int type = profile_find_type(profile, SAMPLE_MAPPED_SPACE);
    if (type < 0 || profile->types.count == 1) {
        return;
    }
    /* The rows stay, with nothing in them, since a scan's notes refer to rows by their numbers. */
    FOR_EACH (sample, profile->samples) {
        sample->note_count =
            profile_kind_of_sample(profile, sample) == SITE_HEAP ? sample->note_count : 0;
    }
    size_t kept = 0;
    for (size_t i = 0; i < profile->values.count; i++) {
        if (i % profile->types.count != (size_t)type) {
            profile->values.items[kept++] = profile->values.items[i];
        }
    }
    profile->values.count = kept;
    struct value_type *dropped = &profile->types.items[type];
    memmove(dropped, dropped + 1, (--profile->types.count - (size_t)type) * sizeof *dropped);
}

struct resident_reading profile_resident(const struct profile *profile) {
    struct resident_reading reading = {0};
    if (profile_number_fact(profile, RESIDENT_FACTS[RESIDENT_TOTAL]) <= 0) {
        return reading;
    }
    for (enum resident_figure figure = 0; figure < RESIDENT_FIGURES; figure++) {
        int64_t bytes = profile_number_fact(profile, RESIDENT_FACTS[figure]);
        if (bytes >= 0) {
            resident_set(&reading, figure, (uint64_t)bytes);
        }
    }
    int64_t time = profile_number_fact(profile, FACT_RESIDENT_TIME);
    time = time >= 0 ? time : profile_number_fact(profile, FACT_UPTIME);
    reading.time = time >= 0 ? (uint64_t)time : 0;
    return reading;
}

bool profile_is_offset(const char *function) {
    const char *plus = strrchr(function, '+');
    return plus && strncmp(plus, "+0x", 3) == 0 &&
           plus[3 + strspn(plus + 3, "0123456789abcdef")] == '\0';
}
