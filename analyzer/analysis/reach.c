#include "analysis/reach.h"

#include "base/text.h"

#include <string.h>

/* A chain of lost blocks that hold each other is followed through this many rows. */
#define LONGEST_CHAIN 64
#define NO_ROW SIZE_MAX

struct reading {
    const struct view *view;
    const struct blame *blames;
    const bool *suppressed;
    size_t *row_of_sample;
    VECTOR(const char *) roots;
};

/* A profile lists its roots in order. */
static void read_roots(struct reading *reading) {
    FOR_EACH (comment, reading->view->profile->comments) {
        const char *rest = text_after_prefix(*comment, "#" FACT_ROOT_PREFIX);
        uint64_t number;
        if (rest && text_read_decimal(&rest, &number) && *rest == '=' &&
            number == reading->roots.count) {
            VECTOR_PUSH(reading->roots,
                        string_pool_add(reading->view->strings, temp_printable(rest + 1)));
        }
    }
}

/* Returns the sample whose blocks hold those of this note, or NO_ROW. */
static size_t way_after(const struct profile *profile, const struct note *note,
                        const struct note *end) {
    bool has_way = note + 1 < end && note[1].kind == NOTE_BY_WAY_OF &&
                   (uint64_t)note[1].value < profile->samples.count;
    return has_way ? (size_t)note[1].value : NO_ROW;
}

static size_t lost_holder_of(const struct profile *profile, size_t index) {
    const struct sample *sample = &profile->samples.items[index];
    for (uint32_t i = 0; i < sample->note_count; i++) {
        const struct note *notes = profile->notes.items + sample->first_note;
        if (notes[i].kind == NOTE_INDIRECT) {
            return way_after(profile, &notes[i], notes + sample->note_count);
        }
    }
    return NO_ROW;
}

static bool is_held_by_suppressed(const struct reading *reading, size_t sample) {
    const struct view *view = reading->view;
    for (int step = 0; sample != NO_ROW && step < LONGEST_CHAIN; step++) {
        size_t row = reading->row_of_sample[sample];
        if (row != NO_ROW ? reading->suppressed[row]
                          : view->suppressed_samples && view->suppressed_samples[sample]) {
            return true;
        }
        sample = lost_holder_of(view->profile, sample);
    }
    return false;
}

static const char *function_of(const struct reading *reading, size_t sample) {
    size_t row = sample != NO_ROW ? reading->row_of_sample[sample] : NO_ROW;
    return row != NO_ROW ? reading->blames[row].where.function : NULL;
}

static void add_holder(struct reach *reach, struct holder holder) {
    size_t place = 0;
    while (place + 1 < REACH_MOST_HOLDERS && reach->holders[place].root &&
           reach->holders[place].root != holder.root) {
        place++;
    }
    const struct holder *present = &reach->holders[place];
    if (present->root == holder.root) {
        holder.by_way_of = present->bytes >= holder.bytes ? present->by_way_of : holder.by_way_of;
        holder.bytes = SUM(holder.bytes, present->bytes);
    } else if (present->root && present->bytes >= holder.bytes) {
        return;
    }
    for (; place > 0 && reach->holders[place - 1].bytes < holder.bytes; place--) {
        reach->holders[place] = reach->holders[place - 1];
    }
    reach->holders[place] = holder;
}

static struct estimate estimate_of_amount(const struct row *row, int64_t amount,
                                          bool counts_objects) {
    struct row part = *row;
    part.values = &amount;
    return estimate_of_row(&part, (struct measure){0, counts_objects, true, -1});
}

static struct reach reach_of_row(const struct reading *reading, const struct row *row,
                                 int64_t bytes, int64_t objects) {
    struct reach reach = {.is_known = true};
    for (uint32_t i = 0; i < row->note_count; i++) {
        const struct note *note = &row->notes[i];
        size_t way = way_after(reading->view->profile, note, row->notes + row->note_count);
        if (note->kind == NOTE_INDIRECT && is_held_by_suppressed(reading, way)) {
            bytes = SUM(bytes, -(uint64_t)note->value);
            objects = SUM(objects, -(int64_t)note->index);
        } else if (note->kind == NOTE_INDIRECT) {
            reach.lost_holder = (struct holder){NULL, function_of(reading, way), note->value};
            reach.indirect_objects = note->index;
        } else if (note->kind == NOTE_HELD && note->index < reading->roots.count) {
            add_holder(&reach, (struct holder){reading->roots.items[note->index],
                                               function_of(reading, way), note->value});
        }
    }
    reach.bytes = estimate_of_amount(row, bytes, false);
    reach.objects = estimate_of_amount(row, objects, true);
    return reach;
}

