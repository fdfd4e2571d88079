/* Several symbols may name the same code. Either they are aliases of one function, or a linker or
 * compiler has folded identical functions into one. A symbol table does not say which, so this
 * judges by the names and by what linked the file. Safe anywhere. */
#ifndef HEAPPROF_PROFILE_ALIASES_H
#define HEAPPROF_PROFILE_ALIASES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A folded location has is_folded set, and its name stays as it is, so that pprof can demangle it.
 * The format has no field for the number of other functions, so a comment gives it, in the form
 * "#folded:NAME=2". */
#define ALIASES_FOLDED_COMMENT "#folded:"

/* Returns the contents of the file's section of this name and sets `size`, or returns NULL. */
typedef const void *aliases_section_reader(const void *file, const char *name, size_t *size);
/* Returns whether the file has been through a tool that can fold exported functions. */
bool aliases_linker_can_fold(const void *file, aliases_section_reader *read_section);

/* Returns a number that is the same for all names of one function, or 0 for a name that is taken to
 * be an alias of whatever else is there. `name` still has its version, if any. */
uint64_t aliases_identity(const char *name, unsigned binding, bool linker_can_fold);

bool aliases_is_mangled(const char *name);
/* Returns whether a frame should show `name` rather than `rival`. */
bool aliases_is_preferred(const char *name, const char *rival);

#endif
