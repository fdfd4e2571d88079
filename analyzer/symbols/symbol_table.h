/* The functions in an ELF file's symbol table, by address. */
#ifndef HEAPPROF_SYMBOLS_SYMBOL_TABLE_H
#define HEAPPROF_SYMBOLS_SYMBOL_TABLE_H

#include "symbols/ranges.h"

#include <gelf.h>
#include <stdbool.h>

struct symbol {
    const char *name;  /* without a version; a temporary string */
    uint64_t identity; /* see aliases_identity */
};

typedef VECTOR(struct symbol) symbol_vector;

/* Set `elf`, and leave the rest zeroed. The table is indexed when it is first needed. */
struct symbol_table {
    Elf *elf;
    bool indexed, linker_can_fold;
    Elf_Data *symbols;
    size_t names;        /* the index of their section */
    range_vector ranges; /* the values are indexes of symbols */
};

/* Returns all the symbols of the code at the address. The caller frees the vector's items. */
symbol_vector symbol_table_at(struct symbol_table *table, uint64_t address);
void symbol_table_free(struct symbol_table *table);

/* Returns the name that a frame should show, or "" if there are no symbols. */
const char *symbol_table_best_name(const symbol_vector *symbols);
/* Returns how many functions the symbols stand for, besides the first. */
uint32_t symbol_table_count_others(const symbol_vector *symbols);

#endif
