#include "scan/findings.h"

#include "model/parts.h"
#include "model/root.h"
#include "support/error.h"
#include "support/format.h"

#include <string.h>

#define MOST_ROOTS_OF_A_ROW 4
#define LOST PROFILE_NONE

/* The blocks of one row that are reached in one way. */
struct share {
    uint32_t row, root, by_way_of;
    uint64_t objects, bytes;
};

typedef VECTOR(struct share) share_vector;

/* A profile lists only the roots that its rows refer to. */
struct root_list {
    const struct roots *roots;
    struct keyed listed;
};

static uint32_t list_root(struct root_list *list, struct profile *profile, uint32_t root) {
    uint32_t count = list->listed.count;
    uint32_t number = keyed_add(&list->listed, &root, sizeof root);
    if (number == count) {
        VECTOR_PUSH(profile->comments,
                    profile_own_string(profile, temp_format("#" FACT_ROOT_PREFIX "%u=%s", number,
                                                            list->roots->facts.items[root])));
    }
    return number;
}

static int by_way(const void *one, const void *other) {
    const struct share *first = one;
    const struct share *second = other;
    return first->row != second->row     ? COMPARE(first->row, second->row)
           : first->root != second->root ? COMPARE(first->root, second->root)
                                         : COMPARE(second->bytes, first->bytes);
}

static int by_row_and_size(const void *one, const void *other) {
    const struct share *first = one;
    const struct share *second = other;
    return first->row != second->row       ? COMPARE(first->row, second->row)
           : first->bytes != second->bytes ? COMPARE(second->bytes, first->bytes)
                                           : COMPARE(first->root, second->root);
}

/* Returns a share for each root of each row, with the way that most of it takes. Blocks that are
 * lost indirectly count as having a root of their own. */
static share_vector find_shares(const struct samples *samples) {
    share_vector shares = {0};
    struct keyed numbers = {0};
    FOR_EACH (sample, samples->blocks) {
        if (sample->fate == SAMPLE_HELD || sample->fate == SAMPLE_LOST_INDIRECTLY) {
            const uint32_t key[] = {sample->row, sample->fate == SAMPLE_HELD ? sample->root : LOST,
                                    sample->by_way_of};
            uint32_t number = keyed_add(&numbers, key, sizeof key);
            VECTOR_EXTEND(shares, (size_t)number + 1);
            struct share *share = &shares.items[number];
            *share = (struct share){key[0], key[1], key[2], share->objects, share->bytes};
            share->objects += sample->entry.objects;
            share->bytes += sample->entry.bytes;
        }
    }
    keyed_free(&numbers);
    VECTOR_SORT(shares, by_way);
    size_t kept = 0;
    FOR_EACH (share, shares) {
        struct share *last = kept > 0 ? &shares.items[kept - 1] : NULL;
        if (last && last->row == share->row && last->root == share->root) {
            last->objects += share->objects;
            last->bytes += share->bytes;
        } else {
            shares.items[kept++] = *share;
        }
    }
    shares.count = kept;
    VECTOR_SORT(shares, by_row_and_size);
    return shares;
}

/* They go straight after the usual types, and before any other. */
static void add_unreachable_types(struct profile *profile) {
    const struct value_type added[] = {
        {SAMPLE_UNREACHABLE_OBJECTS, SAMPLE_TYPES[SAMPLE_INUSE_OBJECTS].unit},
        {SAMPLE_UNREACHABLE_SPACE, SAMPLE_TYPES[SAMPLE_INUSE_SPACE].unit}};
    size_t before = profile->types.count;
    size_t later = before - SAMPLE_TYPE_COUNT;
    VECTOR_EXTEND(profile->types, before + COUNT_OF(added));
    struct value_type *types = profile->types.items + SAMPLE_TYPE_COUNT;
    memmove(types + COUNT_OF(added), types, later * sizeof *types);
    for (size_t i = 0; i < COUNT_OF(added); i++) {
        types[i] = profile_own_type(profile, added[i]);
    }
    VECTOR_EXTEND(profile->values, profile->samples.count * profile->types.count);
    for (size_t i = profile->samples.count; i-- > 0;) {
        int64_t row[PROFILE_MOST_TYPES] = {0};
        const int64_t *old = profile->values.items + i * before;
        memcpy(row, old, SAMPLE_TYPE_COUNT * sizeof *row);
        memcpy(row + SAMPLE_TYPE_COUNT + COUNT_OF(added), old + SAMPLE_TYPE_COUNT,
               later * sizeof *row);
        memcpy(profile->values.items + i * profile->types.count, row,
               profile->types.count * sizeof *row);
    }
}

static void count_unreachable(struct profile *profile, size_t sample, uint64_t objects,
                              uint64_t bytes) {
    int64_t *values = profile->values.items + sample * profile->types.count + SAMPLE_TYPE_COUNT;
    values[0] += (int64_t)objects;
    values[1] += (int64_t)bytes;
}

/* A row's notes lie together, so those that it has are moved to the end first. */
void findings_add_note(struct profile *profile, struct sample *sample, struct note note) {
    if (sample->first_note + sample->note_count != profile->notes.count) {
        uint32_t first = sample->first_note;
        sample->first_note = (uint32_t)profile->notes.count;
        for (uint32_t i = 0; i < sample->note_count; i++) {
            VECTOR_PUSH(profile->notes, profile->notes.items[first + i]);
        }
    }
    VECTOR_PUSH(profile->notes, note);
    sample->note_count++;
}

