/* The strings and functions of a profile, each stored once. Safe inside malloc and signal
 * handlers. When the arena fails, the results are 0. */
#ifndef HEAPPROF_PROFILE_DICTIONARY_H
#define HEAPPROF_PROFILE_DICTIONARY_H

#include "base/arena.h"
#include "profile/profile.pb-c.h"

/* All zeros, but for the arena, is an empty dictionary. */
struct dictionary {
    struct arena *arena;
    struct dictionary_entry *entries;
    size_t function_count;
};

/* The index in the string table of a copy of `text`, escaped so that it is printable UTF-8. */
int64_t dictionary_string(struct dictionary *dictionary, const char *text);
/* The id of the function with this name. */
uint64_t dictionary_function(struct dictionary *dictionary, const char *name);

/* Sets the profile's string table and functions. */
void dictionary_finish(const struct dictionary *dictionary, Pprof__Profile *profile);

#endif
