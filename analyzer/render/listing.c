#include "render/listing.h"

#include "base/text.h"
#include "render/cells.h"
#include "support/format.h"

#include <inttypes.h>

#define CONTEXT_LINES 3

static void add_line(struct table *table, const struct source_file *source, int64_t number,
                     const struct top_entry *entry, const char *unit) {
    const struct cell empty = {EMPTY_STRING, 0, STYLE_PLAIN};
    struct table_row row = {.cells = {empty, empty, empty, empty, empty}};
    if (entry) {
        row.cells[0].text = format_value((double)entry->flat.value, unit);
        row.cells[1].text = format_value((double)entry->cum.value, unit);
        row.cells[2] = cells_interval(&entry->cum, unit);
    }
    row.cells[3] = (struct cell){temp_format("%" PRId64, number), 0, STYLE_FAINT};
    const char *text = source_line(source, number);
    if (text) {
        row.cells[4] = (struct cell){text, 0, entry ? STYLE_HEADING : STYLE_PLAIN};
    }
    VECTOR_PUSH(table->rows, row);
}

static void print_file(const struct top_entry *first, const struct top_entry *end, const char *unit,
                       struct sources *sources) {
    const char *path = first->where.file;
    if (!*path) {
        terminal_paragraph(
            STYLE_DOUBTFUL,
            "No source lines. Build with -g, or give the debug file with --debug-dir.");
        return;
    }
    struct source_file source = source_find(sources, path);
    terminal_paragraph(STYLE_FAINT, "%s%s", path,
                       source.path ? "" : " (not found: try --source-dir)");
    struct table table = {.columns = {{"flat"},
                                      {"cum"},
                                      {"95% interval", .optional = true},
                                      {"line"},
                                      {"source", .is_text = true}}};
    int64_t shown = 0;
    for (const struct top_entry *entry = first; entry < end; entry++) {
        int64_t line = entry->where.line;
        bool in_source = line > 0 && (size_t)line <= source.lines.count;
        for (int64_t number = shown + 1; in_source && number < line; number++) {
            if (number >= line - CONTEXT_LINES) {
                add_line(&table, &source, number, NULL, unit);
            }
        }
        add_line(&table, &source, line, entry, unit);
        int64_t next = entry + 1 < end ? entry[1].where.line : INT64_MAX;
        for (shown = in_source ? line : shown; in_source && shown < line + CONTEXT_LINES &&
                                               shown + 1 < next &&
                                               (size_t)shown < source.lines.count;) {
            add_line(&table, &source, ++shown, NULL, unit);
        }
    }
    table_print(table);
}

static int by_frame(const void *one, const void *other) {
    return grouping_compare(&((const struct top_entry *)one)->where,
                            &((const struct top_entry *)other)->where);
}

void listing_print(const struct top_entry *function, const struct top *lines,
                   struct sources *sources) {
    const char *unit = lines->type.unit;
    putchar('\n');
    terminal_paragraph(STYLE_HEADING, "%s: %s flat, %s cum (%s)", function->where.function,
                       format_value((double)function->flat.value, unit),
                       format_value((double)function->cum.value, unit),
                       format_share((double)function->cum.value, (double)lines->total.value));
    VECTOR(struct top_entry) own = {0};
    FOR_EACH (entry, lines->entries) {
        /* A Python function is also told by its file. */
        if (entry->where.function == function->where.function &&
            (!*function->where.file || strcmp(text_base_name(entry->where.file),
                                              text_base_name(function->where.file)) == 0)) {
            VECTOR_PUSH(own, *entry);
        }
    }
    VECTOR_SORT(own, by_frame);
    for (size_t first = 0, end = 0; first < own.count; first = end) {
        while (end < own.count && own.items[end].where.file == own.items[first].where.file) {
            end++;
        }
        print_file(own.items + first, own.items + end, unit, sources);
    }
    free(own.items);
}