static struct note indirect_note(uint64_t objects, uint64_t bytes) {
    uint32_t most = UINT32_MAX >> NOTE_KIND_BITS;
    return (struct note){NOTE_INDIRECT, objects < most ? (uint32_t)objects : most, (int64_t)bytes};
}

static bool is_birth(const struct profile *profile, const struct sample *sample) {
    return sample->label_count > 0 &&
           strcmp(profile->labels.items[sample->first_label + sample->label_count - 1].key,
                  LABELS[LABEL_BORN].type) == 0;
}

static void add_shares(struct profile *profile, const share_vector *shares, const uint32_t *rows,
                       const struct roots *roots) {
    struct root_list list = {roots};
    size_t listed = 0;
    FOR_EACH (share, *shares) {
        listed = share > shares->items && share[-1].row == share->row ? listed : 0;
        struct sample *sample = &profile->samples.items[rows[share->row]];
        if (share->root == LOST) {
            findings_add_note(profile, sample, indirect_note(share->objects, share->bytes));
        } else if (listed++ < MOST_ROOTS_OF_A_ROW) {
            findings_add_note(profile, sample,
                              (struct note){NOTE_HELD, list_root(&list, profile, share->root),
                                            (int64_t)share->bytes});
        } else {
            continue;
        }
        if (share->by_way_of != PROFILE_NONE) {
            findings_add_note(profile, sample,
                              (struct note){NOTE_BY_WAY_OF, 0, rows[share->by_way_of]});
        }
    }
    keyed_free(&list.listed);
}

row_vector findings_list_rows(const struct profile *profile) {
    row_vector rows = {0};
    FOR_EACH (sample, profile->samples) {
        if (!is_birth(profile, sample)) {
            VECTOR_PUSH(rows, (uint32_t)(sample - profile->samples.items));
        }
    }
    return rows;
}

bool findings_add_to_rows(struct profile *profile, const struct samples *samples,
                          const struct roots *roots) {
    row_vector rows = findings_list_rows(profile);
    bool fits = rows.count == samples->row_count || FAIL("its ledger is damaged");
    if (fits) {
        add_unreachable_types(profile);
    }
    if (fits && rows.items) {
        FOR_EACH (sample, samples->blocks) {
            if (sample->fate == SAMPLE_LOST_DIRECTLY || sample->fate == SAMPLE_LOST_INDIRECTLY) {
                count_unreachable(profile, rows.items[sample->row], sample->entry.objects,
                                  sample->entry.bytes);
            }
        }
        share_vector shares = find_shares(samples);
        add_shares(profile, &shares, rows.items, roots);
        free(shares.items);
    }
    free(rows.items);
    return fits;
}

const char *findings_name_size(unsigned size_class) {
    return temp_format("[blocks of up to %s]", format_bytes((double)(UINT64_C(1) << size_class)));
}

static uint32_t add_frame(struct profile_sink *sink, const struct profile *profile,
                          const char *name) {
    const struct line line = {name, name, ""};
    sink->add_location(sink, &(struct sink_location){0, PROFILE_NONE, 1, &line});
    return (uint32_t)profile->locations.count - 1;
}

static struct sample *add_row(struct profile_sink *sink, struct profile *profile, uint32_t caller,
                              unsigned size_class, struct block_tally tally) {
    int64_t values[PROFILE_MOST_TYPES] = {[SAMPLE_INUSE_OBJECTS] = (int64_t)tally.objects,
                                          [SAMPLE_INUSE_SPACE] = (int64_t)tally.bytes};
    const struct value_type *size = &LABELS[LABEL_SIZE_CLASS];
    const struct label label = {size->type, "", size->unit, INT64_C(1) << size_class};
    sink->add_sample(sink, &(struct sink_sample){(const uint32_t[]){size_class, caller}, values,
                                                 &label, NULL, 2, 1});
    return &profile->samples.items[profile->samples.count - 1];
}

void findings_add_without_stacks(struct profile *profile, const struct marker *marker,
                                 const struct roots *roots) {
    add_unreachable_types(profile);
    struct profile_filler filler = parts_filler(profile);
    struct profile_sink *sink = &filler.sink;
    for (unsigned i = 0; i < MARKER_SIZE_CLASSES; i++) {
        add_frame(sink, profile, findings_name_size(i));
    }
    uint32_t lost = add_frame(sink, profile, "[unreachable]");
    for (unsigned i = 0; i < MARKER_SIZE_CLASSES; i++) {
        struct block_tally direct = marker->lost_directly.classes[i];
        struct block_tally indirect = marker->lost_indirectly.classes[i];
        struct block_tally both = {direct.objects + indirect.objects,
                                   direct.bytes + indirect.bytes};
        if (both.objects > 0) {
            findings_add_note(profile, add_row(sink, profile, lost, i, both),
                              indirect_note(indirect.objects, indirect.bytes));
            count_unreachable(profile, profile->samples.count - 1, both.objects, both.bytes);
        }
    }
    struct root_list list = {roots};
    for (uint32_t root = 0; root < marker->held_by_root.count; root++) {
        const struct size_tallies *tallies = marker->held_by_root.items[root];
        uint32_t holder =
            tallies ? add_frame(sink, profile,
                                temp_format("[%s]", root_describe(roots->facts.items[root])))
                    : 0;
        for (unsigned i = 0; tallies && i < MARKER_SIZE_CLASSES; i++) {
            if (tallies->classes[i].objects > 0) {
                findings_add_note(profile, add_row(sink, profile, holder, i, tallies->classes[i]),
                                  (struct note){NOTE_HELD, list_root(&list, profile, root),
                                                (int64_t)tallies->classes[i].bytes});
            }
        }
    }
    keyed_free(&list.listed);
}
