/* A table that can go to a terminal or into a page. Every string must be printable: see
 * temp_printable. */
#ifndef HEAPPROF_RENDER_TABLE_H
#define HEAPPROF_RENDER_TABLE_H

#include "support/memory.h"
#include "support/terminal.h"

#define TABLE_MOST_COLUMNS 8
#define TABLE_MOST_NOTES 12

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
    const char *stack[TABLE_MOST_NOTES]; /* ends at a NULL, if it is not full */
};

/* The last column is the one that is cut to fit. Free `rows.items`. */
struct table {
    struct column columns[TABLE_MOST_COLUMNS]; /* ends at a NULL title, if it is not full */
    VECTOR(struct table_row) rows;
    size_t left_out; /* rows */
};

static inline size_t table_column_count(const struct table *table) {
    size_t count = 0;
    while (count < TABLE_MOST_COLUMNS && table->columns[count].title) {
        count++;
    }
    return count;
}

/* Prints the table and frees it. */
void table_print(struct table table);

#endif
