/* From an address in one ELF file to functions and source lines. */
#ifndef HEAPPROF_SYMBOLS_SOURCE_MAP_H
#define HEAPPROF_SYMBOLS_SOURCE_MAP_H

#include "symbols/debug_file.h"

#define SOURCE_MAP_MOST_LINES 128

/* What is known of one address. */
struct source_place {
    struct line lines[SOURCE_MAP_MOST_LINES]; /* innermost first */
    size_t line_count;                        /* 0 if nothing is known */
    bool has_symbol;
    uint32_t folded_with; /* how many other functions have this code, if it has a symbol */
    bool lacks_file;      /* that would give its lines; a warning has said which */
};

/* `file` must stay open as long as the map. */
struct source_map *source_map_open(const struct debug_file *file,
                                   const struct debug_origin *origin);
void source_map_close(struct source_map *map);
/* Returns the state of all the files that the map has read so far. */
struct elf_state source_map_inspect(const struct source_map *map);

/* Sets `shift` to what turns an address in the mapping into an address in the file. Returns false
 * if the file has no such segment. */
bool source_map_shift(const struct source_map *map, const struct mapping *mapping, uint64_t *shift);

void source_map_look_up(struct source_map *map, const struct debug_origin *origin, uint64_t address,
                        struct source_place *place);

#endif
