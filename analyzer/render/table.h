/* A table that can go to a terminal or into a page. Every string must be printable: see
 * temp_printable. */
#ifndef HEAPPROF_RENDER_TABLE_H
#define HEAPPROF_RENDER_TABLE_H

#include "support/memory.h"
#include "support/terminal.h"

#define TABLE_MOST_COLUMNS 8

struct column {
    const char *title;
    bool is_text;  /* the others are numbers, and go to the right */
    bool optional; /* left out on a narrow terminal */
};

struct cell {
    const char *text;
    double order;
    enum style style;
};

struct table_row {
    struct cell cells[TABLE_MOST_COLUMNS];
    const char *remark;
    const struct example *example; /* or NULL; see stack_fill_all */
    const char *stack;             /* lines that each end in a newline, or NULL */
};

/* The last column is the one that is cut to fit. Free `rows.items`. */
struct table {
    struct column columns[TABLE_MOST_COLUMNS]; /* ends at a NULL title, if it is not full */
    VECTOR(struct table_row) rows;
    size_t left_out;       /* rows */
    const char *footnotes; /* lines that each end in a newline, or NULL */
};

static inline size_t table_column_count(const struct table *table) {
    size_t count = 0;
    while (count < TABLE_MOST_COLUMNS && table->columns[count].title) {
        count++;
    }
    return count;
}

/* Returns whether there is room for another row. If not, counts the row as left out. */
static inline bool table_has_room(struct table *table, size_t limit) {
    table->left_out += table->rows.count >= limit;
    return table->rows.count < limit;
}

/* Appends to lines that each end in a newline, or that are NULL. */
void table_add_line(const char **lines, const char *line);
/* Returns the first of the lines and moves past it. Returns NULL if there are no more. */
const char *table_next_line(const char **lines);

/* Prints the table and frees it. */
void table_print(struct table table);

#endif
