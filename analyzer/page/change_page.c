#include "page/change_page.h"

#include "page/markup.h"
#include "page/page_table.h"
#include "render/cells.h"
#include "render/tables.h"
#include "support/format.h"

#include <math.h>
#include <string.h>

struct changes {
    struct value_type types[PROFILE_MOST_TYPES];
    struct flame flame;
    struct remarks remarks;
    /* A pair has the first, and dumps of changes have the rest. */
    struct diff diffs[PROFILE_MOST_TYPES];
    struct top tops[PROFILE_MOST_TYPES];
    double seconds;
    int64_t rate;
};

static void write_diff(struct page *page, const struct diff *diff) {
    struct prose prose = page_table_prose(page);
    tables_sum_up_diff(&prose, diff);
    struct table table = tables_of_diff(diff, SIZE_MAX);
    page_table_write(page, table, "Changes by function", diff->type.type);
}

static struct cell cell_of_change(const struct estimate *estimate, const char *unit) {
    double value = (double)estimate->value;
    return (struct cell){format_change(value, unit), value,
                         value > 0   ? STYLE_BAD
                         : value < 0 ? STYLE_GOOD
                                     : STYLE_FAINT};
}

static void write_top(struct page *page, const struct changes *changes, const struct top *top) {
    const char *unit = top->type.unit;
    fprintf(page->out, "<h3>%s: a change of %s%s</h3>\n",
            markup_text(temp_printable(top->type.type)),
            format_change((double)top->total.value, unit),
            changes->seconds > 0 ? temp_format(" in %s", format_seconds(changes->seconds)) : "");
    markup_paragraph(page->out, STYLE_FAINT, "These are changes, and not sizes.%s",
                     changes->rate > 1
                         ? temp_format(" One sample stands for about %s, so a change of a few "
                                       "times that may be chance.",
                                       format_bytes((double)changes->rate))
                         : "");
    struct table table = {.columns = {{"change"}, {"with callees"}, {"function", .is_text = true}}};
    FOR_EACH (entry, top->entries) {
        VECTOR_PUSH(table.rows,
                    {.cells = {cell_of_change(&entry->flat, unit),
                               cell_of_change(&entry->cum, unit), cells_frame(&entry->where)}});
    }
    page_table_write(page, table, "Changes by function", NULL);
}

static void write_main(struct page *page, const void *context) {
    const struct changes *changes = context;
    page_write_remarks(page, &changes->remarks);
    page_begin_section(page, "changes", "What changed");
    page_write_type_buttons(page);
    for (uint32_t i = 0; i < changes->flame.type_count; i++) {
        page_begin_type(page, i);
        if (changes->flame.kind == FLAME_OF_PAIR) {
            write_diff(page, &changes->diffs[i]);
        } else {
            write_top(page, changes, &changes->tops[i]);
        }
        page_end_type(page);
    }
    page_end_section(page);
    page_begin_section(page, "flames", "Flame graph of the changes");
    page_write_type_buttons(page);
    page_write_flame(page);
    page_end_section(page);
}

/* Keeps the types that every dump has, in one unit. */
static void begin(struct changes *changes, const struct dataset *dataset, enum flame_kind kind) {
    uint32_t count = dataset_list_types(dataset, changes->types);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        bool is_common = true;
        FOR_EACH (dump, dataset->dumps) {
            const struct value_type *type = dump_type_named(dump, changes->types[i].type);
            is_common &= type && strcmp(type->unit, changes->types[i].unit) == 0;
        }
        changes->types[kept] = changes->types[i];
        kept += is_common;
    }
    changes->flame = (struct flame){changes->types, kept, kind};
}

static void finish(FILE *out, struct changes *changes, const struct dataset *dataset,
                   const char *title, const struct page_options *options) {
    struct page page = {out, options, &changes->flame, dataset->type.type,
                        dataset_latest_time(dataset)};
    page_write(&page, title, write_main, changes);
    for (uint32_t i = 0; i < changes->flame.type_count; i++) {
        free(changes->diffs[i].sites.items);
        free(changes->tops[i].entries.items);
    }
    flame_free(&changes->flame);
    remarks_free(&changes->remarks);
}

static const char *describe(const struct series *process) {
    const struct dump *facts = series_facts(process);
    const char *text = tables_describe(&(series_vector){(struct series *)process, 1, 1});
    return facts->command ? temp_format("%s (%s)", facts->title, text) : text;
}

void change_page_write_pair(FILE *out, const struct dataset *dataset, const struct series *old,
                            const struct series *new, bool normalize,
                            const struct page_options *options) {
    struct changes changes = {0};
    begin(&changes, dataset, FLAME_OF_PAIR);
    const struct view *views[] = {series_latest(old), series_latest(new)};
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        flame_add(&changes.flame, views[i], i == 0);
        remarks_add(&changes.remarks, views[i]->profile);
    }
    flame_finish(&changes.flame);
    for (uint32_t i = 0; i < changes.flame.type_count; i++) {
        changes.diffs[i] =
            diff_compute(views[0], views[1], changes.types[i], &dataset->wrappers, normalize);
        flame_scale_base(&changes.flame, i, changes.diffs[i].scale);
    }
    finish(out, &changes, dataset, temp_format("from %s to %s", describe(old), describe(new)),
           options);
}

static void add_dump(struct changes *changes, const struct series *alone) {
    const struct view *view = series_latest(alone);
    flame_add(&changes->flame, view, false);
    remarks_add(&changes->remarks, view->profile);
    for (uint32_t i = 0; i < changes->flame.type_count; i++) {
        top_add(&changes->tops[i], alone);
    }
    changes->seconds += fmax(0, (double)view->profile->header.duration / 1e9);
    changes->rate = alone->dumps->rate > changes->rate ? alone->dumps->rate : changes->rate;
}

void change_page_write_changes(FILE *out, const struct dataset *dataset,
                               const struct page_options *options) {
    struct changes changes = {0};
    begin(&changes, dataset, FLAME_OF_CHANGES);
    for (uint32_t i = 0; i < changes.flame.type_count; i++) {
        changes.tops[i] = top_begin(changes.types[i], GRAIN_FUNCTION);
    }
    FOR_EACH (process, dataset->processes) {
        for (size_t i = 0; i < process->count; i++) {
            add_dump(&changes, &(struct series){process->dumps + i, 1, process->loader});
        }
    }
    flame_finish(&changes.flame);
    for (uint32_t i = 0; i < changes.flame.type_count; i++) {
        top_finish(&changes.tops[i], false);
    }
    finish(out, &changes, dataset,
           temp_format("changes in %s", tables_describe(&dataset->processes)), options);
}
