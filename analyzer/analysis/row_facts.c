#include "analysis/row_facts.h"

#include "base/hash.h"
#include "base/system.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

/* A row's block size and sampling probability are worked out from these. */
struct heap_facts {
    int pairs[2][2];
    const char *labels[LABEL_COUNT]; /* the profile's own copies of their keys, or NULL */
    int64_t period;
    bool knows_mappings;
    int mapped;
};

static void describe_blocks(const struct profile *profile, const struct heap_facts *facts,
                            const struct sample *sample, struct row *row) {
    int64_t rate = facts->period;
    for (uint32_t i = 0; i < sample->label_count; i++) {
        const struct label *label = &profile->labels.items[sample->first_label + i];
        if (label->number >= 0) {
            row->size_class =
                label->key == facts->labels[LABEL_SIZE_CLASS] ? label->number : row->size_class;
            row->born = label->key == facts->labels[LABEL_BORN] ? label->number : row->born;
            rate = label->key == facts->labels[LABEL_RATE] ? label->number : rate;
        }
    }
    for (size_t i = 0; i < COUNT_OF(facts->pairs) && row->block_size == 0; i++) {
        const int *pair = facts->pairs[i];
        if (pair[0] >= 0 && pair[1] >= 0 && row->values[pair[0]] != 0) {
            row->block_size = fabs((double)row->values[pair[1]] / (double)row->values[pair[0]]);
        }
    }
    row->kind = facts->knows_mappings ? profile_kind_of_sample(profile, sample) : SITE_HEAP;
    if (row->kind != SITE_HEAP) {
        rate = 1;
        if (facts->mapped >= 0 && view_pieces(row) > 0) {
            row->block_size = fabs((double)row->values[facts->mapped] / (double)view_pieces(row));
        }
    }
    /* A size class covers the sizes down to half of it. */
    row->block_size = row->block_size > 0 ? row->block_size : 0.75 * (double)row->size_class;
    row->probability =
        rate > 1 && row->block_size > 0 ? -expm1(-row->block_size / (double)rate) : 1;
}

static struct thread_name name_thread(struct view *view, const char *text) {
    char *name = memory_copy_text(temp_printable(text));
    struct thread_name thread = {string_pool_add(view->strings, name)};
    text_hide_numbers(name);
    thread.pool = string_pool_add(view->strings, name);
    free(name);
    return thread;
}

static void add_threads(struct view *view) {
    const struct profile *profile = view->profile;
    const char *key = string_pool_find(&profile->strings, LABEL_THREAD);
    const char *command = temp_format("%.*s", SYSTEM_THREAD_NAME_SIZE - 1,
                                      temp_copy(profile_fact(profile, FACT_COMMAND)));
    struct keyed texts = {0};
    VECTOR(struct thread_name) names = {0};
    bool has_named_threads = false;
    FOR_EACH (row, view->rows) {
        const struct label *label = view_label(view, row, key);
        if (!label || !*label->text) {
            continue;
        }
        uint32_t number = keyed_add(&texts, &label->text, sizeof label->text);
        if (number >= names.count) {
            VECTOR_PUSH(names, name_thread(view, label->text));
            has_named_threads |= strcmp(label->text, command) != 0;
        }
        row->thread = names.items[number];
    }
    FOR_EACH (row, view->rows) {
        row->has_named_threads = has_named_threads;
    }
    keyed_free(&texts);
    free(names.items);
}

static uint32_t number_of_site(struct keyed *keys, const struct row *row) {
    int64_t both[] = {(int64_t)hash_bytes(0, row->frames, row->depth * sizeof *row->frames),
                      row->size_class};
    return row->born >= 0 ? keyed_add(keys, both, sizeof both)
                          : keyed_find(keys, both, sizeof both);
}

/* A row of births has no count of objects, so it takes its block size from the first ordinary row
 * of the same stack and size class. Births are the fewer, so they make the table. */
static void give_births_their_sizes(struct view *view) {
    struct keyed keys = {0};
    struct birth {
        struct row *row;
        uint32_t site;
    };
    VECTOR(struct birth) births = {0};
    FOR_EACH (row, view->rows) {
        if (row->born >= 0 && row->kind == SITE_HEAP) {
            VECTOR_PUSH(births, {row, number_of_site(&keys, row)});
        }
    }
    const struct row **sources = NEW(const struct row *, keys.count);
    FOR_EACH (row, view->rows) {
        uint32_t number =
            row->born < 0 && row->kind == SITE_HEAP ? number_of_site(&keys, row) : KEYED_ABSENT;
        if (number != KEYED_ABSENT && !sources[number]) {
            sources[number] = row;
        }
    }
    FOR_EACH (birth, births) {
        struct row *row = birth->row;
        const struct row *source = sources[birth->site];
        if (source) {
            /* The odds of a miss go with the size, whatever this row's rate is. */
            double size = source->block_size;
            row->probability = row->block_size > 0 && size > 0
                                   ? -expm1(log1p(-row->probability) * size / row->block_size)
                                   : 1;
            row->block_size = size;
        }
    }
    keyed_free(&keys);
    free(births.items);
    free(sources);
}

void row_facts_add(struct view *view) {
    const struct profile *profile = view->profile;
    struct heap_facts facts = {{{profile_find_type(profile, sample_type_name(SAMPLE_ALLOC_OBJECTS)),
                                 profile_find_type(profile, sample_type_name(SAMPLE_ALLOC_SPACE))},
                                {profile_find_type(profile, sample_type_name(SAMPLE_INUSE_OBJECTS)),
                                 profile_find_type(profile, sample_type_name(SAMPLE_INUSE_SPACE))}},
                               .period = profile_rate(profile),
                               .knows_mappings = profile_knows_mappings(profile),
                               .mapped = profile_find_type(profile, SAMPLE_MAPPED_SPACE)};
    for (size_t i = 0; i < LABEL_COUNT; i++) {
        facts.labels[i] = string_pool_find(&profile->strings, LABELS[i].type);
    }
    bool has_births = false;
    FOR_EACH (row, view->rows) {
        describe_blocks(profile, &facts, &profile->samples.items[view_sample_of(view, row)], row);
        has_births |= row->born >= 0;
    }
    add_threads(view);
    if (has_births) {
        give_births_their_sizes(view);
    }
}
