#include "analysis/top.h"

#include <math.h>

struct top top_begin(struct value_type type, enum grain grain) {
    return (struct top){.type = type, .grain = grain, .grouping.grain = grain};
}

static void add_by_thread(struct top *top, const struct view *view) {
    struct measure measure = estimate_measure(view, top->type.type);
    FOR_EACH (row, view->rows) {
        struct estimate part = estimate_of_row(row, measure);
        uint32_t group = grouping_add_thread(&top->grouping, row);
        VECTOR_EXTEND(top->entries, (size_t)group + 1);
        estimate_add(&top->total, &part);
        estimate_add(&top->entries.items[group].flat, &part);
        estimate_add(&top->entries.items[group].cum, &part);
    }
}

void top_add(struct top *top, const struct series *process) {
    const struct view *view = series_latest(process);
    if (grouping_is_of_threads(top->grain)) {
        add_by_thread(top, view);
        return;
    }
    struct grouping *grouping = &top->grouping;
    uint32_t *groups = grouping_of_frames(grouping, view);
    VECTOR_EXTEND(top->entries, grouping->groups.count);
    /* A function that recurses counts once in each stack. */
    const struct row **last_row = NEW(const struct row *, grouping->groups.count);
    struct measure measure = estimate_measure(view, top->type.type);
    FOR_EACH (row, view->rows) {
        struct estimate part = estimate_of_row(row, measure);
        if (part.value == 0) {
            continue;
        }
        estimate_add(&top->total, &part);
        struct top_entry *leaf = &top->entries.items[groups[row->frames[0]]];
        estimate_add(&leaf->flat, &part);
        leaf->process = leaf->process ? leaf->process : process;
        for (uint32_t i = 0; i < row->depth; i++) {
            uint32_t group = groups[row->frames[i]];
            if (last_row[group] != row) {
                last_row[group] = row;
                estimate_add(&top->entries.items[group].cum, &part);
            }
        }
    }
    free(last_row);
    free(groups);
}

static int larger_first(const struct estimate *one, const struct estimate *other) {
    return COMPARE(fabs((double)other->value), fabs((double)one->value));
}

static int compare_entries(const struct top_entry *one, const struct top_entry *other,
                           bool by_cum) {
    int flat = larger_first(&one->flat, &other->flat);
    int cum = larger_first(&one->cum, &other->cum);
    int order = (by_cum && cum) || !flat ? cum : flat;
    return order ? order : grouping_compare(&one->where, &other->where);
}

static int flat_first(const void *one, const void *other) {
    return compare_entries(one, other, false);
}

static int cum_first(const void *one, const void *other) {
    return compare_entries(one, other, true);
}

void top_finish(struct top *top, bool by_cum) {
    size_t kept = 0;
    for (size_t i = 0; i < top->entries.count; i++) {
        struct top_entry entry = top->entries.items[i];
        entry.where = top->grouping.groups.items[i];
        if (entry.flat.value != 0 || entry.cum.value != 0) {
            top->entries.items[kept++] = entry;
        }
    }
    top->entries.count = kept;
    VECTOR_SORT(top->entries, by_cum ? cum_first : flat_first);
    grouping_free(&top->grouping);
}

struct top top_compute(const series_vector *processes, struct value_type type, enum grain grain,
                       bool by_cum) {
    struct top top = top_begin(type, grain);
    FOR_EACH (process, *processes) {
        top_add(&top, process);
    }
    top_finish(&top, by_cum);
    return top;
}
