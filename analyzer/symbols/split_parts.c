/* A package's index has a header, the units' ids in a hash table, the row number for each slot of
 * that, a row that says which section each column is about, and then a table of offsets and a table
 * of sizes. Section 7.3.5 of DWARF 5 describes it; GNU's version 2 differs in the sections'
 * numbers. */
#include "symbols/split_parts.h"

enum { VERSION_AT = 0, COLUMN_COUNT_AT = 4, ROW_COUNT_AT = 8, SLOT_COUNT_AT = 12, IDS_AT = 16 };
enum { ID_SIZE = 8, CELL_SIZE = 4 };
enum { ENTRIES = 1, ABBREVIATIONS = 3, STRING_OFFSETS = 6, RANGE_LISTS = 8 };
/* There are only this many kinds of section. */
#define MOST_COLUMNS 8

struct index {
    struct slice bytes;
    uint64_t columns, rows, slots;
};

/* Rows count from 1. Returns 0 if the package lacks the unit. */
static uint64_t find_row(const struct index *index, uint64_t id) {
    uint64_t rows_at = IDS_AT + index->slots * ID_SIZE;
    uint64_t stride = id >> 32 | 1;
    for (uint64_t tried = 0; tried < index->slots; tried++) {
        uint64_t slot = (id + tried * stride) & (index->slots - 1);
        uint64_t row = slice_number(index->bytes, rows_at + slot * CELL_SIZE, CELL_SIZE);
        if (row == 0 || slice_number(index->bytes, IDS_AT + slot * ID_SIZE, ID_SIZE) == id) {
            return row;
        }
    }
    return 0;
}

static uint64_t cell(const struct index *index, uint64_t row, uint64_t column) {
    uint64_t tables_at = IDS_AT + index->slots * (ID_SIZE + CELL_SIZE);
    return slice_number(index->bytes, tables_at + (row * index->columns + column) * CELL_SIZE,
                        CELL_SIZE);
}

static struct slice share_of(const struct index *index, uint64_t row, unsigned kind,
                             struct slice section) {
    for (uint64_t column = 0; column < index->columns && column < MOST_COLUMNS; column++) {
        if (cell(index, 0, column) == kind) {
            return slice_part(section, cell(index, row, column),
                              cell(index, index->rows + row, column));
        }
    }
    return (struct slice){0};
}

static bool narrow_to_unit(struct slice bytes, uint64_t id, struct split_parts *parts) {
    const struct index index = {bytes, slice_number(bytes, COLUMN_COUNT_AT, CELL_SIZE),
                                slice_number(bytes, ROW_COUNT_AT, CELL_SIZE),
                                slice_number(bytes, SLOT_COUNT_AT, CELL_SIZE)};
    uint64_t row = find_row(&index, id);
    parts->entries = share_of(&index, row, ENTRIES, parts->entries);
    parts->abbreviations = share_of(&index, row, ABBREVIATIONS, parts->abbreviations);
    parts->string_offsets = share_of(&index, row, STRING_OFFSETS, parts->string_offsets);
    parts->range_lists = slice_number(bytes, VERSION_AT, 2) >= 5
                             ? share_of(&index, row, RANGE_LISTS, parts->range_lists)
                             : (struct slice){0};
    return row != 0;
}

/* gcc may give each type a section of its own, and writes the one with the code after those. */
static struct slice last_entries(Elf *elf) {
    Elf_Scn *last = NULL;
    for (Elf_Scn *next; (next = sections_find(elf, ".debug_info.dwo", last));) {
        last = next;
    }
    return sections_contents(last);
}

bool split_parts_find(Elf *elf, uint64_t id, struct split_parts *parts) {
    *parts = (struct split_parts){.entries = last_entries(elf),
                                  .abbreviations = sections_read(elf, ".debug_abbrev.dwo"),
                                  .strings = sections_read(elf, ".debug_str.dwo"),
                                  .string_offsets = sections_read(elf, ".debug_str_offsets.dwo"),
                                  .range_lists = sections_read(elf, ".debug_rnglists.dwo")};
    struct slice index = sections_read(elf, ".debug_cu_index");
    return (!index.start || narrow_to_unit(index, id, parts)) && parts->entries.size > 0;
}
