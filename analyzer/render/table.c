#include "render/table.h"

#include "support/temp.h"

#include <stdint.h>
#include <string.h>

#define GAP 2
#define NARROWEST_NAME 30
#define NOTE_INDENT 4

static size_t room_after(size_t used) {
    return terminal_width() > used ? terminal_width() - used : 0;
}

/* A width of 0 leaves the column out. Returns the width of all the columns but the last. */
static size_t measure(const struct table *table, size_t *widths, bool with_optional) {
    size_t used = 0;
    for (size_t i = 0; i + 1 < table_column_count(table); i++) {
        size_t widest = 0;
        FOR_EACH (row, table->rows) {
            size_t width = terminal_columns_of(row->cells[i].text);
            widest = width > widest ? width : widest;
        }
        size_t title = terminal_columns_of(table->columns[i].title);
        bool shown = widest > 0 && (with_optional || !table->columns[i].optional);
        widths[i] = !shown ? 0 : widest > title ? widest : title;
        used += shown ? widths[i] + GAP : 0;
    }
    return used;
}

static void print_cells(const struct table *table, const struct cell *cells, const size_t *widths,
                        size_t used) {
    size_t last = table_column_count(table) - 1;
    for (size_t i = 0; i < last; i++) {
        if (widths[i] > 0) {
            int padding = (int)(widths[i] - terminal_columns_of(cells[i].text));
            printf("%*s", table->columns[i].is_text ? 0 : padding, "");
            terminal_print(cells[i].style, cells[i].text, SIZE_MAX);
            printf("%*s", GAP + (table->columns[i].is_text ? padding : 0), "");
        }
    }
    terminal_print(cells[last].style, cells[last].text, room_after(used));
    putchar('\n');
}

void table_add_line(const char **lines, const char *line) {
    *lines = temp_format("%s%s\n", *lines ? *lines : "", line);
}

const char *table_next_line(const char **lines) {
    const char *line = *lines;
    const char *end = line ? strchr(line, '\n') : NULL;
    *lines = end ? end + 1 : NULL;
    return end ? temp_copy_bytes(line, (size_t)(end - line)) : NULL;
}

static void print_notes(const struct table_row *row) {
    if (row->remark && *row->remark) {
        terminal_indented(STYLE_PLAIN, NOTE_INDENT, row->remark);
    }
    for (const char *lines = row->stack, *line; (line = table_next_line(&lines));) {
        printf("%*s", NOTE_INDENT + GAP, "");
        terminal_print(STYLE_FAINT, line, room_after(NOTE_INDENT + GAP));
        putchar('\n');
    }
}

void table_print(struct table table) {
    size_t widths[TABLE_MOST_COLUMNS] = {0};
    size_t used = measure(&table, widths, true);
    if (room_after(used) < NARROWEST_NAME) {
        used = measure(&table, widths, false);
    }
    struct cell titles[TABLE_MOST_COLUMNS] = {0};
    for (size_t i = 0; i < table_column_count(&table); i++) {
        titles[i] = (struct cell){.text = table.columns[i].title, .style = STYLE_HEADING};
    }
    if (table.rows.count > 0) {
        print_cells(&table, titles, widths, used);
    }
    FOR_EACH (row, table.rows) {
        print_cells(&table, row->cells, widths, used);
        print_notes(row);
    }
    if (table.left_out > 0) {
        terminal_paragraph(STYLE_FAINT, "%zu more; -n sets how many are shown", table.left_out);
    }
    for (const char *line; (line = table_next_line(&table.footnotes));) {
        terminal_paragraph(STYLE_FAINT, "%s", line);
    }
    free(table.rows.items);
}
