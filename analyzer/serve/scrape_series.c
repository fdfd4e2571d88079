#include "serve/scrape_series.h"

#include "base/hash.h"
#include "model/merge.h"
#include "serve/scrape_form.h"
#include "serve/scrape_limits.h"

#include <math.h>
#include <string.h>

#define REST_NAME "[other stacks]"
/* Up to the first share of the limits, any row is listed. Up to the second, only one that has
 * earned it. What is left always goes to the rows that have most live. */
#define OPEN_SHARE 0.5
#define LISTED_SHARE 0.75

/* The cumulative sample types come first. */
enum { CUMULATIVE_TYPES = SAMPLE_ALLOC_SPACE + 1 };

/* In each scrape, a row's allocations = what its own row shows + `in_rest`. */
struct row_record {
    bool is_listed;
    int64_t in_rest[CUMULATIVE_TYPES];
};

struct candidate {
    uint32_t row, record;
    double allocated, live; /* its shares of all rows' */
    bool is_shown;
};

struct selection {
    struct profile *profile;
    struct scrape_series *series;
    struct scrape_account account;
    VECTOR(struct candidate) candidates;
    VECTOR(struct candidate) shown; /* in the order in which the account took them */
};

static int64_t *values_of(const struct profile *profile, size_t row) {
    return profile->values.items + row * profile->types.count;
}

static struct row_record *record_of(const struct selection *selection,
                                    const struct candidate *candidate) {
    return &selection->series->records.items[candidate->record];
}

/* Two programs that are not position-independent can have the same addresses, so the mapping is
 * part of a location's id. */
static uint64_t *identify_locations(const struct profile *profile) {
    uint64_t *ids = NEW(uint64_t, profile->locations.count);
    for (size_t i = 0; i < profile->locations.count; i++) {
        const struct location *location = &profile->locations.items[i];
        uint64_t mapping =
            location->mapping == PROFILE_NONE
                ? 0
                : merge_mapping_identity(&profile->mappings.items[location->mapping]);
        ids[i] = hash_combine(mapping, location->address);
    }
    return ids;
}

static uint64_t identify_row(const struct profile *profile, const struct sample *row,
                             const uint64_t *location_ids) {
    uint64_t id = row->depth;
    for (uint32_t i = 0; i < row->depth; i++) {
        id = hash_combine(id, location_ids[profile->stacks.items[row->first_location + i]]);
    }
    for (uint32_t i = 0; i < row->label_count; i++) {
        const struct label *label = &profile->labels.items[row->first_label + i];
        id = hash_bytes(id, label->key, strlen(label->key));
        id =
            hash_combine(hash_bytes(id, label->text, strlen(label->text)), (uint64_t)label->number);
    }
    return id;
}

/* Returns the mean of a row's shares of two totals. */
static double share_of(const int64_t *values, const double *totals, enum sample_type objects,
                       enum sample_type space) {
    return (fabs((double)values[objects]) / fmax(totals[objects], 1) +
            fabs((double)values[space]) / fmax(totals[space], 1)) /
           2;
}

static void list_candidates(struct selection *selection) {
    const struct profile *profile = selection->profile;
    struct scrape_series *series = selection->series;
    double totals[SAMPLE_TYPES_SCRAPED] = {0};
    for (size_t i = 0; i < profile->values.count; i++) {
        totals[i % profile->types.count] += fabs((double)profile->values.items[i]);
    }
    uint64_t *location_ids = identify_locations(profile);
    for (uint32_t row = 0; row < profile->samples.count; row++) {
        uint64_t id = identify_row(profile, &profile->samples.items[row], location_ids);
        int64_t values[SAMPLE_TYPES_SCRAPED] = {0};
        memcpy(values, values_of(profile, row), profile->types.count * sizeof *values);
        VECTOR_PUSH(selection->candidates,
                    {row, keyed_add(&series->row_ids, &id, sizeof id),
                     share_of(values, totals, SAMPLE_ALLOC_OBJECTS, SAMPLE_ALLOC_SPACE),
                     share_of(values, totals, SAMPLE_INUSE_OBJECTS, SAMPLE_INUSE_SPACE)});
    }
    VECTOR_EXTEND(series->records, series->row_ids.count);
    free(location_ids);
}

static int larger_first(double one, double other, const struct candidate *first,
                        const struct candidate *second) {
    return one != other ? COMPARE(other, one) : COMPARE(first->record, second->record);
}

static int most_allocated_first(const void *one, const void *other) {
    const struct candidate *first = one;
    const struct candidate *second = other;
    return larger_first(first->allocated, second->allocated, first, second);
}

static int most_live_first(const void *one, const void *other) {
    const struct candidate *first = one;
    const struct candidate *second = other;
    return larger_first(first->live, second->live, first, second);
}

static int largest_first(const void *one, const void *other) {
    const struct candidate *first = one;
    const struct candidate *second = other;
    return larger_first(fmax(first->allocated, first->live), fmax(second->allocated, second->live),
                        first, second);
}

static bool show(struct selection *selection, struct candidate *candidate, double share) {
    const struct sample *row = &selection->profile->samples.items[candidate->row];
    candidate->is_shown = scrape_account_add(&selection->account, row, share);
    if (candidate->is_shown) {
        VECTOR_PUSH(selection->shown, *candidate);
    }
    return candidate->is_shown;
}

