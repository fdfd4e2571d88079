/* Names for a set of addresses, from one pass over an ELF symbol table. The memory used grows with
 * the number of addresses, not with the table. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_PROFILE_SYMBOLS_H
#define HEAPPROF_PROFILE_SYMBOLS_H

#include "profile/elf_file.h"

struct symbol_query {
    uint64_t address;      /* as the file numbers it */
    const char **name;     /* where the answer goes, in the file's arena */
    uint32_t *folded_with; /* where the number of other functions with the same code goes */
};

/* Sorts the queries by address. */
void symbols_sort(struct symbol_query *queries, size_t count);

/* Answers each of the sorted queries that lies inside a function; the nearest symbol is never good
 * enough. Returns false if the file has no table of this type, or it could not be read. */
bool symbols_look_up(const struct elf_file *file, uint32_t table_type,
                     const struct symbol_query *queries, size_t count);

#endif
