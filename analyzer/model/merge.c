#include "model/merge.h"

#include "base/hash.h"
#include "base/system.h"
#include "model/parts.h"

#include <string.h>

/* An address in a mapping is a tag, 29 bits of the mapping's identity and a 32-bit offset in its
 * file. Any other is the second tag and 61 bits of its name's hash. No process has such addresses,
 * and they are below 2^63, from where pprof takes an address for the kernel's. */
#define MAPPED_TAG (UINT64_C(2) << 61)
#define NAMED_TAG (UINT64_C(3) << 61)

/* One profile on its way into the sum. Its parts are added as rows come to need them. */
struct addition {
    struct merge *merge;
    const struct profile *profile;
    uint32_t *mappings, *locations; /* for each of the profile's, its index in the sum plus 1 */
    const char *command;            /* or NULL */
    VECTOR(uint32_t) stack;
    VECTOR(struct label) labels;
    byte_vector key;
};

static struct profile *empty_like(const struct profile *model, size_t type_count) {
    struct profile *sum = profile_create(model->title);
    struct profile_filler filler = parts_filler(sum);
    filler.sink.begin(&filler.sink, &model->header, model->types.items, type_count);
    return sum;
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    return hash_bytes(hash, text, strlen(text) + 1);
}

/* Only a program that is not position-independent lies this low. It keeps its addresses, which are
 * the same in every process, and which `go tool pprof -disasm` needs. */
static bool is_fixed(const struct mapping *mapping) {
    return mapping->start <= UINT32_MAX;
}

/* Copies of one build are the same code, whatever their paths. */
uint64_t merge_mapping_identity(const struct mapping *mapping) {
    uint64_t hash = hash_text(is_fixed(mapping) ? mapping->start : 0,
                              *mapping->build_id ? mapping->build_id : mapping->path);
    return hash_combine(hash_combine(hash, mapping->file_offset), mapping->limit - mapping->start);
}

static uint32_t add_mapping(struct addition *addition, uint32_t index) {
    struct profile *sum = addition->merge->sum;
    if (addition->mappings[index] == 0) {
        struct mapping mapping = addition->profile->mappings.items[index];
        uint64_t identity = merge_mapping_identity(&mapping);
        uint32_t own = keyed_add(&addition->merge->mappings, &identity, sizeof identity);
        if (own == sum->mappings.count) {
            uint64_t size = mapping.limit - mapping.start;
            mapping.start = is_fixed(&mapping)
                                ? mapping.start
                                : MAPPED_TAG | identity >> 35 << 32 | (uint32_t)mapping.file_offset;
            mapping.limit = mapping.start + size;
            VECTOR_PUSH(sum->mappings, profile_own_mapping(sum, mapping));
        }
        addition->mappings[index] = own + 1;
    }
    return addition->mappings[index] - 1;
}

/* Generated code is at other addresses in every process, and has only its name to go by. */
static uint64_t address_by_name(const struct profile *profile, const struct location *location) {
    uint64_t hash = 0;
    for (uint32_t i = 0; i < location->line_count; i++) {
        const struct line *line = &profile->lines.items[location->first_line + i];
        hash = hash_combine(hash_text(hash_text(hash, line->function), line->file),
                            (uint64_t)line->number);
    }
    return location->line_count > 0 ? NAMED_TAG | hash >> 3 : location->address;
}

/* One process may have lost its files, and another not. */
static int knowledge_of(const struct profile *profile, const struct location *location) {
    if (location->line_count == 0) {
        return 0;
    }
    const struct line *innermost = &profile->lines.items[location->first_line];
    return 1 + !profile_is_offset(innermost->function) + (*innermost->file != '\0');
}

static uint32_t add_location(struct addition *addition, struct location location) {
    const struct profile *profile = addition->profile;
    struct profile *sum = addition->merge->sum;
    if (location.mapping != PROFILE_NONE) {
        location.address -= profile->mappings.items[location.mapping].start;
        location.mapping = add_mapping(addition, location.mapping);
        location.address += sum->mappings.items[location.mapping].start;
    } else {
        location.address = address_by_name(profile, &location);
    }
    uint64_t key[] = {location.mapping, location.address};
    uint32_t index = keyed_add(&addition->merge->locations, key, sizeof key);
    if (index == sum->locations.count ||
        knowledge_of(profile, &location) > knowledge_of(sum, &sum->locations.items[index])) {
        for (uint32_t i = 0; i < location.line_count; i++) {
            VECTOR_PUSH(sum->lines,
                        profile_own_line(sum, profile->lines.items[location.first_line + i]));
        }
        location.first_line = (uint32_t)sum->lines.count - location.line_count;
        VECTOR_EXTEND(sum->locations, (size_t)index + 1);
        sum->locations.items[index] = location;
    }
    return index;
}

static void translate_stack(struct addition *addition, const struct sample *sample) {
    const struct profile *profile = addition->profile;
    addition->stack.count = 0;
    for (uint32_t i = 0; i < sample->depth; i++) {
        uint32_t index = profile->stacks.items[sample->first_location + i];
        if (addition->locations[index] == 0) {
            addition->locations[index] =
                add_location(addition, profile->locations.items[index]) + 1;
        }
        VECTOR_PUSH(addition->stack, addition->locations[index] - 1);
    }
}

