/* What a function's DWARF entry is called. gcc gives lambdas and other local C++ functions no
 * mangled name, so theirs are put together from the scopes around them. */
#ifndef HEAPPROF_SYMBOLS_FUNCTION_NAME_H
#define HEAPPROF_SYMBOLS_FUNCTION_NAME_H

#include "model/profile.h"
#include "support/keyed.h"

#include <elfutils/libdw.h>

/* The names that were put together for one file. A zeroed struct holds none. */
struct function_names {
    struct keyed declarations;
    VECTOR(const char *) scoped; /* by the number of the declaration */
    struct string_pool strings;
};

/* Sets the line's `function` and `system_name`. */
void function_name_find(struct function_names *known, Dwarf_Die *function, struct line *line);
void function_names_free(struct function_names *known);

/* Returns the attribute of a function's entry, or of the declaration behind it, or NULL. */
Dwarf_Attribute *function_name_attribute(Dwarf_Die die, unsigned name, Dwarf_Attribute *result);
/* Adds the names of the functions that the unit defines, except those that are mangled. */
void function_name_list_definitions(Dwarf_Die *unit, struct string_pool *names);

#endif
