#include "model/merge.h"

#include "model/parts.h"

#include <string.h>

static struct profile *empty_like(const struct profile *model, size_t type_count) {
    struct profile *sum = profile_create(model->title);
    struct profile_filler filler = parts_filler(sum);
    filler.sink.begin(&filler.sink, &model->header, model->types.items, type_count);
    FOR_EACH (comment, model->comments) {
        filler.sink.add_comment(&filler.sink, *comment);
    }
    return sum;
}

/* Processes may have one file at different addresses. The sum uses the addresses of the first
 * process. */
static uint32_t add_mapping(struct merge *merge, const struct mapping *mapping) {
    struct mapping own = profile_own_mapping(merge->sum, *mapping);
    uint64_t key[] = {(uintptr_t)own.path, (uintptr_t)own.build_id, own.file_offset};
    uint32_t index = keyed_add(&merge->mappings, key, sizeof key);
    if (index == merge->sum->mappings.count) {
        VECTOR_PUSH(merge->sum->mappings, own);
    }
    return index;
}

static uint32_t add_location(struct merge *merge, const struct profile *profile,
                             struct location location) {
    struct profile *sum = merge->sum;
    if (location.mapping != PROFILE_NONE) {
        const struct mapping *mapping = &profile->mappings.items[location.mapping];
        location.mapping = add_mapping(merge, mapping);
        location.address += sum->mappings.items[location.mapping].start - mapping->start;
    }
    uint64_t key[] = {location.mapping, location.address};
    uint32_t index = keyed_add(&merge->locations, key, sizeof key);
    if (index == sum->locations.count) {
        for (uint32_t i = 0; i < location.line_count; i++) {
            VECTOR_PUSH(sum->lines,
                        profile_own_line(sum, profile->lines.items[location.first_line + i]));
        }
        location.first_line = (uint32_t)sum->lines.count - location.line_count;
        VECTOR_PUSH(sum->locations, location);
    }
    return index;
}

/* Returns where the sum keeps this sample's values. */
static int64_t *values_for(struct merge *merge, const struct profile *profile,
                           const struct sample *sample, const uint32_t *locations) {
    struct profile *sum = merge->sum;
    VECTOR(uint64_t) key = {0};
    VECTOR_PUSH(key, sample->depth);
    for (uint32_t i = 0; i < sample->depth; i++) {
        VECTOR_PUSH(key, locations[profile->stacks.items[sample->first_location + i]]);
    }
    for (uint32_t i = 0; i < sample->label_count; i++) {
        struct label label = profile_own_label(sum, profile->labels.items[sample->first_label + i]);
        VECTOR_PUSH(key, (uintptr_t)label.key);
        VECTOR_PUSH(key, (uintptr_t)label.text);
        VECTOR_PUSH(key, (uint64_t)label.number);
    }
    uint32_t index = keyed_add(&merge->samples, key.items, key.count * sizeof *key.items);
    if (index == sum->samples.count) {
        VECTOR_PUSH(sum->samples, {(uint32_t)sum->stacks.count, sample->depth,
                                   (uint32_t)sum->labels.count, sample->label_count});
        for (uint32_t i = 0; i < sample->depth; i++) {
            VECTOR_PUSH(sum->stacks, (uint32_t)key.items[1 + i]);
        }
        for (uint32_t i = 0; i < sample->label_count; i++) {
            VECTOR_PUSH(sum->labels,
                        profile_own_label(sum, profile->labels.items[sample->first_label + i]));
        }
        VECTOR_EXTEND(sum->values, sum->samples.count * sum->types.count);
    }
    free(key.items);
    return sum->values.items + index * sum->types.count;
}

void merge_add(struct merge *merge, const struct profile *profile, const int *factors,
               size_t count) {
    merge->sum = merge->sum ? merge->sum : empty_like(profile, count);
    FOR_EACH (mapping, profile->mappings) {
        add_mapping(merge, mapping);
    }
    uint32_t *locations = NEW(uint32_t, profile->locations.count);
    for (size_t i = 0; i < profile->locations.count; i++) {
        locations[i] = add_location(merge, profile, profile->locations.items[i]);
    }
    for (size_t i = 0; i < profile->samples.count; i++) {
        const int64_t *values = profile->values.items + i * profile->types.count;
        int64_t *sums = NULL;
        for (size_t type = 0; type < count; type++) {
            if (values[type] != 0 && factors[type] != 0) {
                sums =
                    sums ? sums : values_for(merge, profile, &profile->samples.items[i], locations);
                sums[type] = (int64_t)((uint64_t)sums[type] +
                                       (uint64_t)values[type] * (uint64_t)factors[type]);
            }
        }
    }
    free(locations);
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