static int64_t sum_of_type(const struct profile *profile, int index) {
    int64_t sum = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        sum = SUM(sum, profile->values.items[i * profile->types.count + (size_t)index]);
    }
    return sum;
}

/* The rows are estimates, so what they leave out may be more than the whole. */
static int64_t rest_of(const struct profile *profile, const char *fact, int64_t left_out) {
    int64_t rest = SUM(profile_number_fact(profile, fact), -(uint64_t)left_out);
    return rest > 0 ? rest : 0;
}

static void add_totals(struct scan_totals *totals, const struct profile *profile,
                       int64_t bytes_left_out, int64_t objects_left_out) {
    totals->scanned++;
    totals->bytes = SUM(totals->bytes, rest_of(profile, FACT_UNREACHABLE_BYTES, bytes_left_out));
    totals->objects =
        SUM(totals->objects, rest_of(profile, FACT_UNREACHABLE_OBJECTS, objects_left_out));
    totals->heap_bytes = SUM(totals->heap_bytes, rest_of(profile, FACT_HEAP_BYTES, 0));
    totals->heap_objects = SUM(totals->heap_objects, rest_of(profile, FACT_HEAP_OBJECTS, 0));
    /* Small blocks are the least often sampled, so their error is the most that it can be. */
    struct row small = {.block_size = 1,
                        .probability =
                            1 / (double)(profile_rate(profile) > 1 ? profile_rate(profile) : 1)};
    struct estimate left_out = estimate_of_amount(&small, bytes_left_out, false);
    estimate_add(&totals->left_out, &left_out);
}

struct reach *reach_of_rows(const struct view *view, const struct blame *blames,
                            const bool *suppressed, struct scan_totals *totals) {
    const struct profile *profile = view->profile;
    const char *scan = profile_fact(profile, FACT_SCAN);
    int bytes_type = profile_find_type(profile, SAMPLE_UNREACHABLE_SPACE);
    int objects_type = profile_find_type(profile, SAMPLE_UNREACHABLE_OBJECTS);
    totals->lacks_stacks |= scan && profile_number_fact(profile, FACT_STARTED) < 0;
    if (!scan || bytes_type < 0 || objects_type < 0) {
        totals->is_unknown |= scan != NULL;
        totals->unscanned += scan == NULL;
        return NULL;
    }
    struct reading reading = {view, blames, suppressed, NEW(size_t, profile->samples.count)};
    memset(reading.row_of_sample, 0xff, profile->samples.count * sizeof *reading.row_of_sample);
    for (size_t i = 0; i < view->rows.count; i++) {
        reading.row_of_sample[view_sample_of(view, &view->rows.items[i])] = i;
    }
    read_roots(&reading);
    struct reach *reaches = NEW(struct reach, view->rows.count);
    int64_t bytes_left_out = sum_of_type(profile, bytes_type);
    int64_t objects_left_out = sum_of_type(profile, objects_type);
    for (size_t i = 0; i < view->rows.count; i++) {
        const struct row *row = &view->rows.items[i];
        if (!suppressed[i]) {
            reaches[i] =
                reach_of_row(&reading, row, row->values[bytes_type], row->values[objects_type]);
            bytes_left_out = SUM(bytes_left_out, -(uint64_t)reaches[i].bytes.value);
            objects_left_out = SUM(objects_left_out, -(uint64_t)reaches[i].objects.value);
        }
    }
    totals->is_lower_bound |= strcmp(scan, SCAN_COMPLETE) != 0;
    add_totals(totals, profile, bytes_left_out, objects_left_out);
    free(reading.row_of_sample);
    free(reading.roots.items);
    return reaches;
}

void reach_add(struct reach *sum, const struct reach *part) {
    sum->is_known |= part->is_known;
    estimate_add(&sum->bytes, &part->bytes);
    estimate_add(&sum->objects, &part->objects);
    if (part->lost_holder.bytes > sum->lost_holder.bytes) {
        sum->lost_holder.by_way_of = part->lost_holder.by_way_of;
    }
    sum->lost_holder.bytes = SUM(sum->lost_holder.bytes, part->lost_holder.bytes);
    sum->indirect_objects = SUM(sum->indirect_objects, part->indirect_objects);
    for (size_t i = 0; i < REACH_MOST_HOLDERS && part->holders[i].root; i++) {
        add_holder(sum, part->holders[i]);
    }
}
