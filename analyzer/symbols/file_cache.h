/* The debug files that a symbolizer keeps open from one profile to the next. It closes those that
 * have changed, and those that have not been used lately once it has too many. */
#ifndef HEAPPROF_SYMBOLS_FILE_CACHE_H
#define HEAPPROF_SYMBOLS_FILE_CACHE_H

#include "symbols/source_map.h"

struct cached_file {
    struct debug_file file;
    struct source_map *map; /* NULL if there is no file */

    /* The rest is the cache's own. */
    char *build_id, *path; /* the mapping's */
    int64_t loaded;        /* 0 if there is a build id */
    uint64_t stamp;        /* of the file at the mapping's path */
    struct elf_state state;
    bool is_sought;
    bool has_lost_lines; /* to a change, and has not found them again */
    uint64_t last_turn;
    unsigned changes; /* in that turn */
};

/* A zeroed struct is empty. */
struct file_cache {
    VECTOR(struct cached_file) files;
    uint64_t turn;
};

/* One profile's look-ups are one turn. Files may be read only during a turn. */
void file_cache_begin_turn(struct file_cache *cache);
void file_cache_end_turn(struct file_cache *cache);

/* The arguments are those of debug_file_find. The result lasts until the next call, and what it
 * points to until file_cache_confirm. */
const struct cached_file *file_cache_find(struct file_cache *cache,
                                          const struct debug_search *search,
                                          const struct mapping *mapping, int64_t loaded);
/* Returns false if a file of this turn has changed, so that what was read must be thrown away. A
 * file that keeps changing is left out for the rest of the turn, so reading again comes to an end.
 */
bool file_cache_confirm(struct file_cache *cache);

void file_cache_free(struct file_cache *cache);

#endif
