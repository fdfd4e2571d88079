#include "analysis/account_sites.h"

static bool is_place(const struct view *view, const struct row *row) {
    const struct profile *profile = view->profile;
    const struct sample *sample = &profile->samples.items[view_sample_of(view, row)];
    return sample->label_count == 1 &&
           strcmp(profile->labels.items[sample->first_label].text, ACCOUNT_PLACE) == 0;
}

static int largest_first(const void *one, const void *other) {
    const struct account_site *first = one;
    const struct account_site *second = other;
    int order = COMPARE(second->bytes, first->bytes);
    order = order ? order : COMPARE(first->kind, second->kind);
    return order ? order : grouping_compare(&first->where, &second->where);
}

static void add_note(struct account_site *site, const struct note *note, struct example example) {
    if (note->index >= CHARGE_SAMPLES) {
        site->samples = SUM(site->samples, note->value);
        return;
    }
    site->bytes = SUM(site->bytes, note->value);
    if (note->value > site->example.value) {
        site->example = example;
        site->example.value = note->value;
    }
}

bool account_sites_find(struct statement *statement, const struct view *view,
                        const struct pattern *wrappers) {
    *statement = (struct statement){.profile = view->profile};
    if (!account_read(&statement->account, view->profile)) {
        return false;
    }
    struct grouping grouping = {GRAIN_LINE};
    struct keyed numbers = {0};
    struct blame *blames = blame_rows(view, wrappers);
    FOR_EACH (row, view->rows) {
        const struct blame *blame = &blames[row - view->rows.items];
        struct example example = {{view, row->frames, row->depth}, 0, blame->depth, blame->library};
        for (uint32_t i = 0; i < row->note_count; i++) {
            const struct note *note = &row->notes[i];
            uint32_t kind = note->index % CHARGE_SAMPLES;
            if (note->kind != NOTE_RESIDENT || kind >= CHARGE_KINDS ||
                note->index >= 2 * CHARGE_SAMPLES || note->value <= 0) {
                continue;
            }
            bool has_no_stack = is_place(view, row);
            const struct frame *where =
                has_no_stack ? &view->frames.items[row->frames[0]] : &blame->where;
            const uint32_t key[] = {kind, grouping_add(&grouping, where)};
            uint32_t number = keyed_add(&numbers, key, sizeof key);
            if (number == statement->sites.count) {
                VECTOR_PUSH(statement->sites, {kind, has_no_stack, *where, example});
            }
            add_note(&statement->sites.items[number], note, example);
        }
    }
    VECTOR_SORT(statement->sites, largest_first);
    free(blames);
    keyed_free(&numbers);
    grouping_free(&grouping);
    return true;
}
