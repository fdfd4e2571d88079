/* Finding the files of a heap dump in text, which has neither build ids nor names.
 *
 * The dump's addresses are return addresses, so in the right file each follows a call instruction.
 * In another build, few of those that have moved do. */
#ifndef HEAPPROF_SYMBOLS_LIKELY_FILE_H
#define HEAPPROF_SYMBOLS_LIKELY_FILE_H

#include "symbols/debug_search.h"

/* Looks for a file that fits each mapping that is used and has no build id, and gives the mapping
 * that file's build id, if it has one. Warns where none fits. Returns each mapping's path, as a
 * temporary string, or NULL for one that has none. The caller frees the array. */
const char **likely_file_find_all(const struct debug_search *search, struct profile *profile);

/* Names the mapping's locations that have no name yet and lie in a function that the file at `path`
 * exports. */
void likely_file_add_exported_names(struct profile *profile, uint32_t mapping, const char *path);

#endif