/* A row must have as large a share of all allocations as it would take of the room that is left.
 * So the bar rises as the room fills, and there is still some for a busy row that comes late. */
static double share_earned(const struct selection *selection, const struct candidate *candidate) {
    double used = scrape_account_used(&selection->account);
    return fmax(OPEN_SHARE, used + (LISTED_SHARE - used) * candidate->allocated);
}

static void select_in_series(struct selection *selection) {
    VECTOR_SORT(selection->candidates, most_allocated_first);
    FOR_EACH (candidate, selection->candidates) {
        /* The last quarter has room for all their values to grow. Only source lines that were found
         * since they were listed could make them too large. */
        struct row_record *record = record_of(selection, candidate);
        record->is_listed = record->is_listed && show(selection, candidate, 1);
    }
    FOR_EACH (candidate, selection->candidates) {
        if (!candidate->is_shown) {
            record_of(selection, candidate)->is_listed =
                show(selection, candidate, share_earned(selection, candidate));
        }
    }
    VECTOR_SORT(selection->candidates, most_live_first);
    FOR_EACH (candidate, selection->candidates) {
        if (!candidate->is_shown && candidate->live > 0) {
            show(selection, candidate, 1);
        }
    }
}

static void select_largest(struct selection *selection) {
    VECTOR_SORT(selection->candidates, largest_first);
    FOR_EACH (candidate, selection->candidates) {
        record_of(selection, candidate)->is_listed = show(selection, candidate, 1);
    }
}

/* Takes what belongs to the rest out of a row's values. Returns whether there was any. */
static bool move_to_rest(struct selection *selection, const struct candidate *candidate,
                         int64_t *rest) {
    int64_t *values = values_of(selection->profile, candidate->row);
    struct row_record *record = record_of(selection, candidate);
    bool any = false;
    for (size_t type = 0; type < selection->profile->types.count; type++) {
        int64_t moved = candidate->is_shown ? 0 : values[type];
        if (type < CUMULATIVE_TYPES) {
            /* A process that was picked by its pid starts again from nothing in an exec. */
            bool has_fallen = record->in_rest[type] > 0 && record->in_rest[type] > values[type];
            moved = record->in_rest[type] =
                record->is_listed && !has_fallen ? record->in_rest[type] : values[type];
        }
        values[type] -= moved;
        rest[type] = (int64_t)((uint64_t)rest[type] + (uint64_t)moved);
        any |= moved != 0;
    }
    return any;
}

static void add_rest(struct profile *profile, const int64_t *rest, size_t merged_rows) {
    VECTOR_PUSH(profile->samples, {(uint32_t)profile->stacks.count, 1});
    VECTOR_PUSH(profile->stacks, scrape_form_add_marker(profile, REST_NAME));
    for (size_t type = 0; type < profile->types.count; type++) {
        VECTOR_PUSH(profile->values, rest[type]);
    }
    const char *comment =
        temp_format(WARNING_PREFIX "%zu rows count wholly or partly under " REST_NAME
                                   ", to fit scrapers' limits. Ask with ?full=1 for all of them.",
                    merged_rows);
    /* It goes first, as a sum keeps only so many warnings. */
    VECTOR_PUSH(profile->comments, comment);
    const char **comments = profile->comments.items;
    memmove(comments + 1, comments, (profile->comments.count - 1) * sizeof *comments);
    comments[0] = profile_own_string(profile, comment);
}

static void keep_only_shown(struct selection *selection) {
    struct profile *profile = selection->profile;
    __typeof__(profile->samples) rows = {0};
    __typeof__(profile->values) values = {0};
    FOR_EACH (candidate, selection->shown) {
        VECTOR_PUSH(rows, profile->samples.items[candidate->row]);
        for (size_t type = 0; type < profile->types.count; type++) {
            VECTOR_PUSH(values, values_of(profile, candidate->row)[type]);
        }
    }
    free(profile->samples.items);
    free(profile->values.items);
    profile->samples = rows;
    profile->values = values;
}

struct profile *scrape_series_next(struct scrape_series *series, struct profile *profile) {
    struct scrape_series alone = {0};
    profile = scrape_form_cut_stacks(profile);
    struct selection selection = {profile, series ? series : &alone};
    scrape_account_open(&selection.account, profile);
    list_candidates(&selection);
    (series ? select_in_series : select_largest)(&selection);
    int64_t rest[SAMPLE_TYPES_SCRAPED] = {0};
    size_t merged_rows = 0;
    FOR_EACH (candidate, selection.candidates) {
        merged_rows += move_to_rest(&selection, candidate, rest);
    }
    keep_only_shown(&selection);
    if (merged_rows > 0) {
        add_rest(profile, rest, merged_rows);
    }
    scrape_account_close(&selection.account);
    free(selection.candidates.items);
    free(selection.shown.items);
    scrape_series_free(&alone);
    return scrape_form_compact(profile);
}

void scrape_series_free(struct scrape_series *series) {
    keyed_free(&series->row_ids);
    free(series->records.items);
}
