#include "python/lines.h"

#include <stdbool.h>

struct cursor {
    const uint8_t *next, *end;
};

/* The step is a signed byte. */
static uint32_t step_of(uint8_t byte) {
    return (byte ^ 128U) - 128;
}

/* Each pair is a step in the instructions, and then in the lines. */
static uint32_t find_in_steps(struct cursor *cursor, uint32_t line, int64_t offset) {
    while (cursor->end - cursor->next >= 2) {
        const uint8_t *pair = cursor->next;
        cursor->next += 2;
        if ((offset -= pair[0]) < 0) {
            break;
        }
        line += step_of(pair[1]);
    }
    return line;
}

/* Each pair is the length of a range of instructions, and the step to its line. */
static uint32_t find_in_ranges(struct cursor *cursor, uint32_t line, int64_t offset) {
    while (cursor->end - cursor->next >= 2) {
        const uint8_t *pair = cursor->next;
        cursor->next += 2;
        bool has_line = pair[1] != 128;
        line += has_line ? step_of(pair[1]) : 0;
        if ((offset -= pair[0]) < 0) {
            return has_line ? line : 0;
        }
    }
    return 0;
}

/* Six bits come in each byte, lowest first. The lowest bit of all is the sign. */
static uint32_t read_signed(struct cursor *cursor) {
    uint32_t value = 0;
    for (unsigned shift = 0; cursor->next < cursor->end && shift < 32; shift += 6) {
        uint8_t byte = *cursor->next++;
        value |= (uint32_t)(byte & 63) << shift;
        if (!(byte & 64)) {
            break;
        }
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only the first byte of an entry has its top bit set. Below that are four bits for its form, and
 * three for its length. What follows the step in the lines is about columns. */
static uint32_t find_in_locations(struct cursor *cursor, uint32_t line, int64_t offset) {
    enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LINE = 15 };
    while (cursor->next < cursor->end) {
        uint8_t first = *cursor->next++;
        if (!(first & 128)) {
            continue;
        }
        uint32_t form = first >> 3 & 15;
        if (form == NO_COLUMNS || form == LONG_FORM) {
            line += read_signed(cursor);
        } else if (form > SAME_LINE && form != NO_LINE) {
            line += form - SAME_LINE;
        }
        if ((offset -= 2 * (int64_t)((first & 7) + 1)) < 0) {
            return form == NO_LINE ? 0 : line;
        }
    }
    return 0;
}

struct found_line lines_find(const struct line_table *table, int64_t offset) {
    struct cursor cursor = {table->bytes, table->bytes + table->size};
    uint32_t first = table->first_line;
    uint32_t line = offset < 0                    ? first
                    : table->form == LINES_STEPS  ? find_in_steps(&cursor, first, offset)
                    : table->form == LINES_RANGES ? find_in_ranges(&cursor, first, offset)
                                                  : find_in_locations(&cursor, first, offset);
    return (struct found_line){line > INT32_MAX ? 0 : line, (uint32_t)(cursor.next - table->bytes)};
}
