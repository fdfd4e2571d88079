/* The global and thread-local variables of one program or library. */
#ifndef HEAPPROF_SYMBOLS_VARIABLES_H
#define HEAPPROF_SYMBOLS_VARIABLES_H

#include "symbols/debug_file.h"
#include "symbols/ranges.h"

struct variables {
    uint64_t first_address, end_address; /* of all its segments, as the file has them */
    bool has_thread_locals;
    struct range exit;                   /* the function of that name, if it has one */
    range_vector globals, thread_locals; /* the values are indexes of names */
    VECTOR(const char *) names;
    struct string_pool strings;
};

/* Reads the file at `path`, which the process knows as `own_path`, and its debug file if it has no
 * symbol table. Returns false if it is no ELF file. Free the variables then too. */
bool variables_read(struct variables *variables, const char *path, const char *own_path,
                    const struct debug_search *search);
void variables_free(struct variables *variables);

/* Returns the printable name of one of its ranges, as a temporary string. */
const char *variables_name(const struct variables *variables, const struct range *range);

#endif