/* A thread that was never named has its program's name. That would keep the rows of copies of a
 * program apart. */
static bool is_programs_name(const struct addition *addition, const struct label *label) {
    return addition->command && strcmp(label->key, LABEL_THREAD) == 0 &&
           strncmp(label->text, addition->command, SYSTEM_THREAD_NAME_SIZE - 1) == 0;
}

/* A profile gives a row's rate only if that is not the process's latest. In a sum each row has it,
 * since processes can differ, and a row must keep its labels when a process changes its rate. */
static void translate_labels(struct addition *addition, const struct sample *sample) {
    const struct profile *profile = addition->profile;
    struct profile *sum = addition->merge->sum;
    bool has_size = false;
    bool has_rate = false;
    addition->labels.count = 0;
    for (uint32_t i = 0; i < sample->label_count; i++) {
        struct label label = profile->labels.items[sample->first_label + i];
        has_size |= strcmp(label.key, LABELS[LABEL_SIZE_CLASS].type) == 0 && label.number != 0;
        has_rate |= strcmp(label.key, LABELS[LABEL_RATE].type) == 0;
        if (!is_programs_name(addition, &label)) {
            VECTOR_PUSH(addition->labels, profile_own_label(sum, label));
        }
    }
    if (has_size && !has_rate && profile_rate(profile) > 0) {
        struct label rate = {LABELS[LABEL_RATE].type, "", LABELS[LABEL_RATE].unit,
                             profile_rate(profile)};
        VECTOR_PUSH(addition->labels, profile_own_label(sum, rate));
    }
}

static void append(byte_vector *key, const void *bytes, size_t size) {
    if (size > 0) {
        VECTOR_RESERVE(*key, size);
        memcpy(key->items + key->count, bytes, size);
        key->count += size;
    }
}

/* Returns where the sum keeps this sample's values. */
static int64_t *values_for(struct addition *addition, const struct sample *sample) {
    struct profile *sum = addition->merge->sum;
    translate_stack(addition, sample);
    translate_labels(addition, sample);
    byte_vector *key = &addition->key;
    key->count = 0;
    append(key, &sample->depth, sizeof sample->depth);
    append(key, addition->stack.items, addition->stack.count * sizeof *addition->stack.items);
    append(key, addition->labels.items, addition->labels.count * sizeof *addition->labels.items);
    uint32_t index = keyed_add(&addition->merge->samples, key->items, key->count);
    if (index == sum->samples.count) {
        VECTOR_PUSH(sum->samples, {(uint32_t)sum->stacks.count, sample->depth,
                                   (uint32_t)sum->labels.count, (uint32_t)addition->labels.count});
        FOR_EACH (location, addition->stack) {
            VECTOR_PUSH(sum->stacks, *location);
        }
        FOR_EACH (label, addition->labels) {
            VECTOR_PUSH(sum->labels, *label);
        }
        VECTOR_EXTEND(sum->values, sum->samples.count * sum->types.count);
    }
    return sum->values.items + index * sum->types.count;
}

void merge_add(struct merge *merge, const struct profile *profile, const int *factors,
               size_t count) {
    merge->sum = merge->sum ? merge->sum : empty_like(profile, count);
    struct addition addition = {merge, profile, NEW(uint32_t, profile->mappings.count),
                                NEW(uint32_t, profile->locations.count),
                                profile_fact(profile, FACT_COMMAND)};
    if (merge->sum->mappings.count == 0 && profile->mappings.count > 0) {
        add_mapping(&addition, 0);
    }
    for (size_t i = 0; i < profile->samples.count; i++) {
        const int64_t *values = profile->values.items + i * profile->types.count;
        int64_t *sums = NULL;
        for (size_t type = 0; type < count; type++) {
            if (values[type] != 0 && factors[type] != 0) {
                sums = sums ? sums : values_for(&addition, &profile->samples.items[i]);
                sums[type] = (int64_t)((uint64_t)sums[type] +
                                       (uint64_t)values[type] * (uint64_t)factors[type]);
            }
        }
    }
    merge_comments_add(&merge->comments, merge->sum, profile);
    free(addition.mappings);
    free(addition.locations);
    free(addition.stack.items);
    free(addition.labels.items);
    free(addition.key.items);
}

struct profile *merge_finish(struct merge *merge) {
    struct profile *sum = merge->sum;
    keyed_free(&merge->mappings);
    keyed_free(&merge->locations);
    keyed_free(&merge->samples);
    if (!sum) {
        return NULL;
    }
    static const int64_t zeros[PROFILE_MOST_TYPES];
    size_t size = sum->types.count * sizeof *zeros;
    size_t kept = 0;
    for (size_t i = 0; i < sum->samples.count; i++) {
        const int64_t *values = sum->values.items + i * sum->types.count;
        if (memcmp(values, zeros, size) != 0) {
            memmove(sum->values.items + kept * sum->types.count, values, size);
            sum->samples.items[kept++] = sum->samples.items[i];
        }
    }
    sum->samples.count = kept;
    sum->values.count = kept * sum->types.count;
    return sum;
}
