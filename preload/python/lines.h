/* The source line of an instruction. CPython's own function for this takes a lock in some builds.
 * Safe anywhere. */
#ifndef HEAPPROF_PYTHON_LINES_H
#define HEAPPROF_PYTHON_LINES_H

#include "python/layout.h"

struct line_table {
    enum python_lines form;
    const uint8_t *bytes;
    size_t size;
    uint32_t first_line;
};

struct found_line {
    uint32_t line;       /* 0 if the instruction has none */
    uint32_t bytes_read; /* the rest of the table played no part */
};

/* `offset` is in bytes, and is negative before the first instruction. */
struct found_line lines_find(const struct line_table *table, int64_t offset);

#endif
